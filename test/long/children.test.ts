import { asTool, createHarness, memoryStore, type Result, type RunTree, tool, workflow } from "pawl";
import { faultyStore, manualClock, reply, type ScriptStep, scriptedModel } from "pawl/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { eventually, latch, rig, ruling } from "../loop/rig.ts";
import { eachStore } from "../support/stores.ts";
import { agent, byTurn, task, till } from "./setup.ts";

const DAY = 86_400_000;
const echo = ({ text }: { text: string }) => text;
const valueOf = (result: Result) => (result.status === "accepted" ? result.value : result.status);
const runsIn = (tree: RunTree): RunTree[] => [tree, ...tree.children.flatMap(runsIn)];

/** A parent that starts one child for each input, and answers with all that it was told. */
function over(child: any, inputs: string[], more: object = {}, options?: object) {
  const model = byTurn(reply.calls(...inputs.map((input) => task("child", input))), echo);
  return agent(`over_${child.id}`, model, { child: asTool(child, options) }, more);
}

/** A child that refunds the order that it is given. */
function clerk(policy?: object) {
  const { refund, paid } = till(policy);
  const first = ({ text }: any) => reply.call("refund", { order: text });
  return { paid, child: agent("clerk", byTurn(first, echo), { refund }) };
}

/** A child that never answers, and calls a new read each turn. */
function spender() {
  let calls = 0;
  const look = tool({ input: z.object({ n: z.int() }), risk: "read", run: ({ n }) => n });
  const model = scriptedModel(() => reply.call("look", { n: calls++ }));
  return { model, child: agent("spender", model, { look }) };
}

eachStore((open) => {
  test("a grandchild's request is in the root's inbox, and another process carries the tree on", async () => {
    const { child, paid } = clerk();
    const root = over(over(child, ["A"]), ["go"]);
    const first = rig(root, [], { store: open() });
    const waiting = await first.run();
    const [request] = await first.harness.approvals.list({ runId: waiting.runId });
    expect(waiting).toMatchObject({ status: "waiting", on: "approval", approvalIds: [request!.id] });
    expect(request!.ancestors).toMatchObject([{ runId: waiting.runId }, { workflow: "over_clerk", callId: "c1" }]);
    expect(await first.harness.runs.list({ status: "waiting" })).toHaveLength(3);

    const { harness } = rig(root, [], { store: first.store, clock: first.clock });
    await harness.approvals.decide(request!.id, ruling(request!));
    const result = await harness.wait(waiting.runId);
    expect(result).toMatchObject({ status: "accepted", usage: { modelCalls: 6, toolCalls: 3 } });
    expect(result.receipts).toMatchObject([{ runId: request!.runId, callId: `${request!.runId}:c1`, reviewer: "rae" }]);
    expect([paid, (await harness.usage()).total.inputTokens]).toEqual([["A"], result.usage.inputTokens]);
  });

  test.each([{}, { approval: { auto: { when: () => true } } }])(
    "of eight children that want the same write at once, one gets it (%#)",
    async (policy) => {
      const { child, paid } = clerk(policy);
      const flow = over(child, Array(8).fill("A"), { budget: { modelCalls: 60, approvals: 30 } });
      const result = await rig(flow, [], { store: open(), approver: () => "approve" }).run();
      expect([result.status, paid, result.receipts.length]).toEqual(["accepted", ["A"], 1]);
    },
  );

  test("retention counts from the root's end, and then takes the whole tree", async () => {
    const { child } = clerk();
    const model = byTurn(reply.calls(task("child", "A")), reply.call("ask"), echo);
    const ask = tool({ input: z.object({}), risk: "read", deferred: { expiresInMs: 5 * DAY } });
    const flow = agent("root", model, { child: asTool(child), ask });
    const retention = { payloadsMs: DAY, eventsMs: 2 * DAY };
    const { run, harness, clock, store } = rig(flow, [], { store: open(), retention, approver: () => "approve" });
    const { runId } = await run();
    const childId = (await harness.tree(runId)).children[0]!.runId;
    const after = async (days: number) => {
      await clock.advance(days * DAY);
      await harness.work({ once: true });
      return harness.get(childId).then(
        ({ status }) => status,
        ({ code }) => code,
      );
    };
    await expect(harness.erase(childId)).rejects.toMatchObject({ code: "run_is_live" });
    expect(await harness.threads.list()).toEqual([]);
    expect([await after(3), await after(2), await after(1), await after(1)]).toEqual([
      "accepted",
      "accepted",
      "payload_erased",
      "run_not_found",
    ]);
    expect([await harness.runs.list(), await store.threads!.list({}, { limit: 9 })]).toEqual([[], []]);
  });
});

