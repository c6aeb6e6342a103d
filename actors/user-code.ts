import { type Awaitable, isPending } from "../contract/awaitable.ts";
import type { CheckResult } from "../contract/checks.ts";
import { messageOf, PawlError } from "../contract/errors.ts";
import { type Guards, listGuards } from "../contract/guard.ts";
import type { Ref } from "../contract/record.ts";
import type { Verdict } from "../contract/scope.ts";
import { redactText } from "../tools/personal-data/index.ts";
import type { Job, Services } from "./job.ts";

// Users' functions may throw, hang or return nonsense. These bound and read what they do.

const LONGEST_ERROR = 2_000;

/** For work that nothing but its time limit stops. */
export const NEVER: AbortSignal = new AbortController().signal;

type Patience = Pick<Job, "services" | "signal">;

/** Fails if the work takes too long, or once its result is not wanted. Work that is done at once sets no timer. */
export function within<T>(
  { services, signal }: Patience,
  work: () => Awaitable<T>,
  timeoutMs = services.timeouts.codeMs,
): Awaitable<T> {
  const result = work();
  if (!isPending(result)) return result;
  return new Promise<T>((resolve, reject) => {
    const stop = (): void => {
      cancel();
      signal.removeEventListener("abort", abort);
    };
    const fail = (error: unknown): void => {
      stop();
      reject(error);
    };
    const abort = (): void => fail(new Error("The run is no longer this worker's."));
    const cancel = services.clock.after(timeoutMs, () => fail(new Error(`No answer within ${timeoutMs} ms.`)));
    // Everyone shares that one signal, and adding a listener takes longer the more it has.
    if (signal !== NEVER) signal.addEventListener("abort", abort);
    result.then((value) => {
      stop();
      resolve(value);
    }, fail);
    if (signal.aborted) queueMicrotask(abort);
  });
}

/** Undefined where `within` would fail. */
export async function ifWithin<T>(job: Patience, work: () => Awaitable<T>, timeoutMs: number): Promise<T | undefined> {
  try {
    return await within(job, work, timeoutMs);
  } catch {
    return undefined;
  }
}

/** Text that is fit for a log. A detector that throws has vouched for nothing. */
export function scrub({ detectors }: Pick<Services, "detectors">, text: string): string {
  try {
    return redactText(text, detectors);
  } catch {
    return "[withheld]";
  }
}

export function errorText(services: Pick<Services, "detectors">, error: unknown): string {
  // Cut once before redacting, to bound the work, and again after, so that no half of an address is left at the edge.
  return scrub(services, messageOf(error).slice(0, 2 * LONGEST_ERROR)).slice(0, LONGEST_ERROR);
}

export function keepError(job: Job, error: unknown): Ref {
  return job.payloads.put(errorText(job.services, error));
}

/** The store's trouble is not the workflow's fault: the run must stay as it is, and not fail. */
export function isStoreFault(error: unknown): boolean {
  return error instanceof PawlError && ["store_unavailable", "store_unsafe", "record_corrupt"].includes(error.code);
}

export interface Judgement {
  status: "passed" | "failed" | "errored";
  message: string;
}

function readVerdict(code: string, verdict: unknown): Judgement {
  if (verdict === true) return { status: "passed", message: "" };
  if (typeof verdict === "string" || verdict === false)
    return { status: "failed", message: verdict || `The check "${code}" failed.` };
  return { status: "errored", message: `The check "${code}" gave no verdict. It must return true, false or a string.` };
}

export async function ask(job: Patience, code: string, test: () => Verdict, timeoutMs?: number): Promise<Judgement> {
  try {
    return readVerdict(code, await within(job, test, timeoutMs));
  } catch (error) {
    return {
      status: "errored",
      message: `The check "${code}" could not be completed: ${errorText(job.services, error)}`,
    };
  }
}

interface Objection extends Judgement {
  /** What the chart is told of it. */
  refusal: { code: string; detail: Ref; checks: CheckResult[] };
}

/** Asks named guards in order, and gives the first that does not pass. */
export async function firstObjection<Test>(
  job: Job,
  guards: Guards<Test> | undefined,
  onFail: "reject" | "clarify",
  call: (test: Test) => Verdict,
): Promise<Objection | undefined> {
  for (const { code, test, owner, version } of listGuards(guards)) {
    const { status, message } = await ask(job, code, () => call(test));
    if (status === "passed") continue;
    const checks: CheckResult[] = [{ code, layer: "invocation", status, onFail, owner, version }];
    return { status, message, refusal: { code, detail: job.payloads.put(message), checks } };
  }
  return undefined;
}
