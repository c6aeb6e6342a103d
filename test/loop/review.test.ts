import type { HarnessOptions } from "pawl";
import { describe, expect, test } from "vitest";
import { eachStore } from "../support/stores.ts";
import { type CountingOptions, counting, counts, never, rig, ruling } from "./rig.ts";

const reviewed = (options: Partial<CountingOptions> = {}) =>
  counting({
    checks: (check) => [check.policy("large", ({ n }) => n < 100 || "That is a lot.", { onFail: "review" })],
    ...options,
  });

async function waiting(flow = reviewed(), options: Omit<Partial<HarnessOptions>, "clock"> = {}, caller = {}) {
  const parts = rig(flow, counts(500, 5), options);
  const { runId } = await parts.run("sheep", caller);
  const open = await parts.request();
  const decide = (decision?: string, more?: object) =>
    parts.harness.approvals.decide(open.id, ruling(open, decision, more));
  return { ...parts, runId, open, decide, outcome: () => parts.harness.wait(runId) };
}

test("a request shows the candidate, the findings, the evidence and who may decide", async () => {
  const { open, harness, runId } = await waiting(
    reviewed({ approval: { role: "shepherd", evidence: ({ n }) => ({ pens: n / 50 }) } }),
  );
  expect(open).toMatchObject({
    runId,
    kind: "candidate",
    role: "shepherd",
    candidate: { n: 500 },
    findings: [{ code: "large", message: "That is a lot." }],
    evidence: { pens: 10 },
    expiresAt: "2030-01-04T00:00:00.000Z",
  });
  const view = await harness.get(runId);
  expect(view).toMatchObject({ status: "waiting", on: "approval", approvalIds: [open.id] });
  expect(JSON.stringify(view)).not.toContain("500}");
});

test.each([
  ["approve", {}, { status: "accepted", value: { n: 500 } }],
  ["reject", { note: "No." }, { status: "rejected", reason: { code: "approval_refused" } }],
  ["revise", { note: "Fewer." }, { status: "accepted", value: { n: 5 } }],
  ["transfer", { to: "vet" }, { status: "transferred", owner: "vet", evidence: { candidate: { n: 500 } } }],
])("a reviewer may %s, once", async (decision, more, expected) => {
  const { decide, outcome, harness } = await waiting();
  expect(await decide(decision, more)).toBe("recorded");
  expect(await outcome()).toMatchObject(expected);
  expect(await decide("approve")).toBe("already_decided");
  expect(await harness.approvals.list()).toEqual([]);
});

test("a revision shows the model the note, and with no repair left fails the run", async () => {
  const { decide, outcome, model } = await waiting();
  await decide("revise", { note: "Leave out the goats." });
  await outcome();
  expect(model.calls[1]?.text).toMatch(/\{"n":500\}[^]*Leave out the goats\./);

  const spent = await waiting(reviewed({ budget: { repairs: 0 } }));
  await spent.decide("revise", { note: "Fewer." });
  expect(await spent.outcome()).toMatchObject({ status: "failed", reason: { code: "revision_requested" } });
});

test.each([
  ["revise", {}, "note"],
  ["transfer", {}, "`to`"],
  ["approve", { args: {} }, "args"],
  ["allow", {}, "decision"],
])("a malformed %s is refused, and the request stays open", async (decision, more, named) => {
  const { decide } = await waiting();
  await expect(decide(decision, more)).rejects.toMatchObject({
    code: "invalid_argument",
    message: expect.stringContaining(named),
  });
  expect(await decide()).toBe("recorded");
});

test.each([
  [undefined, "cancelled"],
  [{ owner: "desk" }, "transferred"],
])("a request that expires, with owner %j, leaves the run %s", async (transfer, status) => {
  const { decide, outcome, clock, harness } = await waiting(reviewed({ transfer, approval: { expiresInMs: 60_000 } }));
  await clock.advance(60_000);
  expect(await harness.approvals.list()).toEqual([]);
  expect(await decide()).toBe("expired");
  expect(await outcome()).toMatchObject({ status, reason: { code: "approval_expired" } });
});

