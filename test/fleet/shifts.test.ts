import { asTool, tool, workflow } from "pawl";
import { createHandler, type HandlerOptions } from "pawl/http";
import { faultyStore, reply, type Script, type ScriptStep } from "pawl/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { type DeskOptions, deferred, eventually, never, openDesk, refundOf, standingPolicy } from "../tools/desk.ts";

// A shift of 100 s winds down at 75 s, and is cut off at 98 s. A tool's timeout is 60 s.
const deadlineMs = 100_000;

function open(options: DeskOptions = {}) {
  const errors: string[] = [];
  const desk = openDesk({ approver: standingPolicy, onError: ({ message }) => errors.push(message), ...options });
  const dueNow = async () => (await desk.store.due(desk.clock.now(), { limit: 10 })).map(({ runId }) => runId);
  const reasons = async (runId: string) => (await desk.harness.history(runId)).map(({ reason }) => reason);
  return { ...desk, errors, dueNow, reasons };
}

/** A script whose first turn lasts until the test ends it. */
function slowTurn(first: ScriptStep) {
  const [begun, over] = [deferred(), deferred()];
  const script: Script = async (_, index) => {
    if (index > 0) return "Done.";
    begun.resolve();
    return over.promise.then(() => first);
  };
  return { script, begun: begun.promise, end: over.resolve };
}

