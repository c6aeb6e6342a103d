import type { ControlEvent } from "pawl";
import { reply } from "pawl/testing";
import { expect, test } from "vitest";
import { eachStore } from "../support/stores.ts";
import { counting, counts, isEven, rig, ruling } from "./rig.ts";

const flow = counting({
  version: 3,
  context: () => ({ id: "index-7", data: "a secret meadow" }),
  prompt: (text, { context }) => `${text} in ${context}`,
  routes: { flock: {} },
  checks: (check) => [check.constraint("odd", isEven, { owner: "shepherd" }), check.review()],
});

async function repairedAndApproved(options = {}) {
  const told: ControlEvent[] = [];
  const parts = rig(flow, counts(12_345, 2), { ...options, onEvent: (event) => told.push(event) });
  const { runId } = await parts.run("woolly sheep", { correlationId: "trace-1" });
  const open = await parts.request();
  const decide = () => parts.harness.approvals.decide(open.id, ruling(open, "approve", { note: "Looks right." }));
  await decide();
  return { ...parts, runId, open, decide, told, events: await parts.harness.history(runId) };
}

const text = expect.any(String);

test("every event carries its identities, its decision and its budgets, and follows from the one before", async () => {
  const { events, runId } = await repairedAndApproved();
  expect(events.map(({ to }) => to).join(" ")).toBe(
    "admitted routed prepared invoking validating recoverable prepared invoking validating awaitingApproval awaitingApproval accepted",
  );
  for (const [at, event] of events.entries()) {
    const before = events[at - 1];
    expect(event).toMatchObject({
      id: `${runId}:${at + 1}`,
      runId,
      correlationId: "trace-1",
      workflow: "count",
      workflowVersion: 3,
      harness: text,
      policy: text,
      transition: text,
      trigger: text,
      owner: text,
      reason: expect.stringMatching(/^[a-z_]+$/),
      at: "2030-01-01T00:00:00.000Z",
      from: before?.to ?? "received",
      priorVersion: event.version - 1,
    });
    expect(event.budget.before).toEqual(before?.budget.after ?? {});
  }
  expect(events[0]?.budget.limits).toMatchObject({ modelCalls: 20, repairs: 2 });
  expect(events.map(({ version }) => version)).toEqual([1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 4, 5]);
});

test("events name the checks, the attempt, the approval and the outcome where they apply", async () => {
  const { events, open } = await repairedAndApproved();
  const on = (edge: string) => events.find(({ transition }) => transition === edge);
  expect(on("invoke")).toMatchObject({
    route: "flock",
    context: "index-7",
    prompt: text,
    attempt: { type: "first", id: text, model: "scripted/scripted" },
  });
  expect(on("receiveReply")).toMatchObject({ usage: { inputTokens: expect.any(Number) }, evidence: { reply: text } });
  expect(on("findDefect")).toMatchObject({
    reason: "odd",
    candidate: text,
    fingerprint: text,
    checks: [
      { code: "odd", layer: "constraint", status: "failed", onFail: "repair", owner: "shepherd" },
      { code: "review_required" },
    ],
  });
  expect(on("repair")).toMatchObject({ attempt: { type: "repair" }, budget: { after: { repairs: 1 } } });
  expect(on("requestReview")?.approvals).toEqual([{ id: open.id, digest: open.digest }]);
  expect(on("approve")).toMatchObject({
    owner: "reviewer",
    outcome: "accepted",
    approvals: [{ id: open.id, decision: "approve", reviewer: "rae" }],
  });
});

test("a run's time includes each step's in the budgets that its events give", async () => {
  const { run, harness, skipAhead } = rig(counting(), [reply.hang(), ...counts(2)], {
    transport: { timeoutMs: 120_000 },
  });
  const events = await harness.history((await skipAhead(run())).runId);
  expect(events.slice(1).map(({ budget }) => budget.before)).toEqual(
    events.slice(0, -1).map(({ budget }) => budget.after),
  );
});

test("events hold no input, prompt, reply, check message or note", async () => {
  expect(JSON.stringify((await repairedAndApproved()).events)).not.toMatch(/woolly|meadow|"n"|is odd|Looks right/);
});

test("a hook that throws is reported, and the run does not suffer", async () => {
  const { run, errors } = rig(counting(), counts(2), {
    onEvent: () => Promise.reject(new Error("The collector is down.")),
  });
  expect((await run()).status).toBe("accepted");
  expect(errors[0]?.message).toBe("The collector is down.");
});

eachStore((open) => {
  test("what onEvent was told is what history reads", async () => {
    const { told, events } = await repairedAndApproved({ store: open() });
    expect(events).toEqual(told);
  });

  test("ignored events, too, are the same in both, each with an id of its own", async () => {
    const { told, decide, harness, runId } = await repairedAndApproved({ store: open() });
    await decide();
    await decide();
    expect(new Set(told.map(({ id }) => id)).size).toBe(told.length);
    expect(await harness.history(runId)).toEqual(told);
  });

  test("a run keeps 100 ignored events and counts the rest, and its version stays", async () => {
    const { decide, harness, runId, store, events } = await repairedAndApproved({ store: open() });
    const before = await store.load(runId);
    await Promise.all(Array.from({ length: 107 }, decide));
    const added = (await harness.history(runId)).slice(events.length);
    expect(added.filter(({ reason }) => reason === "run_ended")).toHaveLength(100);
    expect(added.slice(100)).toMatchObject([{ kind: "ignored", reason: "events_dropped", count: 7 }]);
    expect(await store.load(runId)).toMatchObject({ version: before?.version, record: before?.record });
  });
});
