import { createHarness, memoryStore, workflow } from "pawl";
import { manualClock, reply, scriptedModel } from "pawl/testing";
import { runLogic } from "pawl/xstate";
import { expect, onTestFinished, test, vi } from "vitest";
import { createActor, setup, toPromise, waitFor } from "xstate";
import { z } from "zod";

const letter = workflow({
  id: "letter",
  input: z.string(),
  prompt: (text) => text,
  checks: (check) => [check.review()],
});
const plain = workflow({ id: "plain", input: z.string(), prompt: (text) => text });

function world(script) {
  const [store, clock, model] = [memoryStore(), manualClock(), scriptedModel(script)];
  const open = (options = {}) =>
    createHarness({ workflows: [letter, plain], store, clock, model, approver: () => "pending", ...options });
  return { store, clock, model, open };
}

function parentOn(harness, outcomes) {
  return setup({ actors: { letter: runLogic(harness, letter) } }).createMachine({
    initial: "drafting",
    states: {
      drafting: {
        invoke: {
          id: "run",
          src: "letter",
          input: { input: "Write to the supplier" },
          onDone: { target: "sent", actions: ({ event }) => outcomes.push(event.output) },
        },
      },
      sent: { type: "final" },
    },
  });
}

const persisted = (actor) => JSON.parse(JSON.stringify(actor.getPersistedSnapshot()));

async function approve(harness) {
  const [request] = await harness.approvals.list();
  const reviewer = { id: "reviewer-1", roles: ["approver"] };
  expect(await harness.approvals.decide(request.id, { digest: request.digest, reviewer, decision: "approve" })).toBe(
    "recorded",
  );
}

test("an actor shows each committed state in order, and outputs the result", async () => {
  const harness = world(["Hello"]).open();
  const actor = createActor(runLogic(harness, plain), { input: { input: "Greet" } });
  const states = new Set();
  actor.subscribe(({ context }) => context.state && states.add(context.state));
  const result = await toPromise(actor.start());
  expect(result).toMatchObject({ status: "accepted", value: "Hello" });
  expect([...states]).toEqual((await harness.history(result.runId)).map(({ to }) => to));
});

test("an actor never shows a step whose commit has not happened", async () => {
  const { open, store, clock, model } = world(["Hello"]);
  const stalled = {
    ...store,
    commit: (commit) => (commit.expectedVersion === 0 ? store.commit(commit) : new Promise(() => {})),
  };
  const actor = createActor(runLogic(open({ store: stalled }), plain), { input: { input: "Greet" } }).start();
  await clock.advance(2_000);
  expect(model.calls).toHaveLength(1);
  expect(actor.getSnapshot().context).toMatchObject({ state: "invoking", result: undefined });
  actor.stop();
});

test("a parent restored in the middle of an approval gets the outcome once, with no second model call", async () => {
  const { open, model } = world(["Dear supplier"]);
  const outcomes = [];
  const first = open();
  const before = createActor(parentOn(first, outcomes)).start();
  await waitFor(before.getSnapshot().children.run, ({ context }) => context.result?.status === "waiting");
  const snapshot = persisted(before);
  before.stop();
  await first.close();

  const second = open();
  const after = createActor(parentOn(second, outcomes), { snapshot }).start();
  await approve(second);
  await toPromise(after);
  expect(outcomes).toMatchObject([{ status: "accepted", value: "Dear supplier" }]);
  expect(model.calls).toHaveLength(1);
});

test("a parent persisted before its run was stored attaches to that run, and starts no other", async () => {
  const { open, model, clock } = world(["Dear supplier"]);
  const harness = open();
  const outcomes = [];
  const before = createActor(parentOn(harness, outcomes)).start();
  const snapshot = persisted(before);
  before.stop();
  await clock.advance(0);

  const after = createActor(parentOn(harness, outcomes), { snapshot }).start();
  await approve(harness);
  await toPromise(after);
  expect(await harness.runs.list()).toHaveLength(1);
  expect([outcomes.length, model.calls.length]).toEqual([1, 1]);
});

test("an actor takes over a run whose worker is gone", async () => {
  const { open, store, clock } = world([reply.hang(), "Hello"]);
  const silent = { ...store, swapLease: () => new Promise(() => {}) };
  await open({ store: silent }).start(plain, "Greet", { key: "k" });
  const done = toPromise(createActor(runLogic(open(), plain), { input: { input: "Greet", key: "k" } }).start());
  await clock.advance({ seconds: 16 });
  expect(await done).toMatchObject({ status: "accepted", usage: { modelCalls: 2 } });
});

test("an actor takes over a run that went on, and lost its worker, while the actor heard that it waits", async () => {
  const { open, store, clock } = world(["Dear supplier", reply.hang(), "Dear Ada"]);
  const harness = open();
  let answer!: () => void;
  const answered = new Promise<void>((resolve) => (answer = resolve));
  const slow = { ...harness, wait: (runId, options) => harness.wait(runId, options).finally(() => answered) };
  const actor = createActor(runLogic(slow as typeof harness, letter), { input: { input: "Write" } }).start();
  await clock.advance(1_000);

  const elsewhere = open({ store: { ...store, swapLease: () => new Promise(() => {}) } });
  const [{ id, digest }] = await elsewhere.approvals.list();
  const reviewer = { id: "reviewer-1", roles: ["approver"] };
  await elsewhere.approvals.decide(id, { digest, reviewer, decision: "revise", note: "Use her name." });
  await clock.advance(1_000);
  expect(actor.getSnapshot().context.state).toBe("invoking");
  answer();

  await clock.advance({ seconds: 20 });
  expect(actor.getSnapshot().context.result).toMatchObject({ status: "waiting", usage: { modelCalls: 3 } });
  actor.stop();
});

test("an actor ends when its run's wait expires, with no worker, and leaves no timer", async () => {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "Date"] });
  onTestFinished(() => void vi.useRealTimers());
  const checks = (check) => [check.review()];
  const flow = workflow({ id: "brief", input: z.string(), prompt: String, checks, approval: { expiresInMs: 90_000 } });
  const harness = world(["Dear supplier"]).open({ workflows: [flow], clock: undefined });
  const actor = createActor(runLogic(harness, flow), { input: { input: "Write" } }).start();
  await vi.advanceTimersByTimeAsync(89_000);
  expect(actor.getSnapshot().context.result).toMatchObject({ status: "waiting" });

  await vi.advanceTimersByTimeAsync(2_000);
  expect(actor.getSnapshot().output).toMatchObject({ status: "cancelled", reason: { code: "approval_expired" } });
  expect(vi.getTimerCount()).toBe(0);
});

test("misuse is the actor's error", async () => {
  const harness = world(["Hello"]).open();
  await harness.run(plain, "Greet", { key: "k" });
  const actor = createActor(runLogic(harness, plain), { input: { input: "Other", key: "k" } });
  await expect(toPromise(actor.start())).rejects.toMatchObject({ code: "key_conflict" });
});
