// A support desk with a scripted model, on a clock that the test moves.

import {
  type ApprovalRequest,
  createHarness,
  type HarnessOptions,
  memoryStore,
  type Ruling,
  type RunOptions,
  type RunView,
  type Tool,
  tool,
  workflow,
} from "pawl";
import { manualClock, reply, type Script, scriptedModel } from "pawl/testing";
import { expect } from "vitest";
import { z } from "zod";
import type { LooseOptions } from "../../workflow/options.ts";

export const refundInput = z.object({ orderId: z.string(), cents: z.int().positive() });
export type Refund = z.infer<typeof refundInput>;

export const order = (orderId: string, cents = 500): Refund => ({ orderId, cents });
export const refundOf = (...ids: string[]) => reply.calls(...ids.map((id): [string, unknown] => ["refund", order(id)]));

export const manager = { id: "maria", roles: ["manager", "approver"] };
export const standingPolicy = () => "approve" as const;

export interface DeskOptions extends Partial<Omit<HarnessOptions, "workflows" | "clock">> {
  script?: Script;
  /** Changes to the refund tool. Its effect is recorded before this `run` is called. */
  refund?: Partial<Tool<Refund>>;
  workflow?: Partial<LooseOptions>;
}

export function openDesk(given: DeskOptions = {}) {
  const clock = manualClock();
  const model = scriptedModel(given.script ?? [refundOf("A"), "Done."], { repeatLast: true });
  const store = given.store ?? memoryStore();
  const effects: Refund[] = [];
  const keys: string[] = [];
  const asked: ApprovalRequest[] = [];
  const firstEffect = deferred();

  /** A harness on the same store, as a restart or a deploy would make it. */
  function deploy(changes: DeskOptions = {}) {
    const { script: _, refund: refundChanges, workflow: workflowChanges, ...options } = { ...given, ...changes };
    const refund = tool<Refund>({
      input: refundInput,
      risk: "write",
      ...refundChanges,
      run(args, run) {
        effects.push(args);
        keys.push(run.idempotencyKey);
        firstEffect.resolve();
        return refundChanges?.run ? refundChanges.run(args, run) : { refunded: args.orderId };
      },
    });
    const support = workflow({
      id: "support",
      input: z.string(),
      ...(workflowChanges?.stages ? {} : { prompt: String }),
      ...workflowChanges,
      tools: { refund, ...workflowChanges?.tools },
    } as LooseOptions);
    const answer = "approver" in options ? options.approver : () => "pending" as const;
    const harness = createHarness({
      model,
      store,
      clock,
      ...options,
      workflows: [support],
      approver:
        answer &&
        ((request, extras) => {
          asked.push(request);
          return answer(request, extras);
        }),
    });
    const decide = (request: ApprovalRequest, ruling: Partial<Ruling> = {}) =>
      harness.approvals.decide(request.id, {
        digest: request.digest,
        reviewer: manager,
        decision: "approve",
        ...ruling,
      });
    return {
      harness,
      support,
      decide,
      run: (runOptions?: RunOptions) => harness.run(support, "Please help.", runOptions),
      start: async (runOptions?: RunOptions) => (await harness.start(support, "Please help.", runOptions)).runId,
    };
  }

  return { ...deploy(), deploy, clock, model, store, effects, keys, asked, dispatched: firstEffect.promise };
}

/** A desk whose run waits for approval, with its open requests in the order proposed. */
export async function waitingDesk(options?: DeskOptions, runOptions?: RunOptions) {
  const desk = openDesk(options);
  const result = await desk.run(runOptions);
  if (result.status !== "waiting") throw new Error(`The run should wait, but is ${JSON.stringify(result)}`);
  const { runId } = result;
  const open = () => desk.harness.approvals.list({ runId });
  const requests = await open();
  return { ...desk, runId, open, requests, request: requests[0]!, finish: () => desk.harness.wait(runId) };
}

export const denialCodes = ({ denials }: RunView) => denials.map(({ code }) => code);

/** For what another harness, or a late tool, does in its own time. */
export const eventually = <T>(look: () => T) => expect.poll(look, { interval: 5, timeout: 30_000 });

export function deferred<T = void>() {
  let resolve!: (value: T) => void;
  let reject!: (error: unknown) => void;
  const promise = new Promise<T>((onValue, onError) => ([resolve, reject] = [onValue, onError]));
  return { promise, resolve, reject };
}

export const never = () => new Promise<never>(() => {});

export function throwing(error: Error) {
  return (): never => {
    throw error;
  };
}
