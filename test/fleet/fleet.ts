import { fork } from "node:child_process";
import { createHarness, type Harness, type HarnessOptions, type Queue, workflow } from "pawl";
import { type ManualClock, manualClock, scriptedModel } from "pawl/testing";
import { onTestFinished } from "vitest";
import { z } from "zod";
import { until } from "../support/redis.ts";
import type { StoreDescription } from "../support/store-description.ts";

export const LEASE_MS = 15_000;

export const echo = workflow({ id: "echo", input: z.string(), prompt: (text) => text });
export const reviewed = workflow({
  id: "reviewed",
  input: z.string(),
  prompt: (text) => text,
  checks: (check) => [check.policy("needs_review", () => false, { onFail: "review" })],
});

export const echoModel = () => scriptedModel(({ text }) => text);

/** Echoes too, but holds each call that `isHeld` picks until it is let go. */
export function heldModel(isHeld = (_text: string) => true) {
  const held: (() => void)[] = [];
  let isOpen = false;
  const model = scriptedModel(async ({ text }) => {
    if (!isOpen && isHeld(text)) await new Promise<void>((resolve) => held.push(resolve));
    return text;
  });
  const open = () => {
    isOpen = true;
    for (const release of held.splice(0)) release();
  };
  return Object.assign(model, { held, open });
}

/** One process of a fleet. Its clock is its own, so one that is never moved stands for a process that is frozen. */
export function member(options: Partial<HarnessOptions> & Pick<HarnessOptions, "store">) {
  const clock = (options.clock as ManualClock | undefined) ?? manualClock();
  const errors: Error[] = [];
  const model = options.model ?? echoModel();
  const harness = createHarness({
    workflows: [echo, reviewed],
    approver: () => "pending",
    onError: (error) => errors.push(error),
    ...options,
    model,
    clock,
  });
  onTestFinished(() => {
    (model as { open?(): void }).open?.();
    return harness.close();
  });
  return Object.assign(harness, { clock, errors });
}

/** A real process that works on one run at a time: see worker-process.ts. */
export function workerProcess(where: StoreDescription, hasQueue: boolean, leaseMs = LEASE_MS) {
  const settings = JSON.stringify({ where, hasQueue, leaseMs });
  const child = fork(new URL("worker-process.ts", import.meta.url), [settings], { execArgv: ["--import", "tsx"] });
  onTestFinished(() => void child.kill("SIGKILL"));
  return child;
}

export const eventually = (isDone: () => unknown) => until(isDone.toString(), async () => isDone());

export const hasStatus = async (harness: Harness, runId: string, status: string) =>
  (await harness.get(runId)).status === status;

/** Lets an idle worker sweep `count` times, a second apart. It has one timer, which it sets when a sweep is over. */
export async function sweeps({ clock }: { clock: ManualClock }, count = 1): Promise<void> {
  for (let done = 0; done < count; done++) {
    await eventually(() => clock.pending() > 0);
    await clock.advance(1_000);
  }
  await eventually(() => clock.pending() > 0);
}

/** Moves the clocks on in small steps until something has happened. */
export function tickUntil(members: { clock: ManualClock }[], isDone: () => unknown): Promise<void> {
  return until(isDone.toString(), async () => {
    if (await isDone()) return true;
    for (const { clock } of members) await clock.advance(250);
  });
}

export async function approve(harness: Harness, runId: string) {
  const [request] = await harness.approvals.list({ runId });
  const reviewer = { id: "reviewer", roles: ["approver"], tenant: request!.tenant };
  return harness.approvals.decide(request!.id, { digest: request!.digest, reviewer, decision: "approve" });
}

/** Counts the calls of each of an object's methods. */
export function counted<T extends object>(target: T): T & { counts: Record<string, number> } {
  const counts: Record<string, number> = {};
  const entries = Object.entries(target).map(([name, value]) => {
    const count = (...args: unknown[]) => ((counts[name] = (counts[name] ?? 0) + 1), value(...args));
    return [name, typeof value === "function" ? count : value];
  });
  return { ...Object.fromEntries(entries), counts };
}

/** A queue that loses everything. With it, `start` stores a run and leaves it due. */
export const offerOnly = (): Queue => ({
  enqueue: async () => {},
  missing: async (runIds) => runIds,
  withdraw: async () => {},
  take: async function* () {},
  close: async () => {},
});
