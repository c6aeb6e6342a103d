import { asTool, type Store, ToolFailure, tool, workflow } from "pawl";
import { faultyStore, reply } from "pawl/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import type { LooseOptions } from "../../workflow/options.ts";
import { eachStore } from "../support/stores.ts";
import { deferred, denialCodes, eventually, never, order, refundOf, throwing } from "../tools/desk.ts";
import { customer, failedAfterRefund, OUTAGE, open } from "../tools/outage.ts";

/** A model's stage, and then these calls. */
const planning =
  (list: () => { tool: string; args: unknown }[]): LooseOptions["stages"] =>
  (stage) =>
    stage.model("plan", { prompt: String }).calls("pay", list);

eachStore((openStore) => {
  test("a fork of a run that failed after its refund finishes, and refunds nothing more", async () => {
    const desk = await failedAfterRefund({ store: openStore() });
    const { runId, receipts } = desk.first;
    const failedRequest = desk.lastRequest();
    desk.say(refundOf("A"), "It is refunded.");
    const result = await desk.fork(runId);

    expect(result).toMatchObject({ status: "accepted", forkOf: runId, usage: { modelCalls: 2, toolCalls: 0 } });
    expect(desk.model.calls[2]!.prompt).toEqual(failedRequest);
    expect([desk.effects, denialCodes(result)]).toEqual([[order("A")], ["duplicate_call"]]);
    expect(result.receipts).toEqual([{ ...receipts[0], runId, callId: `${runId}:c1` }]);
    expect((await desk.harness.history(result.runId))[0]).toMatchObject({ forkOf: runId });
    expect(await desk.harness.get(runId)).toMatchObject({ status: "failed" });
  });

  test("forks that race each other, and their own forks, make a new write once", async () => {
    const store = openStore();
    const { first, ...desk } = await failedAfterRefund({ store });
    const askTwice = ({ text }: { text: string }) => (text.includes('"B"') ? OUTAGE : refundOf("B"));
    const others = [1, 2, 3].map(() => open({ store, script: askTwice }));
    const forks = await Promise.all(others.map((other) => other.fork(first.runId)));
    desk.say(refundOf("B"));
    await desk.fork(forks.find(({ receipts }) => receipts.length === 1)!.runId);
    expect([desk, ...others].flatMap(({ effects }) => effects)).toEqual([order("A"), order("B")]);
  });

  test("the writes stay known until the last of the runs is erased, and then nothing is left", async () => {
    const store: Store = openStore();
    const { first, ...desk } = await failedAfterRefund({ store });
    desk.say(OUTAGE, refundOf("B"));
    const [idle, writer] = [await desk.fork(first.runId), await desk.fork(first.runId)];
    for (const { runId } of [first, writer]) await desk.harness.erase(runId);
    desk.say(refundOf("B"));
    const last = await desk.fork(idle.runId);
    expect([desk.effects.length, denialCodes(last), last.receipts.length]).toEqual([2, ["duplicate_call"], 1]);
    await Promise.all([idle, last].map(({ runId }) => desk.harness.erase(runId)));
    expect(await store.threads!.list({}, { limit: 10 })).toEqual([]);
  });

  test("a fork that comes again under the key of an erased one knows what that one wrote", async () => {
    const { first, harness, ...desk } = await failedAfterRefund({ store: openStore() });
    const retry = async () => harness.wait((await harness.fork(first.runId, { key: "retry" })).runId);
    desk.say(refundOf("B"), "Done.", refundOf("B"));
    await harness.erase((await retry()).runId);
    expect([denialCodes(await retry()), desk.effects]).toEqual([["duplicate_call"], [order("A"), order("B")]]);
  });
});

