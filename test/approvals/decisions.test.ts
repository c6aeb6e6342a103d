import { reply } from "pawl/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { eachStore } from "../support/stores.ts";
import {
  deferred,
  denialCodes,
  eventually,
  manager,
  openDesk,
  order,
  refundInput,
  refundOf,
  waitingDesk,
} from "../tools/desk.ts";

eachStore((open) => {
  const waiting: typeof waitingDesk = (options, caller) => waitingDesk({ store: open(), ...options }, caller);

  test("a request shows all that is decided on, and works once, after a restart", async () => {
    const approval = { role: "manager", evidence: ({ orderId }: { orderId: string }) => `${orderId} was paid twice` };
    const { request, runId, deploy, effects, asked } = await waiting({ refund: { approval } }, { actor: "sam" });
    expect(request).toMatchObject({
      kind: "call",
      tool: "refund",
      args: order("A"),
      evidence: "A was paid twice",
      role: "manager",
      requester: "sam",
      expiresAt: "2030-01-04T00:00:00.000Z",
    });
    expect(request).toMatchObject(asked[0]!);
    expect(effects).toEqual([]);

    const { decide, harness } = deploy();
    expect(await decide(request)).toBe("recorded");
    expect((await harness.wait(runId)).receipts).toMatchObject([{ approvalId: request.id, reviewer: "maria" }]);
    expect(await decide(request)).toBe("already_decided");
    expect(effects).toEqual([order("A")]);
  });

  test("of ten decisions at once, one is recorded", async () => {
    const { request, deploy, effects, harness, runId } = await waiting();
    const answers = await Promise.all(Array.from({ length: 10 }, () => deploy().decide(request)));
    expect(answers.toSorted()).toEqual([...Array(9).fill("already_decided"), "recorded"]);
    await eventually(async () => (await harness.get(runId)).status).toBe("accepted");
    expect(effects).toHaveLength(1);
  });

  test("a person's refusal beats an approver that is still thinking", async () => {
    const answer = deferred<"approve">();
    const { start, asked, deploy, effects, harness } = openDesk({ store: open(), approver: () => answer.promise });
    const runId = await start();
    await eventually(() => asked.length).toBe(1);
    const other = deploy();
    expect(await other.decide(asked[0]!, { decision: "reject" })).toBe("recorded");
    answer.resolve("approve");
    expect(denialCodes(await other.harness.wait(runId))).toEqual(["approval_refused"]);
    await harness.close();
    expect(effects).toEqual([]);
  });

  test("a rejected call that is proposed again is already denied, and the run ends", async () => {
    const { request, decide, finish, asked, model } = await waiting({ script: [refundOf("A")] });
    await decide(request, { decision: "reject", note: "Outside the return window." });
    const result = await finish();
    expect(result).toMatchObject({ status: "failed", reason: { code: "no_progress" }, receipts: [] });
    expect(denialCodes(result)).toEqual(["approval_refused", "already_denied", "already_denied", "already_denied"]);
    expect(asked).toHaveLength(1);
    expect(model.calls[1]!.text).toContain("Outside the return window.");
  });

  test("edited arguments are bound anew, and the model is told", async () => {
    const { request, decide, finish, open: list, effects, model } = await waiting();
    expect(await decide(request, { decision: "revise", args: order("A", 200) })).toBe("recorded");
    expect((await finish()).status).toBe("waiting");
    const [edited] = await list();
    expect(edited!.args).toEqual(order("A", 200));
    expect(await decide(request)).toBe("already_decided");
    expect(await decide({ ...edited!, digest: request.digest })).toBe("stale");
    expect(effects).toEqual([]);

    await decide(edited!);
    await finish();
    expect(effects).toEqual([order("A", 200)]);
    expect(model.calls[1]!.text).toMatch(/A reviewer changed the arguments.*"cents":200/);
  });

  test.each([
    ["miss the schema", order("A", -1)],
    ["a guardrail blocks", order("mia@example.org")],
  ])("edited arguments that %s are refused, and the request stays open", async (_, args) => {
    const { request, decide, open: list, effects } = await waiting({ refund: { risk: "external" } });
    expect(await decide(request, { decision: "revise", args })).toBe("invalid");
    expect([await list(), effects]).toEqual([[request], []]);
  });

  test("a revision with a note goes back to the model, which can propose something else", async () => {
    const { request, decide, finish, open: list, model } = await waiting({ script: [refundOf("A"), refundOf("B")] });
    await decide(request, { decision: "revise", note: "They meant order B." });
    expect(denialCodes(await finish())).toEqual(["revision_requested"]);
    expect(model.calls[1]!.text).toContain("They meant order B.");
    expect(await list()).toMatchObject([{ args: order("B") }]);
  });

  test("a transfer ends the run with its new owner, and runs nothing", async () => {
    const { request, decide, finish, effects } = await waiting();
    await expect(decide(request, { decision: "transfer" })).rejects.toThrow(/needs `to`/);
    await decide(request, { decision: "transfer", to: "fraud" });
    expect(await finish()).toMatchObject({ status: "transferred", owner: "fraud" });
    expect(effects).toEqual([]);
  });

  test("a request that was never issued is not found", async () => {
    const { request, decide, runId, effects } = await waiting();
    for (const id of [`${runId}.2`, `${runId}.0`, "missing.1", runId, ""])
      expect(await decide({ ...request, id })).toBe("not_found");
    expect(effects).toEqual([]);
  });

  test("one run's digest does not approve the same call in another", async () => {
    const { request, decide, run, asked, effects } = await waiting({ script: [refundOf("A")] });
    await run();
    expect(await decide({ ...asked[1]!, digest: request.digest })).toBe("stale");
    expect(effects).toEqual([]);
  });

  test("a late decision is expired, and runs nothing", async () => {
    const { request, decide, finish, clock, effects, open: list } = await waiting();
    await clock.advance({ hours: 72 });
    expect(await list()).toEqual([]);
    expect(await decide(request)).toBe("expired");
    expect(denialCodes(await finish())).toEqual(["approval_expired"]);
    expect(await decide(request)).toBe("expired");
    expect(effects).toEqual([]);
  });

  test("a decision after a cancellation runs nothing, and is in the history", async () => {
    const { request, decide, harness, runId, effects } = await waiting();
    await harness.cancel(runId);
    expect(await decide(request)).toBe("stale");
    expect((await harness.history(runId)).at(-1)).toMatchObject({ kind: "ignored", trigger: "approval.decided" });
    expect(effects).toEqual([]);
  });

  test.each([
    ["in the wrong role", { id: "al", roles: ["approver", "admin"], tenant: "acme" }, "forbidden"],
    ["by the requester", { id: "sam", roles: ["manager"], tenant: "acme" }, "forbidden"],
    ["without a tenant", manager, "forbidden"],
    ["from another tenant", { ...manager, tenant: "globex" }, "not_found"],
  ])("a decision %s is refused, and leaves the request open", async (_, reviewer, answer) => {
    const desk = await waiting({ refund: { approval: { role: "manager" } } }, { tenant: "acme", actor: "sam" });
    for (const decision of ["approve", "reject"] as const)
      expect(await desk.decide(desk.request, { reviewer, decision })).toBe(answer);
    expect(desk.effects).toEqual([]);
    expect(await desk.decide(desk.request, { reviewer: { ...manager, tenant: "acme" } })).toBe("recorded");
    expect((await desk.finish()).receipts).toHaveLength(1);
  });

  test("in a caller's view the reviewer is that caller, whoever the decision names", async () => {
    const { harness, request } = await waiting({}, { actor: "sam" });
    const claim = { digest: request.digest, decision: "approve" as const, reviewer: manager };
    expect(await harness.as({ actor: "al" }).approvals.decide(request.id, claim)).toBe("forbidden");
  });

  test("a gate for the requester opens for them and nobody else", async () => {
    const desk = await waiting({ refund: { approval: { by: "requester" } } }, { actor: "sam" });
    expect(await desk.harness.as({ actor: "maria", roles: manager.roles }).approvals.list()).toEqual([]);
    expect(await desk.harness.as({ actor: "sam" }).approvals.list()).toMatchObject([{ by: "requester" }]);
    expect(await desk.decide(desk.request)).toBe("forbidden");
    expect(await desk.decide(desk.request, { reviewer: { id: "sam" } })).toBe("recorded");
    expect((await desk.finish()).receipts).toMatchObject([{ reviewer: "sam" }]);
  });

  test.each([
    ["the tool's version", { refund: { version: 2 } }],
    ["the tool's schema", { refund: { input: refundInput.extend({ currency: z.string().default("EUR") }) } }],
    ["the tool's risk", { refund: { risk: "read" as const } }],
    ["the gate's role", { refund: { approval: { role: "controller" } } }],
    ["the guardrails", { guardrails: { before: { added: () => true } } }],
    ["the tenant's tools", { resolve: () => ({ tools: [] }) }],
  ])("a change of %s makes an open request stale", async (_, change) => {
    const { request, deploy, runId, effects } = await waiting();
    const { decide, harness } = deploy(change);
    expect(await decide(request)).toBe("stale");
    expect(denialCodes(await harness.wait(runId))).toEqual(["approval_invalidated"]);
    expect(effects).toEqual([]);
  });

  test("a deploy that changes only wording and timeouts leaves a request valid", async () => {
    const { request, deploy, runId } = await waiting();
    const { decide, harness } = deploy({
      refund: { description: "Pays money back", timeoutMs: 5_000, input: z.object({ ...refundInput.shape }) },
      workflow: { instructions: "Be brief." },
    });
    expect(await decide(request)).toBe("recorded");
    expect((await harness.wait(runId)).receipts).toHaveLength(1);
  });

  test("the tool gets the random default that the reviewer saw", async () => {
    const input = refundInput.extend({ reference: z.string().default(() => crypto.randomUUID()) });
    const { request, deploy, runId, effects } = await waiting({
      script: [reply.call("refund", order("A")), "Done."],
      refund: { input },
    });
    const { decide, harness } = deploy();
    await decide(request);
    await harness.wait(runId);
    expect(request.args).toHaveProperty("reference");
    expect(effects).toEqual([request.args]);
  });
});
