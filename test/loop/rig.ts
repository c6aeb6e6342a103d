import {
  type ApprovalRequest,
  type Commit,
  createHarness,
  type HarnessOptions,
  memoryStore,
  type Store,
  type Workflow,
  workflow,
} from "pawl";
import { type ManualClock, manualClock, reply, type Script, scriptedModel } from "pawl/testing";
import { vi } from "vitest";
import { z } from "zod";

const Count = z.object({ n: z.int() });

export type CountingOptions = Parameters<typeof workflow<string, string, any, { n: number }, never, any, any>>[0];

/** Takes text and gives `{ n }`, with whatever else a test declares. */
export function counting(options: Partial<CountingOptions> = {}) {
  return workflow({ id: "count", input: z.string(), output: Count, prompt: (text) => `Count ${text}`, ...options });
}

/** Replies for a counting workflow. */
export const counts = (...ns: number[]) => ns.map((n) => reply.json({ n }));

export const isEven = ({ n }: { n: number }) => n % 2 === 0 || `${n} is odd.`;
export const never = () => new Promise<never>(() => {});
export const guess = { label: "guess", lost: ["accuracy"], notice: "This is a guess.", run: () => ({ n: 0 }) };

/** A promise that the test resolves, and a way to know that the code under test is waiting for it. */
export function latch<T = true>() {
  let release!: (value: T) => void;
  let enter!: () => void;
  const released = new Promise<T>((resolve) => (release = resolve));
  const entered = new Promise<void>((resolve) => (enter = resolve));
  return { release, entered, wait: () => (enter(), released) };
}

/** For what a real store's I/O brings about. */
export const eventually = <T>(assertion: () => T) => vi.waitFor(assertion, { timeout: 30_000, interval: 5 });

export const ruling = ({ digest }: ApprovalRequest, decision: any = "approve", more: object = {}) => ({
  digest,
  decision,
  reviewer: { id: "rae", roles: ["approver"] },
  ...more,
});

type RigOptions = Partial<HarnessOptions> & { clock?: ManualClock };

/** A harness on a manual clock and a scripted model. A second rig on the same store stands for another process. */
export function rig<In, T, D>(flow: Workflow<In, T, D>, script: Script = [], options: RigOptions = {}) {
  const { clock = manualClock(), store: inner = memoryStore() } = options;
  const model = scriptedModel(script);
  const commits: Commit[] = [];
  const errors: Error[] = [];
  const store: Store = {
    ...inner,
    async commit(commit) {
      const answer = await inner.commit(commit);
      if (answer === "committed") commits.push(commit);
      return answer;
    },
  };
  const harness = createHarness({
    workflows: [flow],
    model,
    approver: () => "pending",
    onError: (error) => errors.push(error),
    ...options,
    store,
    clock,
  });

  /** Moves the clock from timer to timer until the work is done. For the memory store, which does no I/O. */
  async function skipAhead<V>(work: Promise<V>): Promise<V> {
    let isDone = false;
    work.finally(() => (isDone = true)).catch(() => {});
    for (await clock.advance(0); !isDone; ) await clock.advance((clock.nextAtMs() ?? clock.now()) - clock.now());
    return work;
  }

  return {
    harness,
    model,
    clock,
    store: inner,
    commits,
    errors,
    skipAhead,
    run: (input = "sheep" as In, runOptions?: Parameters<typeof harness.run>[2]) =>
      harness.run(flow, input, runOptions),
    start: async (input = "sheep" as In) => (await harness.start(flow, input)).runId,
    /** The edges that a run took. */
    path: async ({ runId }: { runId: string }) =>
      (await harness.history(runId)).flatMap((event) => event.transition ?? []),
    request: async () => (await harness.approvals.list())[0]!,
  };
}
