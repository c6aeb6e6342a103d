import { expect, test } from "vitest";
import { and, assign, or, raise, sendTo, stateIn } from "xstate";
import { chart } from "../../machines/control-loop.ts";
import { edge } from "../../machines/edges.ts";
import { loadChart } from "../../machines/load.ts";
import { not } from "../../machines/setup.ts";

const { config } = chart;
const meta = edge.prepare;

const inRoot = (change: object) => ({ ...config, ...change });
const inState = (change: object, name = "routed") =>
  inRoot({ states: { ...config.states, [name]: { ...config.states[name], ...change } } });
const onEdge = (change: object) => inState({ on: { "prompt.ready": { target: "prepared", meta, ...change } } });

const ACTION = "an action must be a name from actions/";
const GUARD = "a guard must be a name from guards/";
const TARGET = "its target must be one state";
const EVENT = "name one event";

test("the charts that the cases below start from are loaded", () => {
  for (const sound of [inRoot({}), inState({}), onEdge({})]) expect(() => loadChart(sound)).not.toThrow();
});

test("a refusal says where the feature is, and what is supported there", () => {
  expect(() => loadChart(onEdge({ cond: "hasOwner" }))).toThrow(
    'The chart can\'t be loaded, because of routed, on "prompt.ready": `cond` is not supported on an edge. ' +
      "It takes only guard, target, reenter, actions, meta.",
  );
});

// biome-ignore format: one feature to a line.
test.each<[string, object, string]>([
  ["an inline action", onEdge({ actions: () => {} }), ACTION],
  ["an inline assign", onEdge({ actions: ["recordPrompt", assign({})] }), ACTION],
  ["a raise", onEdge({ actions: raise({ type: "worker.lost" }) }), ACTION],
  ["a send on entry", inState({ entry: sendTo("child", { type: "go" }) }), ACTION],
  ["an inline action on exit", inState({ exit: [() => {}] }), ACTION],
  ["an action with parameters", onEdge({ actions: { type: "recordPrompt", params: {} } }), ACTION],
  ["computed parameters", onEdge({ actions: { type: "recordReason", params: () => ({}) } }), ACTION],
  ["an unknown action", onEdge({ actions: "toString" }), 'no action "toString"'],
  ["an inline guard", onEdge({ guard: () => true }), GUARD],
  ["an inline guard inside a not", onEdge({ guard: not((() => true) as never) }), GUARD],
  ["XState's own and", onEdge({ guard: and(["hasOwner"]) }), GUARD],
  ["an or", onEdge({ guard: or(["hasOwner"]) }), GUARD],
  ["a stateIn", onEdge({ guard: stateIn("routed") }), GUARD],
  ["a guard with parameters", onEdge({ guard: { type: "hasOwner", params: {} } }), GUARD],
  ["an unknown guard inside an and", onEdge({ guard: { and: ["hasOwner", "isLucky"] } }), 'no guard "isLucky"'],
  ["several targets", onEdge({ target: ["prepared", "failed"] }), TARGET],
  ["a target by id", onEdge({ target: "#controlLoop.failed" }), TARGET],
  ["a child as a target", onEdge({ target: ".failed" }), TARGET],
  ["a root's target with no dot", inRoot({ on: { "worker.lost": { target: "failed", meta } } }), TARGET],
  ["a loop that does not reenter", onEdge({ target: "routed" }), "needs `reenter: true`"],
  ["a reenter with no target", onEdge({ target: undefined, reenter: true }), "`reenter` goes only"],
  ["a reenter of the root", inRoot({ on: { "worker.lost": { target: ".failed", reenter: true, meta } } }), "`reenter` goes only"],
  ["an edge with no contract", onEdge({ meta: undefined }), "needs its contract"],
  ["a bare target", inState({ on: { "prompt.ready": "prepared" } }), "an edge must be one object"],
  ["a forbidden event", inState({ on: { "run.cancelled": undefined } }), "it has no edge"],
  ["a wildcard", inState({ on: { "*": { meta } } }), EVENT],
  ["a partial wildcard", inRoot({ on: { "model.*": { meta } } }), EVENT],
  ["an event of XState's", inState({ on: { "xstate.done.actor.child": { meta } } }), EVENT],
  ["a delay in milliseconds", inState({ after: { 500: { target: "failed", meta } } }), "a delay must be a name"],
  ["an always with no target", inState({ always: { guard: "hasOwner", meta } }), "needs a target"],
  ["nested states", inState({ states: { inner: {} }, initial: "inner" }), "`states` is not supported"],
  ["a parallel state", inState({ type: "parallel" }), "`type` is not supported"],
  ["a parallel root", inRoot({ type: "parallel" }), "`type` is not supported"],
  ["a history state", inState({ history: "deep" }), "`history` is not supported"],
  ["a state's onDone", inState({ onDone: "failed" }), "`onDone` is not supported"],
  ["tags", inState({ tags: ["busy"] }), "`tags` is not supported"],
  ["several invokes", inState({ invoke: [{ src: "routing" }, { src: "fallback" }] }), "an invoke must be one object"],
  ["an invoke's onDone", inState({ invoke: { src: "routing", onDone: "failed" } }), "`onDone` is not supported"],
  ["an invoke's onError", inState({ invoke: { src: "routing", onError: "failed" } }), "`onError` is not supported"],
  ["an inline actor", inState({ invoke: { src: {} } }), "`src` must be the name"],
  ["a fixed input", inState({ invoke: { src: "routing", input: {} } }), "`input` must be a function"],
  ["an invoke on the root", inRoot({ invoke: { src: "routing" } }), "`invoke` is not supported"],
  ["an always on the root", inRoot({ always: { target: ".failed", meta } }), "`always` is not supported"],
  ["an entry on the root", inRoot({ entry: "endWait" }), "`entry` is not supported"],
  ["an entry on the first state", inState({ entry: "endWait" }, "received"), "`entry` is not supported"],
  ["another first state", inRoot({ initial: "routed" }), 'starts in "received"'],
  ["an exit from a final state", inState({ exit: "endWait" }, "failed"), "`exit` is not supported"],
  ["a final state's output", inState({ output: {} }, "failed"), "`output` is not supported"],
  ["an ending that is not final", inState({ type: undefined }, "failed"), 'type: "final"'],
  ["a state that no record can hold", inState({}, "dreaming"), "not one of the `STATES`"],
  ["a missing state", inRoot({ states: { ...config.states, routed: undefined } }), "must be one object"],
])("%s is refused", (_, unsupported, words) => {
  expect(() => loadChart(unsupported as never)).toThrow(words);
});
