import { ToolFailure } from "pawl";
import { expect, test } from "vitest";
import { eachStore } from "../support/stores.ts";
import {
  type DeskOptions,
  deferred,
  denialCodes,
  eventually,
  never,
  openDesk,
  order,
  refundOf,
  standingPolicy,
  throwing,
} from "./desk.ts";

const reconciling = { status: "waiting", on: "reconciliation", receipts: [], unknownWrites: [{ callId: "c1" }] };
const reset = throwing(new Error("Connection reset"));

eachStore((open) => {
  /** A run whose write has taken effect, and has not answered yet. */
  async function inFlight(options: DeskOptions = {}) {
    const answer = deferred<unknown>();
    const refund = { timeoutMs: 2_000, run: () => answer.promise, ...options.refund };
    const desk = openDesk({ store: open(), approver: standingPolicy, ...options, refund });
    const runId = await desk.start();
    await desk.dispatched;
    return { ...desk, runId, answer, finish: () => desk.harness.wait(runId) };
  }

  async function timedOut(options?: DeskOptions) {
    const desk = await inFlight(options);
    await desk.clock.advance({ seconds: 2 });
    expect(await desk.finish()).toMatchObject(reconciling);
    return desk;
  }

  test("a write that times out after it took effect waits for reconciliation, and has no second effect", async () => {
    const { harness, runId, model, effects, finish } = await timedOut({
      script: [refundOf("A"), refundOf("A"), "Done."],
    });
    expect(model.calls).toHaveLength(1);

    expect(await harness.reconcile(runId, { callId: "c1", happened: true, output: "re_17" })).toBe("recorded");
    const result = await finish();
    expect(result).toMatchObject({ unknownWrites: [], receipts: [{ output: "re_17", reconciled: true }] });
    expect(denialCodes(result)).toEqual(["duplicate_call"]);
    expect(effects).toEqual([order("A")]);
  });

  test("a write that throws waits for reconciliation, and holds back the writes after it", async () => {
    const { run, effects, keys } = openDesk({
      store: open(),
      script: [refundOf("A", "B")],
      approver: standingPolicy,
      refund: { run: reset },
    });
    expect(await run()).toMatchObject({ ...reconciling, unknownWrites: [{ idempotencyKey: keys[0] }] });
    expect(effects).toEqual([order("A")]);
  });

  test("an idempotent write that throws is repeated with the same key, on the one approval", async () => {
    const { run, keys, asked } = openDesk({
      store: open(),
      approver: standingPolicy,
      refund: { idempotent: true, run: (): unknown => (keys.length === 1 ? reset() : "ok") },
    });
    expect(await run()).toMatchObject({ status: "accepted", receipts: [{ output: "ok", reconciled: false }] });
    expect(keys).toEqual([keys[0], keys[0]]);
    expect(asked).toHaveLength(1);
  });

  test("an idempotent write that times out is repeated with the same key", async () => {
    const answers = [never(), "ok"];
    const { clock, finish, keys } = await inFlight({ refund: { idempotent: true, run: () => answers.shift() } });
    await clock.advance({ seconds: 2 });
    expect(await finish()).toMatchObject({ status: "accepted", receipts: [{ output: "ok" }] });
    expect(keys).toEqual([keys[0], keys[0]]);
  });

  test("a repeat's ToolFailure does not speak for the dispatch before it", async () => {
    const { run, keys } = openDesk({
      store: open(),
      approver: standingPolicy,
      refund: {
        idempotent: true,
        run: (): unknown => (keys.length === 1 ? reset() : Promise.reject(new ToolFailure("Busy."))),
      },
    });
    const result = await run();
    expect(result).toMatchObject(reconciling);
    expect(result.unknownWrites[0]?.error).toBe("An earlier attempt may have taken effect. Its repeat had none: Busy.");
    expect(keys).toHaveLength(3);
  });

  test("nobody can say that a write didn't happen before its deadline", async () => {
    const { run, harness, clock, model } = openDesk({
      store: open(),
      approver: standingPolicy,
      refund: { run: reset },
    });
    const { runId } = await run();
    const deny = () => harness.reconcile(runId, { callId: "c1", happened: false });
    await clock.advance(59_999);
    expect(await deny()).toBe("too_early");
    await clock.advance(1);
    expect(await deny()).toBe("recorded");
    expect(await harness.wait(runId)).toMatchObject({ status: "accepted", receipts: [], unknownWrites: [] });
    expect(model.calls[1]!.text).toContain("had no effect");
    expect(await deny()).toBe("not_waiting");
  });

  test("only an admin reconciles, and only the call that is in doubt", async () => {
    const { harness, runId } = await timedOut();
    const asUser = harness.as({ actor: "sam" }).reconcile(runId, { callId: "c1", happened: true });
    await expect(asUser).rejects.toMatchObject({ code: "forbidden" });
    expect(await harness.reconcile(runId, { callId: "c2", happened: true })).toBe("not_waiting");
    expect(await harness.get(runId)).toMatchObject(reconciling);
  });

  test("a reconciliation that nobody answers fails the run, with the write still listed and no fallback", async () => {
    const fallback = { label: "canned", lost: ["answer"], notice: "No answer.", run: () => "Nothing was done." };
    const { harness, runId, clock, finish } = await timedOut({ workflow: { fallback } });
    await clock.advance({ days: 7 });
    expect(await harness.reconcile(runId, { callId: "c1", happened: true })).toBe("expired");
    expect(await finish()).toMatchObject({
      status: "failed",
      reason: { code: "reconciliation_expired" },
      unknownWrites: [{ args: order("A") }],
    });
  });

  test("a late receipt settles the reconciliation", async () => {
    const { harness, runId, answer } = await timedOut();
    answer.resolve("re_17");
    await eventually(() => harness.get(runId)).toMatchObject({
      status: "accepted",
      unknownWrites: [],
      receipts: [{ output: "re_17", reconciled: false }],
    });
  });

  test("a late ToolFailure settles it too, with no receipt", async () => {
    const { harness, runId, answer } = await timedOut();
    answer.reject(new ToolFailure("Declined."));
    await eventually(() => harness.get(runId)).toMatchObject({ status: "accepted", unknownWrites: [], receipts: [] });
  });

  test("a late receipt overrules an operator, and the repeat that was waiting can't be approved into running", async () => {
    const { harness, runId, answer, finish, effects, decide, asked } = await timedOut({
      script: [refundOf("A"), refundOf("A"), "Done."],
      approver: ({ id }) => (id.endsWith(".1") ? "approve" : "pending"),
    });
    await harness.reconcile(runId, { callId: "c1", happened: false });
    expect(await finish()).toMatchObject({ status: "waiting", on: "approval" });
    answer.resolve("re_17");
    await eventually(() => harness.get(runId)).toMatchObject({ receipts: [{ output: "re_17" }] });
    await decide(asked[1]!);
    expect(denialCodes(await finish())).toEqual(["duplicate_call"]);
    expect(effects).toHaveLength(1);
  });

  test("a receipt that arrives after the run has ended is kept in its history", async () => {
    const { harness, runId, answer } = await timedOut();
    await harness.cancel(runId);
    answer.resolve("re_17");
    await eventually(async () => (await harness.history(runId)).at(-1)).toMatchObject({
      kind: "ignored",
      trigger: "receipt.arrived",
      call: { status: "succeeded", output: "re_17" },
    });
    expect(await harness.get(runId)).toMatchObject({ status: "cancelled", unknownWrites: [{ callId: "c1" }] });
  });

  test("cancelling with a write in flight ends as cancelled, with the write's receipt", async () => {
    const { deploy, runId, answer, finish, effects } = await inFlight({ script: [refundOf("A", "B")] });
    expect((await deploy().harness.cancel(runId)).status).toBe("running");
    answer.resolve("re_17");
    const result = await finish();
    expect(result).toMatchObject({ status: "cancelled", receipts: [{ output: "re_17" }], unknownWrites: [] });
    expect(denialCodes(result)).toEqual(["call_abandoned"]);
    expect(effects).toEqual([order("A")]);
  });

  test("a cancelled run does not repeat an idempotent write, and lists it as unknown", async () => {
    const { harness, runId, answer, finish, effects } = await inFlight({ refund: { idempotent: true } });
    await harness.cancel(runId);
    answer.reject(new Error("Connection reset"));
    expect(await finish()).toMatchObject({ status: "cancelled", unknownWrites: [{ callId: "c1" }] });
    expect(effects).toHaveLength(1);
  });

  test("a lifetime that ends with a write in flight waits for its receipt", async () => {
    const { deploy, clock, answer, finish } = await inFlight({ workflow: { budget: { lifetimeMs: 500 } } });
    await clock.advance(600);
    await deploy().harness.work({ once: true });
    answer.resolve("re_17");
    expect(await finish()).toMatchObject({
      status: "failed",
      reason: { code: "lifetime_exceeded" },
      receipts: [{ output: "re_17" }],
    });
  });

  test("a tool that outlasts the lease runs once, though a second worker is up", async () => {
    const desk = await inFlight({ leaseMs: 3_000, refund: { idempotent: true, timeoutMs: 60_000 } });
    const second = desk.deploy().harness;
    const leaseLeftMs = async () => (await desk.store.load(desk.runId))!.lease!.untilMs - desk.clock.now();
    for (let seconds = 0; seconds < 10; seconds++) {
      await desk.clock.advance({ seconds: 1 });
      await eventually(leaseLeftMs).toBeGreaterThan(1_000);
      await second.work({ once: true });
    }
    desk.answer.resolve("re_17");
    expect((await desk.finish()).status).toBe("accepted");
    expect(desk.effects).toHaveLength(1);
  });

  test("a worker that stalls after committing a write, and loses the run, does not run it", async () => {
    const store = open();
    const [stalled, resumed] = [deferred(), deferred()];
    const stalling: typeof store = {
      ...store,
      async swapLease(...swap) {
        stalled.resolve();
        await resumed.promise;
        return store.swapLease(...swap);
      },
    };
    const { start, deploy, clock, effects } = openDesk({ store: stalling, approver: standingPolicy });
    const runId = await start();
    await stalled.promise;
    await clock.advance({ seconds: 16 });
    const { harness } = deploy({ store });
    expect(await harness.wait(runId)).toMatchObject(reconciling);

    resumed.resolve();
    await eventually(() => harness.get(runId)).toMatchObject({ status: "accepted", receipts: [], unknownWrites: [] });
    expect(effects).toEqual([]);
  });
});
