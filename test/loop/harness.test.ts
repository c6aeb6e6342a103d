import { memoryStore } from "pawl";
import { reply } from "pawl/testing";
import { describe, expect, test } from "vitest";
import { eachStore } from "../support/stores.ts";
import { counting, counts, eventually, latch, never, rig, ruling } from "./rig.ts";

const plain = counting();
const reviewed = counting({ checks: (check) => [check.review()] });
const two = () => reply.json({ n: 2 });

eachStore((open) => {
  test("a key gives the same run, and refuses another input", async () => {
    const { run, model } = rig(plain, two, { store: open() });
    const first = await run("sheep", { key: "k" });
    expect(await run("sheep", { key: "k" })).toEqual(first);
    await expect(run("goats", { key: "k" })).rejects.toMatchObject({ code: "key_conflict" });
    expect(model.calls).toHaveLength(1);
  });

  test("many starts with one key, from two harnesses, make one run and one call", async () => {
    const store = open();
    const rigs = [rig(plain, two, { store }), rig(plain, two, { store })];
    const started = await Promise.all(
      Array.from({ length: 10 }, (_, at) => rigs[at % 2]!.harness.start(plain, "sheep", { key: "k" })),
    );
    expect(new Set(started.map(({ runId }) => runId)).size).toBe(1);
    await eventually(async () => expect(await rigs[0]!.harness.runs.list()).toMatchObject([{ status: "accepted" }]));
    expect(rigs.flatMap(({ model }) => model.calls)).toHaveLength(1);
  });

  test("of two starts at once with one key and two inputs, one is refused", async () => {
    const { harness } = rig(plain, two, { store: open() });
    const outcomes = await Promise.allSettled(
      ["sheep", "goats"].map((input) => harness.start(plain, input, { key: "k" })),
    );
    expect(outcomes.filter(({ status }) => status === "rejected")).toMatchObject([
      { reason: { code: "key_conflict" } },
    ]);
  });

  test("a reply that comes after a cancellation changes nothing, and is in the history", async () => {
    const late = latch<string>();
    const driver = rig(plain, late.wait, { store: open() });
    const runId = await driver.start();
    const { harness } = rig(plain, [], { store: driver.store });
    await harness.cancel(runId);
    late.release('{"n":2}');
    await eventually(async () =>
      expect((await harness.history(runId)).at(-1)).toMatchObject({
        kind: "ignored",
        trigger: "model.replied",
        reason: "run_ended",
      }),
    );
    expect(await harness.get(runId)).toMatchObject({ status: "cancelled", usage: { modelCalls: 1 } });
  });

  test("an approval that comes after a cancellation changes nothing, and is in the history", async () => {
    const { run, harness, request } = rig(reviewed, two, { store: open() });
    const { runId } = await run();
    const asked = await request();
    await harness.cancel(runId, { note: "Not needed." });
    expect(await harness.approvals.decide(asked.id, ruling(asked))).toBe("stale");
    expect(await harness.get(runId)).toMatchObject({
      status: "cancelled",
      reason: { message: expect.stringContaining("Not needed.") },
    });
    expect((await harness.history(runId)).at(-1)).toMatchObject({ kind: "ignored", trigger: "approval.decided" });
  });

  test("runs are listed newest first, by filter and by page", async () => {
    const { run, harness, clock } = rig(plain, two, { store: open() });
    const ids: string[] = [];
    for (const [input, tenant] of [
      ["a", "acme"],
      [1, "acme"],
      ["c", "rival"],
    ]) {
      ids.unshift((await run(input as string, { tenant: tenant as string })).runId);
      await clock.advance(1);
    }
    const listed = async (query: object) => (await harness.runs.list(query)).map(({ runId }) => runId);
    expect(await listed({})).toEqual(ids);
    expect(await listed({ tenant: "acme", status: "accepted" })).toEqual([ids[2]]);
    expect(await listed({ after: (await harness.runs.list({ limit: 1 }))[0]?.cursor })).toEqual(ids.slice(1));
    await expect(listed({ status: "done" })).rejects.toMatchObject({ code: "invalid_argument" });
  });
});