describe("a fork", () => {
  test("has keys, tokens and attempts of its own, and a key makes it safe to repeat", async () => {
    const { first, ...desk } = await failedAfterRefund();
    desk.say(refundOf("B"), "Done.", refundOf("C"));
    const runs = [first, await desk.fork(first.runId), await desk.fork(first.runId)];
    const events = (await Promise.all(runs.map(({ runId }) => desk.harness.history(runId)))).flat();
    expect([new Set(desk.keys).size, new Set(events.flatMap(({ attempt }) => attempt?.id ?? [])).size]).toEqual([3, 6]);

    const twice = [desk, desk.deploy()].map(({ harness }) => harness.fork(first.runId, { key: "retry" }));
    const [one, two] = await Promise.all(twice);
    await desk.harness.wait(one!.runId);
    expect([two, await desk.harness.fork(first.runId, { key: "retry" })]).toEqual([one, one]);
    expect(desk.model.calls).toHaveLength(7);
  });

  test("sends a write that may have happened to a person, and still lists it as unknown", async () => {
    const desk = open({ refund: { run: throwing(new Error("The line dropped.")) } });
    desk.say(refundOf("A"));
    const { runId } = await desk.run();
    await desk.harness.cancel(runId);
    desk.say(refundOf("A"));
    const { harness } = desk.deploy({ approver: () => "pending" });
    const result = await desk.fork(runId, harness);
    expect(result).toMatchObject({ status: "waiting", on: "approval", unknownWrites: [{ runId }] });
    expect(await harness.approvals.list()).toMatchObject([{ duplicateOf: `${runId}:c1` }]);
    expect(desk.effects).toHaveLength(1);
  });

  test("leaves the name of an unknown write taken", async () => {
    const desk = open({ refund: { once: ({ orderId }) => orderId, run: throwing(new Error("The line dropped.")) } });
    desk.say(refundOf("A"));
    const { runId } = await desk.run();
    await desk.harness.cancel(runId);
    desk.say(refundOf("B"));
    await desk.fork(runId);
    desk.say(refundOf("A"));
    expect(denialCodes(await desk.run())).toEqual(["duplicate_call"]);
  });

  test("inherits no approval, asks again about what expired, and not about what was refused", async () => {
    const desk = open({ approver: () => "pending", refund: { approval: { expiresInMs: 1_000 } } });
    desk.say(refundOf("refused"), refundOf("expired"), refundOf("unanswered", "approved"));
    const { runId } = await desk.run();
    await desk.decide(desk.asked[0]!, { decision: "reject" });
    await desk.harness.wait(runId);
    await desk.clock.advance(1_000);
    await desk.harness.wait(runId);
    await desk.decide(desk.asked[3]!);
    await desk.harness.cancel(runId);

    desk.say(refundOf("refused"), refundOf("expired", "approved"));
    const result = await desk.fork(runId);
    expect([result.status, denialCodes(result), desk.effects]).toEqual(["waiting", ["already_denied"], []]);
    expect((await desk.harness.approvals.list()).map(({ subject }) => subject)).toHaveLength(2);
  });

  test("goes on in the stage that failed, and finishes a list of calls without repeating any", async () => {
    let [isDown, listed] = [true, 0];
    const desk = open({
      refund: { run: ({ orderId }) => (isDown && orderId === "B" ? throwing(new ToolFailure("Down."))() : orderId) },
      workflow: {
        stages: (stage) =>
          stage
            .model("plan", { prompt: String })
            .calls("pay", () => ["A", "B", "C"].map((id) => ({ tool: "refund", args: order(id, ++listed) }))),
      },
    });
    const first = await desk.run();
    const stillDown = await desk.fork(first.runId);
    expect([first, stillDown].map(({ status }) => status)).toEqual(["failed", "failed"]);
    isDown = false;
    const result = await desk.fork(stillDown.runId);
    expect(result).toMatchObject({ status: "accepted", value: [{ output: "A" }, { output: "B" }, { output: "C" }] });
    expect(result.receipts.map(({ output, runId }) => [output, runId])).toEqual([
      ["A", first.runId],
      ["B", undefined],
      ["C", undefined],
    ]);
    expect([desk.effects.map(({ orderId }) => orderId).join(""), desk.model.calls.length]).toEqual(["ABBBC", 1]);
  });

  test("knows what its origin's children wrote, and its own children know what the origin wrote", async () => {
    const paid: string[] = [];
    const pay = tool({ input: z.object({ to: z.string() }), risk: "write", run: ({ to }) => paid.push(to) });
    const clerk = workflow({ id: "clerk", input: z.object({ job: z.int() }), prompt: () => "Pay.", tools: { pay } });
    const desk = open({ workflow: { tools: { pay, clerk: asTool(clerk) } } });
    const payTo = (to: string) => reply.call("pay", { to });
    desk.say(payTo("root"), reply.call("clerk", { job: 1 }), payTo("child"), "Paid.", OUTAGE);
    const first = await desk.run();
    desk.say(payTo("child"), reply.call("clerk", { job: 2 }), payTo("root"), payTo("new"), "Paid.");
    const result = await desk.fork(first.runId);
    expect([result.status, paid, result.receipts.length]).toEqual(["accepted", ["root", "child", "new"], 3]);
    const child = (await desk.harness.tree(result.runId)).children[0]!.runId;
    await expect(desk.harness.fork(child)).rejects.toThrow(`Fork its root, ${result.runId}`);
  });

  test("keeps a list whose only write is unknown, through any number of forks", async () => {
    let listed = 0;
    const desk = open({
      refund: { run: throwing(new Error("The line dropped.")) },
      workflow: { stages: planning(() => [{ tool: "refund", args: order("A", ++listed) }]) },
    });
    const { runId } = await desk.run();
    await desk.harness.cancel(runId);
    const last = await desk.fork((await desk.fork(runId)).runId);
    expect([last.status, desk.effects]).toEqual(["failed", [order("A", 1)]]);
  });

  test("does not start a listed child again that has written and succeeded", async () => {
    let isDown = true;
    const paid: string[] = [];
    const pay = tool({ input: z.object({ memo: z.string() }), risk: "write", run: ({ memo }) => paid.push(memo) });
    const clerk = workflow({ id: "clerk", input: z.object({}), prompt: () => "Pay.", tools: { pay } });
    const list = () => [
      { tool: "clerk", args: {} },
      { tool: "refund", args: order("A") },
    ];
    const desk = open({
      refund: { run: () => (isDown ? throwing(new ToolFailure("Down."))() : "Refunded.") },
      workflow: { tools: { clerk: asTool(clerk) }, stages: planning(list) },
    });
    desk.say(
      "A plan.",
      reply.call("pay", { memo: "Invoice 7" }),
      "Paid.",
      reply.call("pay", { memo: "For invoice 7" }),
    );
    const first = await desk.run();
    isDown = false;
    const result = await desk.fork(first.runId);
    expect([first.status, paid, result.receipts.length]).toEqual(["failed", ["Invoice 7"], 2]);
    expect(result).toMatchObject({ value: [{ output: "Paid." }, { output: "Refunded." }] });
    expect((await desk.harness.tree(result.runId)).children).toEqual([]);
  });

  test("can still ask a person about a repeat that a standing policy could not approve in its origin", async () => {
    const { first, ...desk } = await failedAfterRefund();
    desk.say(refundOf("A"), OUTAGE, refundOf("A"));
    const second = await desk.fork(first.runId);
    const third = await desk.fork(second.runId, desk.deploy({ approver: () => "pending" }).harness);
    expect([denialCodes(second), third.status, desk.effects.length]).toEqual([["duplicate_call"], "waiting", 1]);
  });

  test("needs a person for an unknown write of a `repeatable` tool too", async () => {
    const desk = open({
      refund: { repeatable: true, run: throwing(new Error("The line dropped.")) },
      workflow: { stages: planning(() => [{ tool: "refund", args: order("A") }]) },
    });
    const { runId } = await desk.run();
    await desk.harness.cancel(runId);
    expect([denialCodes(await desk.fork(runId)), desk.effects.length]).toEqual([["duplicate_call"], 1]);
  });

  const helper = asTool(workflow({ id: "helper", input: z.object({}), prompt: () => "Help." }));
  test.each([{}, { helper }])("knows a ruled-out write that happened after its origin's end (%#)", async (tools) => {
    const answer = deferred<string>();
    const desk = open({ refund: { timeoutMs: 2_000, run: () => answer.promise }, workflow: { tools } });
    desk.say(refundOf("A"), OUTAGE, refundOf("A"));
    const runId = await desk.start();
    await desk.dispatched;
    await desk.clock.advance(2_000);
    await desk.harness.wait(runId);
    await desk.harness.reconcile(runId, { callId: "c1", happened: false });
    expect(await desk.harness.wait(runId)).toMatchObject({ status: "failed", receipts: [] });
    answer.resolve("re_17");
    await eventually(async () => (await desk.harness.history(runId)).at(-1)?.trigger).toBe("receipt.arrived");
    expect([denialCodes(await desk.fork(runId)), desk.effects.length]).toEqual([["duplicate_call"], 1]);
  });

  test("of a run that was cancelled during a read can fall back on a child", async () => {
    const reading = deferred();
    const look = tool({ input: z.object({}), risk: "read", run: () => (reading.resolve(), never()) });
    const backup = workflow({ id: "backup", input: z.string(), prompt: String });
    const fallback = { label: "backup", notice: "From the backup.", preserves: [], lost: [], workflow: backup };
    const desk = open({ workflow: { fallback, tools: { look } } as never });
    desk.say(reply.call("look", {}), OUTAGE, "A backup's answer.");
    const runId = await desk.start();
    await reading.promise;
    await desk.deploy().harness.cancel(runId);
    expect(await desk.fork(runId)).toMatchObject({ status: "degraded", partial: "A backup's answer." });
  });

  test("of a run that fell back on a child goes the normal way again", async () => {
    const backup = workflow({ id: "backup", input: z.string(), prompt: String });
    const fallback = { label: "backup", notice: "From the backup.", preserves: [], lost: [], workflow: backup };
    const desk = open({ workflow: { fallback } as never });
    desk.say(OUTAGE, "A backup's answer.", "The real answer.");
    const first = await desk.run();
    expect([first.status, await desk.fork(first.runId)]).toMatchObject(["degraded", { value: "The real answer." }]);
  });

  test("takes the newest version's prompt, and is admitted under today's rules", async () => {
    const { first, ...desk } = await failedAfterRefund();
    const mended = desk.deploy({ workflow: { version: 2, prompt: (text) => `Be brief. ${String(text)}` } });
    expect(await desk.fork(first.runId, mended.harness)).toMatchObject({ status: "accepted" });
    expect(JSON.stringify(desk.lastRequest())).toMatch(/Be brief\. Please help.*refunded/);
    const closed = desk.deploy({ workflow: { admission: { closed: () => false } } });
    expect(await desk.fork(first.runId, closed.harness)).toMatchObject({ reason: { code: "closed" } });
  });

  test("survives a crash at any of its commits", async () => {
    for (let nth = 1, hasDied = true; hasDied; nth++) {
      const { first, ...desk } = await failedAfterRefund();
      const store = faultyStore(desk.store);
      const forking = (harness = desk.harness) =>
        harness.fork(first.runId, { key: "retry" }).then(({ runId }) => harness.wait(runId));
      hasDied =
        (await Promise.race([store.killAfterCommit(nth), forking(desk.deploy({ store }).harness)])) === undefined;
      await desk.clock.advance(20_000);
      expect([(await forking()).status, desk.effects.length]).toEqual(["accepted", 1]);
    }
  });
});