describe("a shift", () => {
  test("finishes when what it set going has, and leaves no timer", async () => {
    const desk = open();
    const shift = desk.harness.shift({ deadlineMs });
    const { runId } = await shift.as({ actor: "customer" }).start(desk.support, "Help.");
    await shift.finish();
    expect(await desk.harness.get(runId)).toMatchObject({ status: "accepted" });
    expect([desk.effects.length, desk.clock.pending()]).toEqual([1, 0]);
  });

  test.each([
    ["a write that could outlast it", 39_000, 60_000],
    ["even a short one once it winds down", 76_000, 1_000],
  ])("does not start %s, and leaves the run due at no cost", async (_, elapsedMs, timeoutMs) => {
    const slow = slowTurn(refundOf("A"));
    const desk = open({ script: slow.script, refund: { timeoutMs } });
    const shift = desk.harness.shift({ deadlineMs });
    const { runId } = await shift.start(desk.support, "Help.");
    await slow.begun;
    await desk.clock.advance(elapsedMs);
    slow.end();
    await shift.finish();
    expect([desk.effects.length, desk.model.calls.length]).toEqual([0, 1]);
    expect(await desk.dueNow()).toEqual([runId]);

    expect(await desk.deploy().harness.work({ once: true, deadlineMs })).toEqual({ woken: 1, skipped: 0 });
    expect(await desk.harness.get(runId)).toMatchObject({ status: "accepted" });
    expect([desk.effects.length, desk.model.calls.length, desk.errors]).toEqual([1, 2, []]);
    expect(await desk.reasons(runId)).not.toContain("worker_lost");
  });

  test("starts nothing after a suspension that has left its timers behind", async () => {
    const slow = slowTurn(reply.call("missing"));
    const desk = open({ script: slow.script });
    let sleptMs = 0;
    const clock = { ...desk.clock, now: () => desk.clock.now() + sleptMs };
    const shift = desk.deploy({ clock } as never).harness.shift({ deadlineMs });
    await shift.start("support", "Help.");
    await slow.begun;
    sleptMs = 80_000;
    slow.end();
    await shift.finish();
    expect(desk.model.calls).toHaveLength(1);
  });

  test("waits for a write that it has started, and keeps its receipt", async () => {
    const over = deferred();
    const slow = slowTurn(refundOf("A"));
    const desk = open({ script: slow.script, refund: { run: () => over.promise.then(() => "paid") } });
    const shift = desk.harness.shift({ deadlineMs });
    const { runId } = await shift.start(desk.support, "Help.");
    await slow.begun;
    await desk.clock.advance(37_000);
    slow.end();
    await desk.dispatched;
    await desk.clock.advance(59_000);
    over.resolve();
    await shift.finish();
    expect(await desk.harness.get(runId)).toMatchObject({ status: "running", receipts: [{ output: "paid" }] });
    expect(await desk.dueNow()).toEqual([runId]);
  });

  test("cuts a model call off before the deadline, and the next process takes over at once", async () => {
    const slow = slowTurn("Never sent.");
    const desk = open({ script: slow.script });
    const shift = desk.harness.shift({ deadlineMs });
    const { runId } = await shift.start(desk.support, "Help.");
    await slow.begun;
    await desk.clock.advance(98_000);
    await shift.finish();
    expect(await desk.dueNow()).toEqual([runId]);

    const cron = desk.deploy().harness.work({ once: true, deadlineMs });
    await desk.clock.advance(5_000);
    await cron;
    expect(await desk.harness.get(runId)).toMatchObject({ status: "accepted", value: "Done." });
  });

  test("does not repeat a write that could outlast it, and spends nothing on finding that out", async () => {
    const desk = open({ refund: { idempotent: true, run: () => (desk.effects.length > 1 ? "paid" : never()) } });
    const dying = faultyStore(desk.store);
    const runId = await desk.deploy({ store: dying }).start();
    await desk.dispatched;
    dying.kill();
    await desk.clock.advance(20_000);
    const before = await desk.reasons(runId);
    await desk.harness.work({ once: true, deadlineMs: 30_000 });
    expect([await desk.reasons(runId), await desk.dueNow()]).toEqual([before, [runId]]);
    await desk.harness.work({ once: true, deadlineMs });
    expect(await desk.harness.get(runId)).toMatchObject({ status: "accepted" });
  });

  test.each([30_000, 120_000])(
    "leaves the repeat of a write that failed late to the next, which gives it its whole timeout %i ms later",
    async (laterMs) => {
      const [failed, paid] = [deferred(), deferred()];
      const run = () =>
        desk.effects.length > 1
          ? paid.promise.then(() => "paid")
          : failed.promise.then(() => Promise.reject(new Error("The line dropped.")));
      const desk = open({ refund: { idempotent: true, run }, workflow: { budget: { replays: 1 } } });
      const shift = desk.harness.shift({ deadlineMs });
      const { runId } = await shift.start(desk.support, "Help.");
      await desk.dispatched;
      await desk.clock.advance(50_000);
      failed.resolve();
      await shift.finish();
      expect([desk.effects.length, await desk.dueNow()]).toEqual([1, [runId]]);

      await desk.clock.advance(laterMs);
      const cron = desk.deploy().harness.work({ once: true, deadlineMs });
      await desk.clock.advance(50_000);
      paid.resolve();
      await cron;
      expect(await desk.harness.get(runId)).toMatchObject({ status: "accepted", usage: { toolCalls: 2 } });
      expect((await desk.harness.history(runId)).map(({ to }) => to)).not.toContain("awaitingReconciliation");
    },
  );

  test("names a tool that it could never start, and goes on with other runs", async () => {
    const desk = open({ script: [refundOf("A"), "Hello."] });
    const shift = desk.harness.shift({ deadlineMs: 60_000 });
    await expect(shift.run(desk.support, "Help.", { thread: "chat" })).rejects.toMatchObject({
      code: "harness_closed",
    });
    expect(await shift.run(desk.support, "Hello.")).toMatchObject({ status: "accepted" });
    await shift.finish();
    expect(desk.errors).toEqual([expect.stringMatching(/"refund", which may take 60000 ms.*Lower the tool's/)]);
    expect([desk.effects.length, (await desk.dueNow()).length]).toEqual([0, 1]);
  });

  test("leaves a child's write for the next, which finishes the tree", async () => {
    const paid: string[] = [];
    const pay = tool({ input: z.object({}), risk: "write", run: () => paid.push("paid") });
    const clerk = workflow({ id: "clerk", input: z.object({}), prompt: () => "Pay.", tools: { pay } });
    const script = [reply.calls(["clerk", {}]), reply.calls(["pay", {}]), "Paid.", "Done."];
    const desk = open({ script, workflow: { tools: { clerk: asTool(clerk) } } });
    const shift = desk.harness.shift({ deadlineMs: 30_000 });
    const { runId } = await shift.start(desk.support, "Help.");
    await shift.finish();
    expect(await desk.harness.work({ once: true, deadlineMs: 30_000 })).toEqual({ woken: 1, skipped: 0 });
    expect(paid).toEqual([]);
    await desk.harness.work({ once: true, deadlineMs });
    expect([(await desk.harness.get(runId)).status, paid]).toEqual(["accepted", ["paid"]]);
  });

  test("does not stay for a backoff that ends after it", async () => {
    const desk = open({ script: [reply.httpError(429, { headers: { "retry-after": "90" } }), "Done."] });
    const shift = desk.harness.shift({ deadlineMs });
    const { runId } = await shift.start(desk.support, "Help.");
    await shift.finish();
    await desk.clock.advance(120_000);
    expect(await desk.dueNow()).toEqual([runId]);
  });

  test("is over at its deadline even if the store hangs, and afterwards only stores", async () => {
    const slow = slowTurn("Done.");
    const desk = open({ script: slow.script });
    const store = faultyStore(desk.store);
    const stuck = desk.deploy({ store }).harness.shift({ deadlineMs });
    await stuck.start("support", "Help.");
    await slow.begun;
    store.kill();
    slow.end();
    await Promise.all([stuck.finish(), desk.clock.advance(deadlineMs)]);

    const shift = desk.harness.shift({ deadlineMs });
    await shift.finish();
    const { runId } = await shift.start(desk.support, "Help.");
    expect(await desk.dueNow()).toContain(runId);
    expect(desk.model.calls).toHaveLength(1);
  });

  test("is waited for by close, and takes a span of time and not a point in it", async () => {
    const slow = slowTurn("Done.");
    const desk = open({ script: slow.script });
    expect(() => desk.harness.shift({ deadlineMs: Date.now() })).toThrow("milliseconds there are from now");
    expect(() => desk.harness.work({ deadlineMs } as never)).toThrow("needs `once: true`");
    const { runId } = await desk.harness.shift({ deadlineMs }).start(desk.support, "Help.");
    await slow.begun;
    const reader = desk.deploy().harness;
    const closing = desk.harness.close();
    slow.end();
    await closing;
    expect(await reader.get(runId)).toMatchObject({ status: "accepted" });
  });
});

describe("a handler with waitUntil", () => {
  function serve(desk: ReturnType<typeof open>, options: Partial<HandlerOptions> = {}) {
    const waits: Promise<void>[] = [];
    const authenticate = () => ({ actor: "customer" });
    const handler = createHandler(desk.harness, { authenticate, waitUntil: (work) => waits.push(work), ...options });
    const post = (body: object) =>
      handler(
        new Request("http://shop.test/workflows/support/runs", {
          method: "POST",
          headers: { "content-type": "application/json" },
          body: JSON.stringify({ input: "Help.", ...body }),
        }),
      );
    return { waits, post };
  }

  test("answers first, and keeps the host waiting until the run is over", async () => {
    const slow = slowTurn("Done.");
    const desk = open({ script: slow.script });
    const { waits, post } = serve(desk);
    const { runId } = (await (await post({})).json()) as { runId: string };
    const seen = waits[0]!.then(() => desk.harness.get(runId));
    await slow.begun;
    await desk.clock.advance(1_000);
    slow.end();
    expect([(await seen).status, waits.length]).toEqual(["accepted", 1]);
  });

  test("tells a caller who waits that the run goes on, when the time is too short", async () => {
    const desk = open();
    const { waits, post } = serve(desk, { deadlineMs: 30_000 });
    expect((await post({ wait: true })).status).toBe(202);
    await waits[0];
    await eventually(desk.dueNow).toHaveLength(1);
  });

  test("starts nothing if the host won't wait", async () => {
    const desk = open();
    const faults: unknown[] = [];
    const waitUntil = () => {
      throw new Error("Called outside a request.");
    };
    expect((await serve(desk, { waitUntil, onError: (fault) => faults.push(fault) }).post({})).status).toBe(500);
    expect([await desk.harness.runs.list(), faults.length]).toEqual([[], 1]);
    expect(() => serve(desk, { waitUntil: undefined, deadlineMs })).toThrow("`deadlineMs` needs `waitUntil`");
  });
});
