import { asTool, createHarness, memoryStore, workflow } from "pawl";
import { manualClock, reply, scriptedModel } from "pawl/testing";
import { runLogic } from "pawl/xstate";
import { expect, onTestFinished, test, vi } from "vitest";
import { createActor, sendTo, setup, toPromise, waitFor } from "xstate";
import { z } from "zod";
import { longWork, tokens } from "../visualizer/long-work.ts";
import { MANAGER as reviewer } from "../visualizer/shop.ts";
// What `getPersistedSnapshot` gave, in each of its three states, before the actor had the chart's.
import earlier from "./earlier-snapshots.json" with { type: "json" };

const letter = workflow({
  id: "letter",
  input: z.string(),
  prompt: (text) => text,
  checks: (check) => [check.review()],
});
const [lead, curious] = longWork;
const JOB = { job: "A film" };
const APPROVER = { id: "u2", roles: ["approver"] };

function world(script: Parameters<typeof scriptedModel>[0] = ["Dear supplier", "Dear Ada"]) {
  const [store, clock, model] = [memoryStore(), manualClock(), scriptedModel(script)];
  const open = (options = {}) =>
    createHarness({ workflows: [letter, ...longWork], store, clock, model, approver: () => "pending", ...options });
  return { store, clock, model, open, harness: open() };
}

function start(harness, flow, options) {
  const actor = createActor(runLogic(harness, flow), options);
  const replies = [];
  actor.on("run.replied", (event) => replies.push(event));
  onTestFinished(() => void actor.stop());
  return {
    actor: actor.start(),
    replies,
    said: () => replies.map(({ to, answer, error }) => `${to} ${answer ?? error.code}`),
  };
}

const waitsOn = (actor, on) => waitFor(actor, ({ context }: any) => context.result?.on === on);
const persisted = (actor) => JSON.parse(JSON.stringify(actor.getPersistedSnapshot()));

async function approval(harness, by = APPROVER) {
  const [{ id: requestId, digest }] = await harness.approvals.list();
  return { type: "decide", requestId, digest, decision: "approve", reviewer: by } as const;
}

test("the snapshot's value is each committed state in turn, and an ending comes with its output", async () => {
  const { harness } = world();
  const { actor } = start(harness, letter, { input: { input: "Write" } });
  const values = [actor.getSnapshot().value];
  const outputs = [];
  actor.subscribe((snapshot) => {
    if (snapshot.value !== values.at(-1)) values.push(snapshot.value);
    if (snapshot.matches("accepted")) outputs.push(snapshot.output?.status);
  });
  await waitFor(actor, (snapshot) => snapshot.matches("awaitingApproval"));
  expect(actor.getSnapshot().matches("invoking")).toBe(false);
  actor.send(await approval(harness));
  const { runId } = await toPromise(actor);
  const states = (await harness.history(runId)).flatMap(({ from, to }) => (from === to ? [] : to));
  expect(values).toEqual(["attaching", "received", ...states]);
  expect(outputs).toEqual(["accepted"]);
});

test("a refusal or an error is a reply, in the order of sending, and the actor goes on", async () => {
  const { harness } = world();
  const { actor, replies, said } = start(harness, letter, { input: { input: "Write" } });
  await waitsOn(actor, "approval");
  const approve = await approval(harness);
  actor.send({ ...approve, digest: "another", id: "first" });
  actor.send({ type: "steer", message: " " });
  actor.send({ type: "answer", answer: "Yes" });
  actor.send({ type: "complete", token: "none", output: 1 });
  actor.send({ type: "unheard of" } as never);
  actor.send(approve);
  actor.send({ type: "steer", message: "Shorter." });
  const { value } = (await toPromise(actor)) as any;
  expect(said()).toEqual([
    "decide stale",
    "steer invalid_argument",
    "answer not_waiting",
    "complete not_found",
    "decide recorded",
    "steer too_late",
  ]);
  expect([value, replies[0].id, actor.getSnapshot().context.lastReply]).toEqual(["Dear supplier", "first", replies[5]]);
});

test("a parent hears the reply to a cancellation that it sent before the run was stored, and then the result", async () => {
  const heard = [];
  const run = runLogic(world().harness, letter, { replyToParent: true });
  const parent = setup({ actors: { run } }).createMachine({
    invoke: {
      id: "run",
      src: "run",
      input: { input: "Write" },
      onDone: { target: ".over", actions: ({ event }) => heard.push(event.output.status) },
    },
    initial: "going",
    states: { going: { entry: sendTo("run", { type: "cancel", note: "No." }) }, over: { type: "final" } },
    on: { "run.replied": { actions: ({ event }) => heard.push(event) } },
  });
  await toPromise(createActor(parent).start());
  expect(heard).toEqual([{ type: "run.replied", to: "cancel", answer: "cancelled" }, "cancelled"]);
});

