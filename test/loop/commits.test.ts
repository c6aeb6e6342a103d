import { memoryStore, type Store } from "pawl";
import { manualClock, reply } from "pawl/testing";
import { expect, test } from "vitest";
import { eachStore } from "../support/stores.ts";
import { counting, counts, eventually, isEven, latch, never, rig } from "./rig.ts";

const even = counting({ checks: (check) => [check.constraint("odd", isEven)], budget: { repairs: 10 } });

function failingFrom(version: number, inner: Store) {
  const outage = { isOn: true };
  const commit: Store["commit"] = (write) =>
    outage.isOn && write.expectedVersion + 1 >= version ? Promise.reject(new Error("Disk full.")) : inner.commit(write);
  return { outage, store: { ...inner, commit } };
}

eachStore((open) => {
  test("a run with one repair takes three commits", async () => {
    const { run, commits } = rig(even, counts(1, 2), { store: open() });
    expect(await run()).toMatchObject({ status: "accepted", value: { n: 2 } });
    expect(commits).toHaveLength(3);
  });

  test("an attempt is stored, and counted, before the model hears of it", async () => {
    const seen: unknown[] = [];
    const { run, harness } = rig(
      even,
      async () => {
        const [listed] = await harness.runs.list();
        seen.push((await harness.history(listed!.runId)).at(-1));
        return reply.json({ n: seen.length });
      },
      { store: open() },
    );
    await run();
    expect(seen).toMatchObject([1, 2].map((modelCalls) => ({ to: "invoking", budget: { after: { modelCalls } } })));
  });

  test("a paid reply is committed before a slow check, and is not paid for again", async () => {
    const store = open();
    const slow = latch();
    const first = rig(counting({ checks: (check) => [check.constraint("odd", slow.wait)] }), counts(2), { store });
    const runId = await first.start();
    await eventually(async () => expect((await first.harness.history(runId)).at(-1)?.to).toBe("validating"));

    const second = rig(even, [], { store });
    await second.clock.advance({ seconds: 15 });
    expect(await second.harness.wait(runId)).toMatchObject({ status: "accepted", usage: { modelCalls: 1 } });
    expect(second.model.calls).toEqual([]);
  });

  test("when the reply to a commit that won is lost, the run goes on and nothing happens twice", async () => {
    const inner = open();
    const answered = new Set<string>();
    const commit: Store["commit"] = async (write) => {
      const answer = await inner.commit(write);
      if (answered.has(write.id)) return answer;
      answered.add(write.id);
      throw new Error("Connection reset.");
    };
    const told: string[] = [];
    const { run, model, harness } = rig(even, counts(1, 2), {
      store: { ...inner, commit },
      onEvent: ({ id }) => told.push(id),
    });
    const { runId, status } = await run();
    expect([status, answered.size, model.calls.length]).toEqual(["accepted", 3, 2]);
    const ids = (await harness.history(runId)).map(({ id }) => id);
    expect([...new Set(ids)]).toEqual(ids);
    expect(told).toEqual(ids);
  });

  test("a worker that comes back after a takeover changes nothing", async () => {
    const store = open();
    const late = latch<string>();
    const first = rig(even, late.wait, { store });
    const running = first.run();
    await late.entered;
    const second = rig(even, counts(4), { store, clock: manualClock(first.clock.now() + 15_000) });
    expect(await second.harness.work({ once: true })).toEqual({ woken: 1, skipped: 0 });

    late.release('{"n":2}');
    const result = await running;
    expect(result).toMatchObject({ status: "accepted", value: { n: 4 }, usage: { modelCalls: 2, estimated: true } });
    expect((await first.harness.history(result.runId)).at(-1)).toMatchObject({
      kind: "ignored",
      trigger: "model.replied",
    });
  });
});

test.each([1, 2, 6])("a run of %i model calls takes one commit more", async (calls) => {
  const odd = Array.from({ length: calls - 1 }, (_, at) => 2 * at + 1);
  const { run, commits } = rig(even, counts(...odd, 2));
  expect((await run()).usage.modelCalls).toBe(calls);
  expect(commits).toHaveLength(calls + 1);
});

test("a router's and a judge's calls take one commit each, too", async () => {
  const flow = counting({
    routes: { a: {}, b: {} },
    router: true,
    checks: (check) => [check.judge("fair", { criteria: "Fair." })],
  });
  const { run, commits } = rig(flow, [
    reply.json({ route: "b" }),
    ...counts(2),
    reply.json({ pass: true, reason: "" }),
  ]);
  expect(await run()).toMatchObject({ status: "accepted", usage: { modelCalls: 3 } });
  expect(commits).toHaveLength(4);
});

test("nothing is sent if the first commit fails", async () => {
  const told: unknown[] = [];
  const { store } = failingFrom(1, memoryStore());
  const { run, start, model, harness } = rig(even, counts(2), { store, onEvent: (event) => told.push(event) });
  await expect(run()).rejects.toMatchObject({
    code: "store_unavailable",
    message: expect.stringContaining("Disk full."),
  });
  await expect(start()).rejects.toMatchObject({ code: "store_unavailable" });
  expect([model.calls, told, await harness.runs.list()]).toEqual([[], [], []]);
});

test("no repair is sent, and no outcome given, until it is stored", async () => {
  for (const script of [counts(1, 2), counts(2)]) {
    const { store, outage } = failingFrom(2, memoryStore());
    const { run, model, harness, skipAhead } = rig(even, script, { store });
    await expect(skipAhead(run())).rejects.toMatchObject({ code: "store_unavailable" });
    expect(model.calls).toHaveLength(1);

    outage.isOn = false;
    const [stored] = await harness.runs.list({ status: "running" });
    expect(await skipAhead(harness.wait(stored!.runId))).toMatchObject({
      status: "accepted",
      usage: { modelCalls: script.length },
    });
  }
});

test("no approver is told of a request that could not be stored", async () => {
  const asked: unknown[] = [];
  const { run, skipAhead } = rig(counting({ checks: (check) => [check.review()] }), counts(2), {
    store: failingFrom(2, memoryStore()).store,
    approver: (request) => (asked.push(request), "approve"),
  });
  await expect(skipAhead(run())).rejects.toMatchObject({ code: "store_unavailable" });
  expect(asked).toEqual([]);
});

test("a renewed lease keeps a worker away from a long model call, and takes no commit", async () => {
  const first = rig(even, never);
  const second = rig(even, counts(2), { store: first.store, clock: first.clock });
  await first.start();
  const worker = second.harness.work();
  await first.clock.advance({ seconds: 100 });
  await worker.stop();
  expect([first.commits.length, second.commits.length, second.model.calls.length]).toEqual([1, 0, 0]);
});
