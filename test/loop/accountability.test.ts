import { createHarness, memoryStore, tool, workflow } from "pawl";
import { manualClock, reply, scriptedModel } from "pawl/testing";
import { expect, test } from "vitest";
import { z } from "zod";

function harnessWith(options, script = ["Draft"]) {
  const letter = workflow({ id: "letter", input: z.string(), prompt: (text) => text, ...options });
  const model = scriptedModel(script);
  return createHarness({
    workflows: [letter],
    model,
    store: memoryStore(),
    clock: manualClock(),
    approver: () => "pending",
  });
}

test("a tenant's transferred run is carried on with its `continueWith` alone", async () => {
  const checks = (check) => [
    check.constraint("hard_case", (text) => text === "Done", { onFail: "transfer", owner: "desk" }),
  ];
  const harness = harnessWith({ checks }, ["Stuck", "Done"]);
  const first = await harness.run("letter", "Write", { tenant: "acme", actor: "u1" });
  const second = await harness.run("letter", "Write again", first.continueWith);
  expect((await harness.as({ tenant: "acme", actor: "u1" }).history(second.runId))[0].supersedes).toBe(first.runId);
});

test("a gate can show its reviewer the input", async () => {
  const approval = { evidence: (_, { input }) => ({ asked: input }) };
  const harness = harnessWith({ checks: (check) => [check.review()], approval });
  await harness.run("letter", "Write");
  expect(await harness.approvals.list()).toMatchObject([{ candidate: "Draft", evidence: { asked: "Write" } }]);
});

test("an attempt names its instructions by the hash that resolvedConfig gives", async () => {
  const hashes = [];
  for (const instructions of ["Be brief.", "Be warm."]) {
    const harness = harnessWith({ instructions });
    const { runId } = await harness.run("letter", "Write");
    const { attempt } = (await harness.history(runId)).find(({ to }) => to === "invoking");
    expect(attempt.promptHash).toBe((await harness.resolvedConfig("letter")).promptHash);
    hashes.push(attempt.promptHash);
  }
  expect(hashes[0]).not.toBe(hashes[1]);
});

test("a cancellation records who asked for it", async () => {
  const harness = harnessWith({ checks: (check) => [check.review()] });
  const { runId } = await harness.run("letter", "Write", { actor: "u1" });
  await harness.as({ actor: "u2", roles: ["admin"] }).cancel(runId);
  const { signature } = (await harness.history(runId)).at(-1).evidence;
  expect(await harness.payloads(runId, [signature])).toEqual({ [signature]: "u2" });
});

test.each([
  ["admission", "rejected", "reject"],
  ["requires", "awaitingClarification", "clarify"],
  ["inputGuards", "rejected", "reject"],
])("a refusal by one of `%s` names the guard's owner and version", async (kind, to, onFail) => {
  const guards = { open: () => true, embargo: { test: () => "Not there.", owner: "legal", version: "2026-11" } };
  const harness = harnessWith({ [kind]: guards });
  const { runId } = await harness.run("letter", "Write");
  expect((await harness.history(runId)).at(-1)).toMatchObject({
    to,
    reason: "embargo",
    checks: [
      { code: "embargo", layer: "invocation", status: "failed", onFail, owner: "legal", version: "2026-11" },
      { code: "open", status: "passed" },
    ],
  });
});

test("a run that its guards pass records which version of them it met", async () => {
  const policies = [];
  for (const version of [1, 2, 1]) {
    const harness = harnessWith({ admission: { embargo: { test: () => true, version } } });
    const { runId, status } = await harness.run("letter", "Write");
    expect(status).toBe("accepted");
    policies.push((await harness.history(runId))[0].policy);
  }
  expect(policies[1]).not.toBe(policies[0]);
  expect(policies[2]).toBe(policies[0]);
});

test.each([
  [{ owner: "legal" }, "`admission.embargo` must be a function, or { test, owner, version }"],
  [{ test: () => true, onFail: "review" }, "onFail"],
  [null, "`admission.embargo` must be a function"],
])("the guard %j is refused when it is defined", (embargo, message) => {
  expect(() => harnessWith({ admission: { embargo } })).toThrow(message);
});

test("the denial of a refused call names the request that was refused", async () => {
  const post = tool({ input: z.object({}), risk: "write", run: () => "Posted" });
  const harness = harnessWith({ tools: { post } }, [reply.call("post", {}), "Not posted"]);
  const { runId } = await harness.run("letter", "Write");
  const [{ id, digest }] = await harness.approvals.list({ runId });
  await harness.approvals.decide(id, { digest, decision: "reject", reviewer: { id: "u2", roles: ["approver"] } });
  await harness.wait(runId);
  const denial = (await harness.history(runId)).find(({ kind }) => kind === "denial");
  expect(denial).toMatchObject({ reason: "approval_refused", approvals: [{ id }] });
});
