// Compiled by types.test.ts, and never run. Each misuse stands beside a use that differs only in its event.

import type { controlLoop } from "pawl/xstate";
import { expectTypeOf } from "vitest";
import type { SnapshotFrom } from "xstate";
import { chart } from "../../machines/control-loop.ts";
import { edge } from "../../machines/edges.ts";
import { loadChart } from "../../machines/load.ts";
import { and, because, not } from "../../machines/setup.ts";
import type { RunContext } from "../../run/record.ts";
import type { State } from "../../run/states.ts";

const { config } = chart;
const meta = edge.invoke;
const description = "";
const target = "failed";

// biome-ignore format: an expected error covers one line.
loadChart({
  ...config,
  states: {
    ...config.states,
    prepared: {
      description,
      entry: ["startBackoff", "askRequester", because("no_progress")],
      exit: "endWait",
      always: { guard: and(["hasOwner", not("mayReplay")]), target, actions: "giveUp", meta },
      after: { backoff: { guard: not("mayReplay"), target, actions: "giveUp", meta } },
      on: {
        "request.built": [
          { guard: "isBreakerOpen", actions: "openAttempt", meta },
          { guard: and(["hasOwner", not(and(["isBreakerOpen"]))]), actions: ["giveUp", "openAttempt"], meta },
        ],
        "model.replied": [
          // An action that names fields, and not an event, fits each event that has them.
          { actions: "closeAttempt", meta },
          // @ts-expect-error A guard of another event.
          { guard: "isBreakerOpen", meta },
          // @ts-expect-error The same, inside `not`.
          { guard: not("isBreakerOpen"), meta },
          // @ts-expect-error The same, inside `and`.
          { guard: and(["hasOwner", "isBreakerOpen"]), meta },
          // @ts-expect-error The same, deeper.
          { guard: and(["hasOwner", not(and(["isBreakerOpen"]))]), meta },
          // @ts-expect-error An action of another event.
          { actions: "openAttempt", meta },
          // @ts-expect-error The same, in a list.
          { actions: ["giveUp", "openAttempt"], meta },
          // @ts-expect-error No such guard.
          { guard: "isBreakerShut", meta },
          // @ts-expect-error No such state.
          { target: "finished", meta },
        ],
        "model.failed": { actions: "closeAttempt", meta },
        // @ts-expect-error It has no `usage`.
        "worker.lost": { actions: "closeAttempt", meta },
      },
    },
    recoverable: {
      description,
      // @ts-expect-error Any event may enter a state.
      entry: "openAttempt",
      // @ts-expect-error Any event may leave it.
      exit: ["endWait", "recordCause"],
      always: [
        // @ts-expect-error Any event may come before an `always`.
        { guard: and(["hasOwner", not("isBreakerOpen")]), target, meta },
        // @ts-expect-error The same for its actions.
        { actions: "recordCause", target, meta },
      ],
      after: {
        // @ts-expect-error A timer says nothing.
        backoff: { guard: "isBreakerOpen", target, meta },
        // @ts-expect-error The same for its actions.
        patience: { actions: "recordCause", target, meta },
      },
    },
    // @ts-expect-error Any event may end a run.
    failed: { type: "final", description, entry: "recordCause" },
  },
  on: {
    "run.cancelled": { target: ".cancelled", actions: "recordCause", meta },
    // @ts-expect-error The root's edges are held to their events too.
    "worker.lost": { target: ".cancelled", actions: "recordCause", meta },
  },
  // @ts-expect-error And so are its timers.
  after: { lifetime: { target: ".failed", actions: "recordCause", meta } },
});

// The machine that users get still knows its states and its context.
expectTypeOf<SnapshotFrom<typeof controlLoop>["value"]>().toEqualTypeOf<State>();
expectTypeOf<SnapshotFrom<typeof controlLoop>["context"]>().toEqualTypeOf<RunContext>();