test("a key belongs to one tenant and one actor", async () => {
  const { run } = rig(plain, two);
  const callers = [{}, { tenant: "a" }, { actor: "a" }, { tenant: "a", actor: "a" }];
  const results = await Promise.all(callers.map((caller) => run("sheep", { key: "k", ...caller })));
  expect(new Set(results.map(({ runId }) => runId)).size).toBe(4);
});

describe("cancelling", () => {
  test("aborts the model call, and the caller gets the outcome", async () => {
    const { run, harness, model, clock } = rig(plain, [reply.hang()]);
    const running = run();
    await clock.advance(0);
    await harness.cancel((await harness.runs.list())[0]!.runId);
    expect((await running).status).toBe("cancelled");
    expect(model.calls[0]?.signal?.aborted).toBe(true);
  });

  test("in a backoff gives the caller the outcome without sitting it out", async () => {
    const { run, harness, clock, skipAhead } = rig(plain, [reply.httpError(429, { headers: { "Retry-After": "50" } })]);
    const running = run();
    await clock.advance(0);
    const cancelledAtMs = clock.now();
    await harness.cancel((await harness.runs.list())[0]!.runId);
    expect((await skipAhead(running)).status).toBe("cancelled");
    expect(clock.now() - cancelledAtMs).toBeLessThanOrEqual(1_000);
  });

  test("leaves a finished run as it ended", async () => {
    const { run, harness } = rig(plain, two);
    const result = await run();
    expect(await harness.cancel(result.runId)).toEqual(result);
  });
});

describe("supersession", () => {
  test("cancels the old run and withdraws its request", async () => {
    const { run, harness } = rig(reviewed, two);
    const old = await run();
    const next = await run("goats", { supersedes: old.runId });
    expect(await harness.get(old.runId)).toMatchObject({ status: "cancelled", reason: { code: "superseded" } });
    expect(await harness.approvals.list()).toMatchObject([{ runId: next.runId }]);
  });

  test("by a request that is rejected, or from another tenant, leaves the old run alone", async () => {
    const { run, harness } = rig(reviewed, two);
    const { runId: supersedes } = await run("sheep", { tenant: "acme" });
    expect((await run(7 as never, { tenant: "acme", supersedes })).status).toBe("rejected");
    await expect(run("goats", { tenant: "rival", supersedes })).rejects.toMatchObject({ code: "run_not_found" });
    expect((await harness.get(supersedes)).status).toBe("waiting");
    expect(await harness.runs.list({ tenant: "rival" })).toEqual([]);
  });
});

describe("a signal", () => {
  test("stops the caller's waiting, and not the run", async () => {
    const slow = latch<string>();
    const { run, model } = rig(plain, slow.wait);
    const caller = new AbortController();
    const running = run("sheep", { key: "k", signal: caller.signal });
    await slow.entered;
    caller.abort();
    await expect(running).rejects.toMatchObject({ name: "AbortError" });
    slow.release('{"n":2}');
    expect((await run("sheep", { key: "k" })).status).toBe("accepted");
    expect(model.calls).toHaveLength(1);
  });

  test("that is already aborted starts nothing", async () => {
    const { run, commits } = rig(plain, two);
    await expect(run("sheep", { signal: AbortSignal.abort() })).rejects.toMatchObject({ name: "AbortError" });
    expect(commits).toEqual([]);
  });
});