test("a decision without authority, or about something else, is refused and recorded", async () => {
  const { decide, open, harness, runId } = await waiting(
    reviewed({ approval: { role: "shepherd" } }),
    {},
    { tenant: "acme", actor: "ada" },
  );
  const reviewer = { id: "rae", roles: ["shepherd"], tenant: "acme" };
  expect([
    await decide("approve", { reviewer: { ...reviewer, roles: ["approver"] } }),
    await decide("approve", { reviewer: { ...reviewer, id: "ada" } }),
    await decide("approve", { reviewer: { ...reviewer, tenant: undefined } }),
    await decide("approve", { reviewer: { ...reviewer, tenant: "rival" } }),
    await decide("approve", { reviewer, digest: "another" }),
    await harness.approvals.decide(`${runId}.2`, ruling(open, "approve", { reviewer })),
  ]).toEqual(["forbidden", "forbidden", "forbidden", "not_found", "stale", "not_found"]);
  expect((await harness.history(runId)).filter(({ reason }) => reason === "decision_refused")).toHaveLength(4);
  expect(await decide("approve", { reviewer })).toBe("recorded");
});

test("a gate for the requester takes nobody else", async () => {
  const { decide } = await waiting(reviewed({ approval: { by: "requester" } }), {}, { actor: "ada" });
  expect([await decide(), await decide("approve", { reviewer: { id: "ada" } })]).toEqual(["forbidden", "recorded"]);
});

test("a deploy that changes a check's version makes an approval stale, and one that doesn't leaves it valid", async () => {
  for (const [version, answer, n] of [
    [2, "stale", 7],
    [undefined, "recorded", 500],
  ] as const) {
    const { open, store, runId } = await waiting();
    const next = reviewed({
      checks: (check) => [check.policy("large", ({ n }) => n < 99, { onFail: "review", version })],
    });
    const { harness } = rig(next, counts(7), { store });
    expect(await harness.approvals.decide(open.id, ruling(open))).toBe(answer);
    expect(await harness.wait(runId)).toMatchObject({ status: "accepted", value: { n } });
  }
});

test("hard checks run again on approval", async () => {
  let isAllowed = true;
  const { decide, outcome } = await waiting(
    counting({ checks: (check) => [check.review(), check.policy("embargo", () => isAllowed)] }),
  );
  isAllowed = false;
  await decide();
  expect(await outcome()).toMatchObject({ status: "rejected", reason: { code: "embargo" } });
});

describe("the approver", () => {
  test.each<[string, any, string]>([
    ["is missing", undefined, "no_approver"],
    ["is unavailable", () => "unavailable", "approver_unavailable"],
    ["throws", () => Promise.reject(new Error("No.")), "approver_error"],
    ["hangs", never, "approver_error"],
    ["says true", () => true, "approver_error"],
    ["denies", () => "deny", "approval_refused"],
  ])("%s: the candidate is rejected, and no fallback stands in", async (_, approver, code) => {
    const { run, skipAhead } = rig(
      reviewed({ fallback: { label: "none", lost: [], notice: "None.", run: () => ({ n: 0 }) } }),
      counts(500),
      { approver },
    );
    expect(await skipAhead(run())).toMatchObject({ status: "rejected", reason: { code } });
  });

  test("can open a gate by standing policy only if it names nobody", async () => {
    const approver = () => "approve" as const;
    expect((await rig(reviewed(), counts(500), { approver }).run()).status).toBe("accepted");
    expect((await rig(reviewed({ approval: { role: "shepherd" } }), counts(500), { approver }).run()).status).toBe(
      "rejected",
    );
  });
});

eachStore((open) => {
  test("of two decisions at once, one is recorded", async () => {
    const first = await waiting(reviewed(), { store: open() });
    const { harness } = rig(reviewed(), [], { store: first.store });
    const answers = await Promise.all([
      first.decide(),
      harness.approvals.decide(first.open.id, ruling(first.open, "reject")),
    ]);
    expect(answers.toSorted()).toEqual(["already_decided", "recorded"]);
    expect((await first.outcome()).status).toBe(answers[0] === "recorded" ? "accepted" : "rejected");
  });
});
