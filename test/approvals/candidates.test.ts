import { expect, test } from "vitest";
import { eachStore } from "../support/stores.ts";
import { type DeskOptions, waitingDesk } from "../tools/desk.ts";

function reviewed({ isAllowed = () => true, version = 1 } = {}): DeskOptions["workflow"] {
  return {
    approval: { role: "manager" },
    checks: (check) => [
      check.policy("allowed", isAllowed),
      check.policy("large_amount", () => "Above the limit.", { onFail: "review", version }),
    ],
  };
}

eachStore((open) => {
  const underReview = (workflow = reviewed()) =>
    waitingDesk({ store: open(), script: ["Pay 900.", "Pay 800."], workflow });

  test("an approved candidate is accepted as the reviewer saw it", async () => {
    const { request, decide, finish, model } = await underReview();
    expect(request).toMatchObject({
      kind: "candidate",
      candidate: "Pay 900.",
      findings: [{ code: "large_amount", message: "Above the limit." }],
    });
    await decide(request);
    expect(await finish()).toMatchObject({ status: "accepted", value: "Pay 900." });
    expect(model.calls).toHaveLength(1);
  });

  test("a refused candidate ends the run", async () => {
    const { request, decide, finish } = await underReview();
    await decide(request, { decision: "reject" });
    expect(await finish()).toMatchObject({ status: "rejected", reason: { code: "approval_refused" } });
  });

  test("a revised candidate needs an approval of its own", async () => {
    const { request, decide, finish, open: list, model } = await underReview();
    await decide(request, { decision: "revise", note: "Take off the deposit." });
    await finish();
    expect(model.calls[1]!.text).toContain("Take off the deposit.");
    expect(await decide(request)).toBe("already_decided");
    expect(await list()).toMatchObject([{ candidate: "Pay 800." }]);
  });

  test("an approval does not get a candidate past a hard check that now fails", async () => {
    let isAllowed = true;
    const { request, decide, finish } = await underReview(reviewed({ isAllowed: () => isAllowed }));
    isAllowed = false;
    await decide(request);
    expect(await finish()).toMatchObject({ status: "rejected", reason: { code: "allowed" } });
  });

  test("a check's new version makes the request stale, and the review starts over", async () => {
    const { request, deploy, runId } = await underReview();
    const { decide, harness } = deploy({ workflow: reviewed({ version: 2 }) });
    expect(await decide(request)).toBe("stale");
    expect(await harness.wait(runId)).toMatchObject({ status: "waiting", approvalIds: [`${runId}.2`] });
  });

  test.each([
    ["cancelled", undefined],
    ["transferred", { owner: "finance" }],
  ])("an expired review leaves the run %s when the owner is %j", async (status, transfer) => {
    const { clock, finish } = await underReview({ ...reviewed(), transfer });
    await clock.advance({ hours: 72 });
    expect(await finish()).toMatchObject({ status, reason: { code: "approval_expired" } });
  });
});