describe("a caller's view", () => {
  test.each([
    [{ tenant: "rival", actor: "ada", roles: ["admin"] }],
    [{ tenant: "acme", actor: "bo" }],
    [{ actor: "ada" }],
  ])("hides the run from %j", async (caller) => {
    const { harness } = rig(reviewed, two);
    const { runId } = await harness.as({ tenant: "acme", actor: "ada" }).run(reviewed, "sheep");
    const view = harness.as(caller);
    const calls = [
      view.get(runId),
      view.wait(runId),
      view.history(runId),
      view.cancel(runId),
      view.answer(runId, "Yes"),
      view.start(reviewed, "x", { supersedes: runId }),
    ];
    expect(await Promise.allSettled(calls)).toMatchObject(calls.map(() => ({ reason: { code: "run_not_found" } })));
    expect([
      await view.runs.list({ tenant: "acme", actor: "ada" }),
      await view.approvals.list({ tenant: "acme" }),
    ]).toEqual([[], []]);
    expect((await harness.as({ tenant: "acme" }).get(runId)).status).toBe("waiting");
  });

  test("can't start a run, or decide, as someone else", async () => {
    const { harness, request } = rig(reviewed, two);
    const ada = harness.as({ tenant: "acme", actor: "ada" });
    await ada.run(reviewed, "sheep", { tenant: "rival", actor: "bo" });
    expect(await harness.runs.list()).toMatchObject([{ tenant: "acme", actor: "ada" }]);
    const open = await request();
    expect(await ada.approvals.decide(open.id, ruling(open))).toBe("forbidden");
    const rae = harness.as({ tenant: "acme", actor: "rae", roles: ["approver"] });
    expect(await rae.approvals.decide(open.id, { digest: open.digest, decision: "approve" })).toBe("recorded");
  });

  test("is refused for a missing login", () => {
    expect(() => rig(plain).harness.as({ tenant: "acme", actor: undefined })).toThrow(/no actor/);
  });
});

describe("a worker", () => {
  test("takes over orphaned runs, no more at once than it is told", async () => {
    const dead = rig(plain, never);
    for (let count = 0; count < 5; count++) await dead.start();
    const slow = latch<string>();
    const { harness, clock, model } = rig(plain, slow.wait, { store: dead.store });
    const worker = harness.work({ concurrency: 2 });
    await clock.advance({ seconds: 20 });
    expect(model.calls).toHaveLength(2);
    slow.release('{"n":2}');
    await clock.advance({ seconds: 2 });
    await worker.stop();
    expect(await harness.runs.list({ status: "accepted" })).toHaveLength(5);
    expect(clock.pending()).toBe(0);
  });

  test("fires a deadline that nobody is waiting on", async () => {
    const { run, harness, clock } = rig(
      counting({ requires: { vague: () => "Which?" }, clarification: { expiresInMs: 3_000 } }),
    );
    const { runId } = await run();
    harness.work();
    await clock.advance(3_000);
    expect((await harness.get(runId)).status).toBe("cancelled");
  });
});

describe("closing", () => {
  test("waits for a run in flight, then closes the store, leaves no timer and refuses calls", async () => {
    const slow = latch<string>();
    const order: string[] = [];
    const store = { ...memoryStore(), close: async () => void order.push("closed") };
    const { start, run, harness, clock } = rig(plain, slow.wait, {
      store,
      onEvent: ({ outcome }) => outcome && order.push(outcome),
    });
    harness.work();
    await start();
    const closing = harness.close();
    await expect(run()).rejects.toMatchObject({ code: "harness_closed" });
    slow.release('{"n":2}');
    await Promise.all([closing, harness.close()]);
    expect([order, clock.pending()]).toEqual([["accepted", "closed"], 0]);
  });

  test("does not sit out a backoff, and leaves it to another harness", async () => {
    const store = { ...memoryStore(), close: async () => {} };
    const first = rig(plain, [reply.httpError(503)], { store });
    const runId = await first.start();
    await first.harness.close();
    const { harness, skipAhead } = rig(plain, counts(2), { store });
    expect((await skipAhead(harness.wait(runId))).status).toBe("accepted");
  });
});

test("misuse throws an error with a code", async () => {
  const { harness, run } = rig(plain);
  await expect(harness.run("counts", "sheep")).rejects.toMatchObject({
    code: "unknown_workflow",
    message: expect.stringContaining("now: count"),
  });
  await expect(harness.get("run_absent")).rejects.toMatchObject({ code: "run_not_found" });
  await expect(run("sheep", { idempotencyKey: "k" } as never)).rejects.toMatchObject({
    code: "invalid_argument",
    message: expect.stringContaining("idempotencyKey"),
  });
});