test("children of one reply run together, and a waiting parent holds no room", async () => {
  const gates = [latch<string>(), latch<string>()];
  const child = agent(
    "slow",
    scriptedModel(({ text }) => gates[Number(text)]!.wait()),
  );
  const { start, harness, store } = rig(over(over(child, ["0", "1"]), ["go"]), [], { concurrency: 2 });
  const runId = await start();
  await Promise.all(gates.map(({ entered }) => entered));
  expect([(await harness.get(runId)).status, (await store.load(runId))?.lease]).toEqual(["running", null]);
  gates[1]!.release("Second.");
  gates[0]!.release("First.");
  expect(valueOf(await harness.wait(runId))).toContain("First.\nSecond.");
});

test("each of n children gets at most 1/(n+1) of what is left, and what they leave comes back", async () => {
  const quick = agent("quick", byTurn("Done."));
  const model = byTurn(reply.calls(task("quick"), task("quick", "Again.")), reply.calls(task("quick", "More.")), echo);
  const { run, harness } = rig(agent("root", model, { quick: asTool(quick) }, { budget: { modelCalls: 13 } }));
  const { children } = await harness.tree((await run()).runId);
  expect(children.map(({ budget }) => budget.modelCalls)).toEqual([4, 4, 4]);
  expect(children[0]!.budget).toMatchObject({ toolCalls: 12, approvals: 3, repairs: 2 });
});

test("a budget that is asked for replaces a default, but neither a declared limit nor what is left", async () => {
  const quick = agent("quick", byTurn("Done."), undefined, { budget: { toolCalls: 3 } });
  const budget = { modelCalls: 30, toolCalls: 9, approvals: 50, repairs: 0 };
  const { run, harness } = rig(over(quick, ["a"], { budget: { modelCalls: 99 } }, { budget }));
  const { children } = await harness.tree((await run()).runId);
  expect(children[0]!.budget).toMatchObject({ modelCalls: 30, toolCalls: 3, approvals: 10, repairs: 0 });
});

test.each([
  ["modelCalls", 17, {}],
  ["modelCalls", 17, { budget: { modelCalls: 1_000 } }],
  ["toolCalls", 21, { budget: { toolCalls: 1_000 } }],
  ["tokens", 2_000, {}],
  ["cost", 40_000, {}],
] as const)("a tree of greedy runs stays within its root's %s", async (line, limit, options) => {
  const { child, model } = spender();
  const root = over(
    over(child, ["a", "b"], {}, options),
    ["x", "y"],
    { budget: { modelCalls: 200, [line]: limit } },
    options,
  );
  const { run, harness } = rig(root, [], {
    price: ({ inputTokens, outputTokens }) => 10 * (inputTokens + outputTokens),
  });
  const { runId, usage } = await run();
  const spent = runsIn(await harness.tree(runId)).reduce((sum, each) => sum + (each.spent[line] ?? 0), 0);
  expect(spent).toBe({ ...usage, tokens: usage.inputTokens + usage.outputTokens }[line]);
  expect(spent).toBeLessThanOrEqual(limit);
  if (line !== "cost") expect(model.calls.length).toBeGreaterThan(3);
});