describe("there is no fork", () => {
  const refused = (code: string) => expect.objectContaining({ code });

  test("of a run that a hard check or a reviewer rejected, or that is live or replaced", async () => {
    const strict = open({ workflow: { checks: (check) => [check.policy("never", () => false)] } });
    await expect(strict.harness.fork((await strict.run()).runId)).rejects.toEqual(refused("not_forkable"));

    const desk = open({ approver: () => "pending", workflow: { checks: (check) => [check.review()] } });
    const [reviewed, replaced] = [await desk.run(), await desk.run()];
    await expect(desk.harness.fork(reviewed.runId)).rejects.toEqual(refused("run_is_live"));
    await desk.decide(desk.asked[0]!, { decision: "reject" });
    await desk.run({ supersedes: replaced.runId });
    for (const { runId } of [reviewed, replaced])
      await expect(desk.harness.fork(runId)).rejects.toEqual(refused("not_forkable"));
  });

  test("of another caller's run, or of one whose text is gone", async () => {
    const { first, ...desk } = await failedAfterRefund({}, customer);
    const stranger = desk.harness.as({ ...customer, actor: "stranger" });
    await expect(stranger.fork(first.runId)).rejects.toEqual(refused("run_not_found"));
    await desk.store.erase(first.runId, "payloads");
    await expect(desk.harness.as(customer).fork(first.runId)).rejects.toEqual(refused("payload_erased"));
  });
});
