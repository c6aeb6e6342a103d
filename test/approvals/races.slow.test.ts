import { expect, test } from "vitest";
import { eachSharedStore } from "../support/stores.ts";
import { race } from "./race.ts";

eachSharedStore(({ fresh }) => {
  test("two approvals at once, from two processes, give one recorded, one already_decided and one effect", async () => {
    expect((await race(fresh(), 10)).effects).toBe(10);
  });

  test("an approval that races a refusal has an effect only when it wins", async () => {
    const { wins, effects } = await race(fresh(), 10, ["approve", "reject"]);
    expect(effects).toBe(wins[0]);
  });
});