test("a child that runs out says which line to raise, and where", async () => {
  const result = await rig(over(spender().child, ["a"])).run();
  expect(valueOf(result)).toMatch(/ended as failed \(budget_exhausted\).*`budget\.modelCalls` in "over_spender"/);
});

test("cancelling the root stops a model call three levels down, and the root ends last", async () => {
  const model = scriptedModel([reply.hang(), reply.hang()]);
  const { start, harness, commits } = rig(over(over(agent("slow", model), ["a", "b"]), ["go"]));
  const runId = await start();
  await eventually(() => expect(model.calls).toHaveLength(2));
  expect(await harness.cancel(runId)).toMatchObject({ status: "cancelled", usage: { modelCalls: 4 } });
  expect(model.calls.map(({ signal }) => signal?.aborted)).toEqual([true, true]);
  const ended = commits.filter(({ listing }) => listing.status === "cancelled").map(({ listing }) => listing.workflow);
  expect(ended).toEqual(["slow", "slow", "over_slow", "over_over_slow"]);
});

test("a child's reply that comes after the tree has ended is in the root's usage", async () => {
  const late = latch<ScriptStep>();
  const model = scriptedModel(late.wait);
  const { start, harness, store } = rig(over(over(agent("slow", model), ["a"]), ["go"]));
  const runId = await start();
  await late.entered;
  // Another process cancels, so this one's call goes on until it next renews its lease.
  const { usage } = await rig(harness.workflows[0]!, [], { store }).harness.cancel(runId);
  late.release(reply.text("Late.", { usage: { outputTokens: 700 } }));
  await eventually(async () => expect((await harness.get(runId)).usage.outputTokens).toBe(usage.outputTokens + 700));
});

test("a cancelled root waits for a child's write in flight, and has its receipt", async () => {
  const writing = latch<string>();
  const { start, harness } = rig(over(clerk({ run: writing.wait }).child, ["A"]), [], { approver: () => "approve" });
  const runId = await start();
  await writing.entered;
  expect((await harness.cancel(runId)).status).toBe("running");
  writing.release("Paid.");
  expect(await harness.wait(runId)).toMatchObject({ status: "cancelled", receipts: [{ output: "Paid." }] });
});

test("a child's lifetime ends with its parent's, and its request leaves the inbox", async () => {
  const { run, harness, clock } = rig(over(clerk().child, ["A"], { budget: { lifetimeMs: DAY } }));
  const { runId } = await run();
  await clock.advance(DAY);
  expect(await harness.wait(runId)).toMatchObject({ status: "failed", reason: { code: "lifetime_exceeded" } });
  expect([await harness.approvals.list(), await harness.runs.list({ status: "waiting" })]).toEqual([[], []]);
});

test.each(["killBeforeCommit", "killAfterCommit"] as const)("%s, at each commit of a tree", async (kill) => {
  for (let nth = 2, isKilled = true; isKilled; nth++) {
    const { child, paid } = clerk({ idempotent: true });
    const flow = over(over(child, ["A", "B"]), ["go"], { budget: { modelCalls: 60, approvals: 30 } });
    const [store, clock, approver] = [memoryStore(), manualClock(), () => "approve" as const];
    const dying = faultyStore(store);
    const killed = dying[kill](nth).then(() => true);
    const first = rig(flow, [], { store: dying, clock, approver });
    const runId = await first.start();
    isKilled = await Promise.race([killed, first.harness.wait(runId).then(() => false)]);
    const { harness, skipAhead } = rig(flow, [], { store, clock, approver });
    const result = await skipAhead(harness.wait(runId));
    expect([result.status, result.receipts.length, new Set(paid).size]).toEqual(["accepted", 2, 2]);
    expect(await harness.runs.list()).toHaveLength(4);
    if (!isKilled) expect(nth).toBeGreaterThan(20);
  }
});

