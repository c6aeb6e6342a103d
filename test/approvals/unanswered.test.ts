import { describe, expect, test } from "vitest";
import { counting, counts, guess, isEven, rig } from "../loop/rig.ts";

const odd = (check) => check.constraint("odd", isEven);
const SUBJECTS = {
  candidate: { checks: (check) => [check.review()] },
  waiver: { checks: (check) => [odd(check)], waiver: true },
  fallback: { checks: (check) => [odd(check), check.review()], fallback: { ...guess, run: () => ({ n: 1 }) } },
};

describe.each(Object.entries(SUBJECTS))("a %s", (_, subject) => {
  const common = { ...subject, budget: { repairs: 0 }, approval: { role: "editor" } };
  const owned = counting({ ...common, transfer: { owner: "desk" } });

  test.each([
    ["is unavailable", () => "unavailable", "approver_unavailable"],
    ["throws", () => Promise.reject(new Error("Away")), "approver_error"],
    ["answers beyond its authority", () => "approve", "approver_error"],
    ["is missing", undefined, "no_approver"],
  ])("whose approver %s goes to the owner, and is rejected if there is none", async (_how, approver, code) => {
    const { run, harness } = rig(owned, counts(1), { approver });
    const result = await run();
    expect(result).toMatchObject({
      status: "transferred",
      owner: "desk",
      reason: { code },
      evidence: { candidate: { n: 1 } },
    });
    expect(await harness.approvals.list()).toEqual([]);
    expect((await harness.history(result.runId)).at(-1).degraded).toBeUndefined();
    expect(await rig(counting(common), counts(1), { approver }).run()).toMatchObject({
      status: "rejected",
      reason: { code },
    });
  });

  test("that is refused stays rejected, owner or not", async () => {
    expect(await rig(owned, counts(1), { approver: () => "deny" }).run()).toMatchObject({ status: "rejected" });
  });
});
