import { randomUUID } from "node:crypto";
import { type ActorLogic, type AnyEventObject, assign, fromCallback, fromPromise, setup } from "xstate";
import type { ControlEvent } from "../../run/control-event.ts";
import type { Result } from "../../run/result.ts";
import type { State } from "../../run/states.ts";
import type { Client } from "../../runtime/api/client.ts";
import type { RunOptions } from "../../runtime/api/starting.ts";
import type { Workflow } from "../../workflow/definition.ts";

export type RunInput<In> = Omit<RunOptions, "signal"> & { input: In };

/** Only what is committed. */
export interface RunActorContext<T, D> {
  runId?: string;
  state?: State;
  lastEvent?: ControlEvent;
  /** While the run waits, what for; and then how it ended. */
  result?: Result<T, D>;
}

export type RunSnapshot<T, D> = { value: "attaching" | "following" | "ended"; context: RunActorContext<T, D> } & (
  | { status: "done"; output: Result<T, D>; error: undefined }
  | { status: "active" | "stopped"; output: undefined; error: undefined }
  | { status: "error"; output: undefined; error: unknown }
);

type Context = RunActorContext<unknown, unknown> & { request?: RunInput<unknown> };
type News =
  { type: "committed"; event: ControlEvent } | { type: "rested"; result: Result } | { type: "broke"; error: unknown };
type Runs = Pick<Client, "start" | "stream" | "wait">;

const SHORTEST_LOOK_MS = 1_000;
const LONGEST_LOOK_MS = 60_000;

/** Runs `work` when asked. If it is asked while `work` is under way, it runs it once more afterwards. */
function coalesced(work: () => Promise<unknown>): () => Promise<void> {
  let isBusy = false;
  let isAsked = false;
  return async () => {
    isAsked = true;
    if (isBusy) return;
    isBusy = true;
    while (isAsked) {
      isAsked = false;
      await work();
    }
    isBusy = false;
  };
}

/** The harness's clock may differ from this one, so a deadline is looked at until the harness finds it due. */
function lookInMs(expiresAt: string): number {
  return Math.min(Math.max(Date.parse(expiresAt) - Date.now(), SHORTEST_LOOK_MS), LONGEST_LOOK_MS);
}

/** Reads the run's committed events, and takes the run over whenever it has work or is overdue, and nobody holds it. */
async function follow(runs: Runs, runId: string, signal: AbortSignal, tell: (news: News) => void): Promise<void> {
  const broke = (error: unknown): void => (signal.aborted ? undefined : tell({ type: "broke", error }));
  // A wait that is under way may have read the run before the latest event, and be about to say that it rests.
  const drive = coalesced(() => runs.wait(runId, { signal }));
  let timer: ReturnType<typeof setTimeout> | undefined;
  function watchDeadline(expiresAt: string): void {
    clearTimeout(timer);
    timer = setTimeout(() => {
      watchDeadline(expiresAt);
      drive().catch(broke);
    }, lookInMs(expiresAt));
  }

  try {
    for await (const item of runs.stream(runId, { follow: true, signal })) {
      if (item.type === "result") tell({ type: "rested", result: item.result });
      if (item.type === "result" && item.result.status === "waiting") watchDeadline(item.result.expiresAt);
      if (item.type !== "event" || item.event.kind === "ignored") continue;
      tell({ type: "committed", event: item.event });
      drive().catch(broke);
    }
  } catch (error) {
    broke(error);
  } finally {
    clearTimeout(timer);
  }
}

/**
 * A durable run as an actor. It is done when the run ends, and its output is the `Result`. Starting is
 * create-or-attach, so a parent that is restored finds its run again. Stopping the actor leaves the run going.
 */
export function runLogic<In, T, D>(
  runs: Runs,
  workflow: Workflow<In, T, D>,
): ActorLogic<RunSnapshot<T, D>, AnyEventObject, RunInput<In>> {
  const machine = setup({
    types: { context: {} as Context, input: {} as RunInput<unknown>, events: {} as News },
    actors: {
      attach: fromPromise<{ runId: string }, RunInput<unknown>>(({ input: { input, ...options } }) =>
        runs.start(workflow, input as In, options),
      ),
      follow: fromCallback<AnyEventObject, string>(({ input: runId, sendBack }) => {
        const stopper = new AbortController();
        void follow(runs, runId, stopper.signal, sendBack);
        return () => stopper.abort();
      }),
    },
    guards: {
      // After a restore the stream starts from the beginning.
      isNew: ({ context, event }) =>
        event.type === "committed" && event.event.sequence > (context.lastEvent?.sequence ?? 0),
      hasEnded: ({ context }) => context.result !== undefined && context.result.status !== "waiting",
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
            target: "following",
            actions: assign(({ event }) => ({ runId: event.output.runId, request: undefined })),
          },
        },
      },
      following: {
        invoke: { src: "follow", input: ({ context }) => context.runId ?? "" },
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
        },
        always: { guard: "hasEnded", target: "ended" },
      },
      ended: { type: "final" },
    },
  });
  return machine as unknown as ActorLogic<RunSnapshot<T, D>, AnyEventObject, RunInput<In>>;
}