test("a child that was never created is created as cancelled, and sends nothing", async () => {
  const model = scriptedModel(["Done."]);
  const flow = over(agent("late", model), ["a"]);
  const store = memoryStore();
  const dying = faultyStore(store);
  void dying.killAfterCommit(2);
  const runId = await rig(flow, [], { store: dying }).start();
  await dying.killed;
  const harness = createHarness({ workflows: [], store, clock: manualClock() });
  expect((await harness.cancel(runId)).status).toBe("cancelled");
  expect([(await harness.tree(runId)).children.map(({ status }) => status), model.calls]).toEqual([["cancelled"], []]);
});

test("`work({ once: true })` sees a tree through", async () => {
  const flow = over(over(agent("quick", byTurn("Done.")), ["a", "b"]), ["go"]);
  const first = rig(flow);
  const starting = first.harness.start(flow, "x");
  const closing = first.harness.close();
  const { runId } = await starting;
  await closing;
  const { harness } = rig(flow, [], { store: first.store });
  expect((await harness.get(runId)).status).toBe("running");
  await harness.work({ once: true });
  expect((await harness.get(runId)).status).toBe("accepted");
});

test("a degraded child is a failed call, and the parent's model is told of its writes", async () => {
  const { refund } = till();
  const fallback = { label: "canned", lost: [], notice: "A standard answer.", afterWrites: true, run: () => "Sorry." };
  const child = agent(
    "weak",
    byTurn(reply.call("refund", { order: "A" }), reply.httpError(401)),
    { refund },
    { fallback },
  );
  const { run, harness } = rig(over(child, ["a"]), [], { approver: () => "approve" });
  const result = await run();
  expect(valueOf(result)).toMatch(
    /ended as degraded[^]*not accepted: "Sorry."[^]*took effect:\n- refund with {"order":"A"}/,
  );
  expect((await harness.history(result.runId)).findLast(({ call }) => call)?.call?.status).toBe("failed");
});

test("a parent whose child has written does not fall back as if nothing had happened", async () => {
  const fallback = { label: "canned", lost: [], notice: "Nothing was done.", run: () => "Sorry." };
  const model = byTurn(reply.calls(task("child", "A")), reply.httpError(401));
  const flow = agent("root", model, { child: asTool(clerk().child) }, { fallback });
  expect(await rig(flow, [], { approver: () => "approve" }).run()).toMatchObject({ status: "failed", receipts: [{}] });
});

test.each([undefined, "t"])(
  "a write of a child is known to its parent, and to later turns (thread %s)",
  async (thread) => {
    const { child, paid } = clerk();
    const { refund } = child.definition.options.tools!;
    const model = byTurn(reply.calls(task("child", "A")), thread ? "Done." : reply.call("refund", { order: "A" }));
    const later = agent("later", scriptedModel([reply.call("refund", { order: "A" })]), { refund: refund! });
    const flow = agent("root", model, { child: asTool(child), refund: refund! });
    const approver = ({ duplicateOf }: any) => (duplicateOf ? "pending" : "approve");
    const { run, harness, request } = rig(flow, [], { approver, workflows: [flow, later] });
    const { receipts } = await run("x", { thread });
    if (thread) await harness.run(later, "Again.", { thread });
    expect([(await request()).duplicateOf, paid]).toEqual([receipts[0]!.callId, ["A"]]);
  },
);