test("a steer withdraws the draft under review, and the model sees it", async () => {
  const { harness, model } = world();
  const { actor, said } = start(harness, letter, { input: { input: "Write" } });
  await waitsOn(actor, "approval");
  actor.send({ type: "steer", message: "Use her name." });
  await waitFor(actor, ({ context }) => context.result?.usage.modelCalls === 2);
  expect([said(), await harness.approvals.list()]).toMatchObject([["steer recorded"], [{ candidate: "Dear Ada" }]]);
  expect(model.calls[1].text).toContain("Use her name.");
});

test("a decision, a completion and an answer reach the run's children", async () => {
  const { harness } = world();
  const { actor, said } = start(harness, lead, { input: { input: JOB } });
  expect((await waitsOn(actor, "approval")).value).toBe("awaitingCompletion");
  actor.send(await approval(harness, reviewer));
  await waitsOn(actor, "completion");
  for (const url of [1, "film.mp4"]) actor.send({ type: "complete", token: tokens.at(-1), output: { url } });
  expect(await toPromise(actor)).toMatchObject({
    value: expect.stringContaining("film.mp4"),
    receipts: [{ tool: "pay" }],
  });
  expect(said()).toEqual(["decide recorded", "complete invalid", "complete recorded"]);

  const asking = start(harness, curious, { input: { input: JOB } });
  await waitsOn(asking.actor, "clarification");
  asking.actor.send({ type: "answer", answer: "That one", questionNumber: 1 });
  expect(await toPromise(asking.actor)).toMatchObject({ value: "Heard Asked." });
});

test("in a caller's view, a decision is that caller's", async () => {
  const { harness } = world();
  const { actor, said } = start(harness.as({ actor: "u1" }), letter, { input: { input: "Write" } });
  await waitsOn(actor, "approval");
  actor.send(await approval(harness));
  await waitFor(actor, ({ context }) => context.lastReply !== undefined);
  expect(said()).toEqual(["decide forbidden"]);
});

test("the actor takes over a child whose worker is gone", async () => {
  const child = workflow({ id: "child", input: z.object({}), prompt: () => "Work" });
  const parent = workflow({ id: "parent", input: z.string(), prompt: String, tools: { child: asTool(child) } });
  const { open, store, clock, model } = world([reply.call("child"), reply.hang(), "Worked", "Done"]);
  const silent = {
    ...store,
    swapLease: (...args) => (model.calls.length < 2 ? store.swapLease(...args) : new Promise(() => {})),
  };
  await open({ workflows: [parent], store: silent }).start(parent, "Go", { key: "k" });
  await clock.advance(1_000);
  expect(model.calls).toHaveLength(2);
  const { actor } = start(open({ workflows: [parent] }), parent, { input: { input: "Go", key: "k" } });
  await clock.advance(1_000);
  expect(actor.getSnapshot().value).toBe("awaitingCompletion");
  await clock.advance({ seconds: 20 });
  expect(actor.getSnapshot().output).toMatchObject({ value: "Done", usage: { modelCalls: 4 } });
});

test("the actor fires a child's deadline, with no worker", async () => {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => void vi.useRealTimers());
  const { harness, clock } = world();
  const { actor } = start(harness, lead, { input: { input: JOB } });
  await waitsOn(actor, "approval");
  actor.send(await approval(harness, reviewer));
  await waitsOn(actor, "completion");
  await clock.advance({ hours: 25 });
  await vi.advanceTimersByTimeAsync(61_000);
  await clock.advance(1_000);
  expect(actor.getSnapshot().value).toBe("accepted");
});

test("commands without a reply are persisted, and made after a restore", async () => {
  const { harness } = world();
  const stalled = { ...harness, answer: () => new Promise(() => {}) };
  const before = start(stalled, letter, { input: { input: "Write" } });
  await waitsOn(before.actor, "approval");
  before.actor.send({ type: "answer", answer: "Yes" });
  before.actor.send(await approval(harness));
  const snapshot = persisted(before.actor);
  before.actor.stop();

  const after = start(harness, letter, { snapshot });
  expect(after.actor.getSnapshot().matches("awaitingApproval")).toBe(true);
  expect(await toPromise(after.actor)).toMatchObject({ status: "accepted" });
  expect(after.said()).toEqual(["answer not_waiting", "decide recorded"]);
});

test.each(["attaching", "following"])(
  "an earlier version's snapshot in %s finds its run, and takes events",
  async (name) => {
    const { harness, model } = world();
    await harness.run(letter, "Write", { key: "k" });
    const first = start(harness, letter, { snapshot: structuredClone(earlier[name]) }).actor;
    await waitFor(first, (snapshot) => snapshot.matches("awaitingApproval"));
    const snapshot = persisted(first);
    first.stop();

    const { actor } = start(harness, letter, { snapshot });
    actor.send(await approval(harness));
    expect(await toPromise(actor)).toMatchObject({ value: "Dear supplier" });
    expect([actor.getSnapshot().value, model.calls.length]).toEqual(["accepted", 1]);
  },
);

test("an earlier version's snapshot of an ended run keeps its output", () => {
  const { actor } = start(world().harness, letter, { snapshot: structuredClone(earlier.ended) });
  expect(actor.getSnapshot()).toMatchObject({ status: "done", output: { status: "cancelled" } });
});
