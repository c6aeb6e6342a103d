import { expect, test } from "vitest";
import { postgresChaos } from "../../chaos/postgres.ts";

const TIMEOUT_MS = 400_000;

test.each(["postgres", "pgbouncer"] as const)(
  "on %s, runs, threads and trees come through each kind of fault",
  { timeout: TIMEOUT_MS + 120_000 },
  async (way) => {
    const { faults, counts, struck } = await postgresChaos(
      { runs: 60, batch: 12, chats: 1, projects: 2, timeoutMs: TIMEOUT_MS },
      way,
    );
    expect(faults).toEqual([]);
    expect(counts).toMatchObject({ runs: 60, turns: 35, trees: 10 });
    expect(Math.min(...Object.values(struck))).toBeGreaterThan(0);
  },
);
