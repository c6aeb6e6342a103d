import { createHarness, memoryStore, type Store, tool, workflow } from "pawl";
import { creditLedger } from "pawl/credits";
import { faultyStore, manualClock, reply, type Script, scriptedModel } from "pawl/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { changeOf, keyOf } from "../../integrations/testing/store-conformance/fixtures.ts";
import { until } from "../credits/setup.ts";
import { eachStore } from "../support/stores.ts";

const greet = workflow({ id: "greet", input: z.string(), prompt: (name) => `Greet ${name}` });

/** Two processes on one store. The first has the faults. Both clocks stand still, the second's past the first's lease. */
function twoProcesses(store: Store, script: Script = ["Hello", "Hello again"], flow = greet) {
  const model = scriptedModel(script);
  const faults = faultyStore(store);
  const options = { workflows: [flow], model, approver: () => "approve" as const };
  const clock = manualClock(0);
  const first = createHarness({ ...options, store: faults, clock, onError: () => {} });
  const second = createHarness({ ...options, store, clock: manualClock(16_000) });
  const run = (harness = first) => harness.run(flow, "Ada", { key: "ada" });
  return { model, faults, clock, first, second, run };
}

eachStore((open) => {
  test("a process killed before its first commit leaves no run and calls no model", async () => {
    const { faults, model, second, run } = twoProcesses(open());
    void run();
    await faults.killBeforeCommit();
    expect(await second.runs.list()).toEqual([]);
    expect(model.calls).toEqual([]);
  });

  test("a process killed after a commit never acts on it, and another carries the run on", async () => {
    const { faults, model, second, run } = twoProcesses(open());
    void run();
    await faults.killAfterCommit();
    expect(await second.runs.list()).toMatchObject([{ status: "running" }]);
    expect(model.calls).toEqual([]);
    expect(await run(second)).toMatchObject({ status: "accepted", value: "Hello", usage: { modelCalls: 2 } });
  });

  test("a process killed before its second commit loses the reply that it had", async () => {
    const { faults, second, run } = twoProcesses(open());
    void run();
    await faults.killBeforeCommit(2);
    expect(await run(second)).toMatchObject({ status: "accepted", value: "Hello again" });
  });

  test("a process killed inside a write leaves that write to an operator", async () => {
    let shipments = 0;
    const ship = tool({
      input: z.object({}),
      risk: "write",
      run: () => {
        shipments += 1;
        faults.kill();
      },
    });
    const flow = workflow({ id: "order", input: z.string(), prompt: (text) => text, tools: { ship } });
    const { faults, second, run } = twoProcesses(open(), [reply.call("ship")], flow);
    void run();
    await faults.killed;
    expect(await run(second)).toMatchObject({ status: "waiting", on: "reconciliation" });
    expect(shipments).toBe(1);
  });

  test("a commit that keeps failing throws, and nothing acts on it", async () => {
    const { faults, model, second, run } = twoProcesses(open());
    faults.failCommit();
    await expect(run()).rejects.toMatchObject({ code: "store_unavailable" });
    expect([model.calls, await second.runs.list()]).toEqual([[], []]);
    expect(await run()).toMatchObject({ status: "accepted" });
  });

  test("a commit whose replies keep getting lost throws, and is stored", async () => {
    const { faults, clock, model, second, run } = twoProcesses(open());
    faults.loseReply(2);
    let error: unknown;
    run().catch((thrown) => (error = thrown));
    await until(async () => (await clock.advance({ seconds: 5 }), error));
    expect(error).toMatchObject({ code: "store_unavailable" });
    expect(await run(second)).toMatchObject({ status: "accepted", value: "Hello" });
    expect(model.calls).toHaveLength(1);
  });

  test.each(["failCommit", "loseReply"] as const)("%s with times: 1 is ridden out, and counts once", async (fault) => {
    const store = open();
    let sent = 0;
    const { faults, run } = twoProcesses(store);
    const { commit } = faults;
    faults.commit = (given) => (sent++, commit(given));
    faults[fault](1, { times: 1 });
    expect(await run()).toMatchObject({ status: "accepted", usage: { modelCalls: 1 } });
    expect([sent, faults.commits]).toEqual([3, 2]);
  });

  test("closing the wrapper leaves the store open", async () => {
    const { first, second, run } = twoProcesses(open());
    const { runId } = await run();
    await first.close();
    expect(await second.get(runId)).toMatchObject({ status: "accepted" });
  });
});

test("commits are counted from the moment that a fault is planned", async () => {
  const { faults, first, run } = twoProcesses(memoryStore());
  await run();
  faults.failCommit();
  await expect(first.run(greet, "Grace")).rejects.toMatchObject({ code: "store_unavailable" });
});

test("a dead process hears no answer, even to a call already sent, and can't reach the ledger", async () => {
  const store = memoryStore();
  const faults = faultyStore(store);
  const price = () => 1;
  const heard: unknown[] = [];
  const hear = (call: Promise<unknown>) => void call.finally(() => heard.push(call));
  await creditLedger(faults, { price }).grant("acme", 5, { id: "alive" });
  hear(faults.verify());
  faults.kill();
  hear(creditLedger(faults, { price }).grant("acme", 7, { id: "dead" }));
  await manualClock().advance(0);
  expect(heard).toEqual([]);
  expect(await creditLedger(store, { price }).balance("acme")).toEqual({ available: 5, held: 0 });
});

test("a change to a thread alone is a commit, with the same faults", async () => {
  const store = memoryStore();
  const faults = faultyStore(store);
  const threads = faults.threads!;
  const stored = async () => (await store.threads!.load(keyOf("a"), 0))?.version;
  faults.failCommit(1, { times: 1 });
  faults.loseReply(2);
  await expect(threads.commit(changeOf("a", 1))).rejects.toThrow(/made to fail/);
  expect([await stored(), await threads.commit(changeOf("a", 1))]).toEqual([undefined, "committed"]);
  await expect(threads.commit(changeOf("a", 2))).rejects.toThrow(/get lost/);
  void faults.killBeforeCommit();
  void threads.commit(changeOf("a", 3));
  await faults.killed;
  void threads.erase(keyOf("a"), "v2");
  expect([await stored(), faults.commits]).toEqual(["v2", 3]);
  expect(faultyStore({ ...store, threads: undefined }).threads).toBeUndefined();
});

test("a fault that could never strike is refused", () => {
  const faults = faultyStore(memoryStore());
  expect(() => faults.killAfterCommit(0)).toThrow(/The commit's number is 0/);
  expect(() => faults.failCommit(1, { times: 0 })).toThrow(/times is 0/);
});

test("a killed process is left with no timer, which would keep a test's own process from exiting", async () => {
  const { faults, clock, run } = twoProcesses(memoryStore());
  void run();
  await faults.killBeforeCommit(2);
  await clock.advance({ seconds: 5 });
  expect(clock.pending()).toBe(0);
});
