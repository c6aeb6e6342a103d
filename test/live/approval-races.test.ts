import { expect, test } from "vitest";
import { race } from "../approvals/race.ts";
import { eachSharedStore } from "../support/stores.ts";

eachSharedStore(
  ({ fresh }, kind) => {
    const count = Number(process.env.RACES ?? (kind === "redis" ? 1_000 : 200));

    test(`${count} races between two processes give exactly one effect each`, { timeout: 900_000 }, async () => {
      const { wins, effects } = await race(fresh(), count);
      console.log(`${kind}: ${count} races, ${effects} effects, wins ${wins.join(" to ")}`);
      expect(effects).toBe(count);
      expect(Math.min(...wins)).toBeGreaterThan(0);
    });
  },
  ["sqlite", "redis", "postgres", "pgbouncer"],
);
