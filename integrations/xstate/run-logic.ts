import { randomUUID } from "node:crypto";
import {
  type ActorLogic,
  type ActorRefFromLogic,
  type AnyActorLogic,
  type AnyEventObject,
  and,
  assign,
  enqueueActions,
  fromCallback,
  fromPromise,
  not,
  setup,
  spawnChild,
  stateIn,
} from "xstate";
import type { ControlEvent } from "../../run/control-event.ts";
import type { Result } from "../../run/result.ts";
import { isTerminal, STATES, type State } from "../../run/states.ts";
import type { Decision } from "../../runtime/api/approvals.ts";
import type { Client } from "../../runtime/api/client.ts";
import type { RunOptions } from "../../runtime/api/starting.ts";
import type { Workflow } from "../../workflow/definition.ts";
import { type Commanded, type RunCommand, type RunReply, replyTo, VERBS } from "./commands.ts";
import { follow, type News } from "./follow.ts";

export type RunInput<In> = Omit<RunOptions, "signal"> & { input: In };

/** Only what is committed. */
export interface RunActorContext<T, D> {
  runId?: string;
  state?: State;
  lastEvent?: ControlEvent;
  /** While the run waits, what for; and then how it ended. */
  result?: Result<T, D>;
  lastReply?: RunReply;
}

/** The chart's committed state, once the run is stored. */
export type RunStateValue = State | "attaching";

export type RunSnapshot<T, D> = {
  value: RunStateValue;
  context: RunActorContext<T, D>;
  matches(state: RunStateValue): boolean;
} & (
  | { status: "done"; output: Result<T, D>; error: undefined }
  | { status: "active" | "stopped"; output: undefined; error: undefined }
  | { status: "error"; output: undefined; error: unknown }
);

export interface RunLogicOptions {
  /** Sends each reply to the parent too. XState fails an actor that does this and has no parent. */
  replyToParent?: boolean;
}

export type RunLogic<In, T, D, GivenDecision = Decision> = ActorLogic<
  RunSnapshot<T, D>,
  RunCommand<GivenDecision>,
  RunInput<In>,
  ActorRefFromLogic<AnyActorLogic>["system"],
  RunReply
>;

type Runs<GivenDecision = Decision> = Pick<Client, "start" | "stream" | "wait"> & Commanded<GivenDecision>;

interface Context extends RunActorContext<unknown, unknown> {
  request?: RunInput<unknown>;
  /** Those that have no reply yet, oldest first. They are made one at a time, so the run gets them in this order. */
  commands?: RunCommand[];
}

type Event = News | RunCommand | { type: "delivered"; reply: RunReply };

function actorsFor(runs: Runs, workflow: Workflow) {
  return {
    attach: fromPromise<{ runId: string }, RunInput<unknown>>(({ input: { input, ...options } }) =>
      runs.start(workflow, input as never, options),
    ),
    follow: fromCallback<AnyEventObject, string>(({ input: runId, sendBack }) => {
      const stopper = new AbortController();
      void follow(runs, runId, stopper.signal, sendBack);
      return () => stopper.abort();
    }),
    deliver: fromCallback<AnyEventObject, { runId: string; command: RunCommand }>(({ input, sendBack }) => {
      void replyTo(runs, input.runId, input.command).then((reply) => sendBack({ type: "delivered", reply }));
    }),
  };
}

/** An ending is final, so it waits for its result, which is the actor's output, and for the last reply. */
function isDue({ state, result, commands = [] }: Context, wanted: State): boolean {
  return isTerminal(wanted) ? result?.status === wanted && commands.length === 0 : state === wanted;
}

/** It has the chart's states and none of its edges. It goes wherever the store says that the run has gone. */
function mirrorOf(runs: Runs, workflow: Workflow, { replyToParent }: RunLogicOptions) {
  return setup({
    types: { context: {} as Context, input: {} as RunInput<unknown>, events: {} as Event, emitted: {} as RunReply },
    actors: actorsFor(runs, workflow),
    actions: {
      deliverNext: enqueueActions(({ context: { runId, commands }, enqueue }) => {
        const command = commands?.[0];
        if (runId !== undefined && command) enqueue.spawnChild("deliver", { id: "deliver", input: { runId, command } });
      }),
    },
    guards: {
      // After a restore the stream starts from the beginning.
      isNew: ({ context, event }) =>
        event.type === "committed" && event.event.sequence > (context.lastEvent?.sequence ?? 0),
      isDue: ({ context }, state: State) => isDue(context, state),
    },
  }).createMachine({
    id: `run:${workflow.id}`,
    // The key is part of the first snapshot, so even a parent that was persisted before the run was stored has it.
    context: ({ input }) => ({ request: { ...input, key: input.key ?? randomUUID() } }),
    output: ({ context }) => context.result,
    initial: "attaching",
    states: {
      attaching: {
        invoke: {
          src: "attach",
          input: ({ context }) => context.request as RunInput<unknown>,
          onDone: {
            target: "received",
            actions: [
              assign(({ event }) => ({ runId: event.output.runId, request: undefined })),
              spawnChild("follow", { id: "follow", input: ({ context }) => context.runId ?? "" }),
              "deliverNext",
            ],
          },
        },
      },
      ...Object.fromEntries(STATES.map((state) => [state, isTerminal(state) ? { type: "final" as const } : {}])),
      // Only a snapshot from before the actor had the chart's states is in these. It brings its own `follow` child, whose news moves it on.
      following: {},
      ended: { type: "final" },
    },
    always: STATES.map((state) => ({
      guard: and([{ type: "isDue", params: state }, not(stateIn(state))]),
      target: `.${state}`,
    })),
    on: {
      committed: {
        guard: "isNew",
        actions: assign(({ event: { event } }) => ({ lastEvent: event, state: event.to, result: undefined })),
      },
      rested: { actions: assign(({ event }) => ({ result: event.result })) },
      broke: {
        actions: assign(({ event }) => {
          throw event.error;
        }),
      },
      "*": {
        guard: ({ event }) => VERBS.some((verb) => verb === event.type),
        actions: enqueueActions(({ context: { commands = [] }, event, enqueue }) => {
          enqueue.assign({ commands: [...commands, event as RunCommand] });
          if (commands.length === 0) enqueue("deliverNext");
        }),
      },
      delivered: {
        actions: enqueueActions(({ context, event: { reply }, enqueue }) => {
          enqueue.stopChild("deliver");
          enqueue.assign({ commands: context.commands?.slice(1), lastReply: reply });
          enqueue.emit(reply);
          if (replyToParent) enqueue.sendParent(reply);
          enqueue("deliverNext");
        }),
      },
    },
  });
}

/**
 * A durable run as an actor. It is done when the run ends, and its output is the `Result`. Starting is
 * create-or-attach, so a parent that is restored finds its run again. Stopping the actor leaves the run going.
 */
export function runLogic<In, T, D, GivenDecision = Decision>(
  runs: Runs<GivenDecision>,
  workflow: Workflow<In, T, D>,
  options: RunLogicOptions = {},
): RunLogic<In, T, D, GivenDecision> {
  return mirrorOf(runs as unknown as Runs, workflow as Workflow, options) as unknown as RunLogic<
    In,
    T,
    D,
    GivenDecision
  >;
}