test("a child's unknown write and its question are settled through the root", async () => {
  const lossy = clerk({ run: () => Promise.reject(new Error("Cut off.")) }).child;
  const asking = agent("asking", byTurn(echo), undefined, {
    requires: { vague: (_: string, { answers }: any) => answers.length > 0 || "Which one?" },
  });
  const model = byTurn(reply.calls(task("lossy", "A"), task("asking")), echo);
  const flow = agent("root", model, { lossy: asTool(lossy), asking: asTool(asking) });
  const { run, harness } = rig(flow, [], { approver: () => "approve" });
  const { runId, ...waiting } = await run();
  expect(waiting).toMatchObject({ on: "clarification", question: "Which one?", askedBy: expect.any(String) });
  expect(await harness.answer(runId, "The blue one.")).toBe("recorded");
  const { unknownWrites, ...next } = await harness.wait(runId);
  expect(next).toMatchObject({ on: "reconciliation" });
  expect(await harness.reconcile(runId, { callId: "c1", happened: true })).toBe("not_waiting");
  expect(await harness.reconcile(runId, { callId: unknownWrites[0]!.callId, happened: true })).toBe("recorded");
  const result = await harness.wait(runId);
  expect([result.receipts[0]?.reconciled, result.unknownWrites]).toEqual([true, []]);
  expect(valueOf(result)).toContain("The blue one.");
});

test("a child has its parent's caller, parses its input once, and may refuse it", async () => {
  const seen: unknown[] = [];
  const child = workflow({
    id: "pay",
    input: z.object({ dollars: z.number().transform((dollars) => dollars * 100) }),
    admission: {
      large: ({ dollars }, { tenant, actor }) => (seen.push([dollars, tenant, actor]), dollars < 900 || "Too much."),
    },
    prompt: () => "Pay.",
    model: byTurn("Paid."),
  });
  const model = byTurn(reply.calls(["pay", { dollars: 2 }], ["pay", { dollars: 20 }], ["pay", { dollars: "x" }]), echo);
  const result = await rig(agent("root", model, { pay: asTool(child) })).run("x", { tenant: "acme", actor: "ada" });
  expect(valueOf(result)).toMatch(/Paid\.\n.*rejected \(large\)\. Too much\.\nNot run \(invalid_call\)/);
  expect(seen[0]).toEqual([200, "acme", "ada"]);
});

test("a child whose record is damaged does not keep its root from ending", async () => {
  const { run, harness, store, commits, errors } = rig(over(clerk().child, ["A"]));
  const { runId } = await run();
  const last = commits.findLast(({ listing }) => listing.workflow === "clerk")!;
  await store.commit({ ...last, id: "damage", expectedVersion: last.expectedVersion + 1, record: "{" });
  expect((await harness.cancel(runId)).status).toBe("cancelled");
  expect(errors[0]).toMatchObject({ code: "record_corrupt" });
});

test.each([
  ["Backup.", { status: "degraded", partial: "Backup.", usage: { modelCalls: 2, toolCalls: 0 } }],
  ["A secret.", { status: "rejected" }],
  [reply.httpError(401), { status: "failed", reason: { code: "provider_rejected" } }],
])("a fallback's child is counted, and its value is checked like any other (%#)", async (step, expected) => {
  const backup = scriptedModel([step]);
  const flow = agent("main", byTurn(reply.httpError(400)), undefined, {
    checks: (check: any) => [check.policy("leak", (text: string) => !text.includes("secret"))],
    fallback: { label: "backup", lost: [], notice: "From the backup.", workflow: agent("backup", backup) },
  });
  expect(await rig(flow).run("Hello")).toMatchObject(expected);
  expect(backup.calls[0]!.text).toBe("Hello");
});

test("what can't work is refused when it is declared", () => {
  const child = agent("child", byTurn("Done."));
  expect(() => asTool({} as any)).toThrow("workflow()");
  expect(() => asTool(child, { budget: { calls: 1 } as any })).toThrow("calls");
  expect(() => over(child, ["a"], { risks: { child: "write" } })).toThrow("no gate of its own");
  const fallback = { label: "a", lost: [], notice: "n", workflow: child, run: () => "" };
  expect(() => agent("both", undefined, undefined, { fallback })).toThrow("both");
  const store = { ...memoryStore(), threads: undefined };
  expect(() => createHarness({ workflows: [over(child, ["a"])], store })).toThrow("`threads`");
  expect(() => createHarness({ workflows: [over(agent("bare", undefined), ["a"])], store: memoryStore() })).toThrow(
    "bare",
  );
});
