import { expect, test } from "vitest";
import { type AnyStateNode, createActor, SimulatedClock, transition } from "xstate";
import { deadlineOf, step } from "../../machines/step.ts";
import { controlLoop } from "../../machines/xstate.ts";
import type { RunEvent } from "../../run/events.ts";
import type { RunRecord } from "../../run/record.ts";
import { isTerminal } from "../../run/states.ts";
import { coveringPaths, eventsOf } from "../paths/graph.ts";

// The stepper follows the chart without XState. These tests hold it against XState itself, on every edge.

interface Sample {
  record: RunRecord;
  event: RunEvent;
}

const paths = coveringPaths().flatMap(([, some]) => some);
const samples = paths.flatMap((path) =>
  path
    .slice(1)
    .map(({ cue }, at): Sample => ({ record: path[at]!.record, event: eventsOf(path[at]!.record, cue!)[0]! })),
);

/** The timers that XState itself would set in the record's state. */
function timersOf({ state, context }: RunRecord): { type: string; atMs: number }[] {
  const nodes: AnyStateNode[] = [controlLoop.root.states[state]!, controlLoop.root];
  const delays = controlLoop.implementations.delays as Record<string, (args: object) => number>;
  return nodes
    .flatMap(({ after }) => after)
    .map(({ eventType, delay }) => ({ type: eventType, atMs: context.nowMs + delays[delay as string]!({ context }) }))
    .sort((a, b) => a.atMs - b.atMs);
}

function byXState({ record, event }: Sample) {
  const context = { ...record.context, nowMs: event.atMs, version: record.context.version + 1 };
  const sent = event.type === "deadline.passed" ? { type: timersOf(record)[0]!.type } : event;
  const [snapshot, actions] = transition(
    controlLoop,
    controlLoop.resolveState({ value: record.state, context }),
    sent as never,
  );
  const paramsOf = (type: string) =>
    (actions as { type: string; params: Record<string, unknown> }[])
      .filter((action) => action.type === type)
      .map(({ params }) => params);
  return { snapshot, spawned: paramsOf("xstate.spawnChild"), raised: paramsOf("xstate.raise") };
}

const stepped = ({ record, event }: Sample) => step(record, event, record.context.version + 1);

function frozen<T>(value: T): T {
  if (typeof value === "object" && value !== null) for (const part of Object.values(Object.freeze(value))) frozen(part);
  return value;
}

test("step reaches the state and the context that XState's own transition does", () => {
  expect(samples.filter(({ event }) => event.type === "deadline.passed").length).toBeGreaterThan(5);
  for (const sample of samples) {
    const { snapshot } = byXState(sample);
    const { state, context } = stepped(sample).record;
    expect({ state, context, isDone: isTerminal(state) }).toEqual({
      state: snapshot.value,
      context: snapshot.context,
      isDone: snapshot.status === "done",
    });
  }
});

test("step opens an effect for just the actor that XState would start", () => {
  for (const sample of samples) {
    const { record, events } = stepped(sample);
    const { state, effect, context } = record;
    // These two start a state's work again without entering it, for which XState has no word.
    if (sample.event.type === "worker.lost" || events[0]?.transition === "retryCheck") continue;
    const started = byXState(sample).spawned.findLast(({ id }) => String(id).endsWith(`.${state}`))?.src;
    const isIdle = started === "approval" && context.requests?.every(({ announced }) => announced);
    expect(effect?.id === sample.record.effect?.id ? undefined : effect?.actor).toBe(isIdle ? undefined : started);
  }
});

test("a run's deadline is when the first of XState's timers would fire", () => {
  let timersSet = 0;
  for (const sample of samples) {
    const { record } = stepped(sample);
    if (isTerminal(record.state)) continue;
    const timers = timersOf(record);
    expect(deadlineOf(record) ?? Infinity).toBe(timers[0]!.atMs);
    for (const { event, delay } of byXState(sample).raised) {
      const { type } = event as { type: string };
      if (!type.endsWith(`.${record.state}`)) continue;
      timersSet += 1;
      expect(timers).toContainEqual({ type, atMs: record.context.nowMs + (delay as number) });
    }
  }
  expect(timersSet).toBeGreaterThan(5);
});

test("a deadline does nothing a millisecond early", () => {
  for (const { record } of samples.filter(({ event }) => event.type === "deadline.passed")) {
    const early = stepped({ record, event: { type: "deadline.passed", atMs: deadlineOf(record)! - 1 } });
    expect(early.record).toBe(record);
  }
});

test("step leaves its arguments unchanged, and gives the same in any order", () => {
  const first = samples.map((sample) => JSON.stringify(stepped(sample)));
  const again = samples.toReversed().map((sample) => JSON.stringify(stepped(frozen(structuredClone(sample)))));
  expect(again.reverse()).toEqual(first);
});

test("no event moves a run that has ended, though XState would apply the root's edges to it", () => {
  const events = new Map(samples.map(({ event }) => [event.type, { ...event, effectId: undefined }]));
  for (const { record } of paths.map((path) => path.at(-1)!))
    for (const event of events.values()) {
      const { record: after, events: noted } = stepped({ record, event });
      expect(after).toBe(record);
      expect(noted).toMatchObject([{ kind: "ignored", reason: "run_ended" }]);
    }
});

test("a live actor refuses to run", async () => {
  const actor = createActor(controlLoop, { input: samples[0]!.record.context, clock: new SimulatedClock() });
  const error = await new Promise((resolve) => {
    actor.subscribe({ error: resolve });
    actor.start();
  });
  actor.stop();
  expect(error).toMatchObject({ code: "invalid_argument", message: expect.stringContaining("runLogic") });
});
