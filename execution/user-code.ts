import { type Awaitable, isPending } from "../base/awaitable.ts";
import { messageOf, PawlError } from "../base/errors.ts";
import { type Guards, listGuards } from "../base/named-guards.ts";
import type { CheckResult } from "../run/checks.ts";
import type { Ref } from "../run/record.ts";
import type { Verdict } from "../run/scope.ts";
import { encodeWhatFits } from "../run/stored/encoding.ts";
import { redactText } from "../tools/personal-data/index.ts";
import type { Execution, Services } from "./execution.ts";

// Users' functions may throw, hang or return nonsense. These bound and read what they do.

const LONGEST_ERROR = 2_000;

/** For work that nothing but its time limit stops. */
export const NEVER: AbortSignal = new AbortController().signal;

type Patience = Pick<Execution, "services" | "signal">;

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
export async function ifWithin<T>(
  execution: Patience,
  work: () => Awaitable<T>,
  timeoutMs: number,
): Promise<T | undefined> {
  try {
    return await within(execution, work, timeoutMs);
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

export function keepError(execution: Execution, error: unknown): Ref {
  return execution.payloads.put(errorText(execution.services, error));
}

/** The tool has acted, so its receipt must be kept whatever it returned. */
export function keepOutput({ payloads, services }: Pick<Execution, "payloads" | "services">, output: unknown): Ref {
  try {
    return payloads.putText(encodeWhatFits(output));
  } catch (error) {
    return payloads.put(`The call succeeded, but its result could not be stored: ${errorText(services, error)}`);
  }
}

/** The store's trouble is not the workflow's fault: the run must stay as it is, and not fail. */
export function isStoreFault(error: unknown): boolean {
  return (
    error instanceof PawlError &&
    ["store_unavailable", "store_unsafe", "store_closed", "record_corrupt"].includes(error.code)
  );
}

export interface Judgement {
  status: "passed" | "failed" | "errored";
  message: string;
  /** It threw or hung, as when its database is away, so asking again may give a verdict. */
  unanswered?: boolean;
}

/** From a function of the user's that may well answer if it is asked again. */
export class NoAnswer extends Error {}

/** `within`, for a function that decides something and has no verdict to fail with. */
export async function consult<T>(execution: Patience, work: () => Awaitable<T>): Promise<T> {
  try {
    return await within(execution, work);
  } catch (error) {
    throw isStoreFault(error) ? error : new NoAnswer(messageOf(error));
  }
}

function readVerdict(code: string, verdict: unknown): Judgement {
  if (verdict === true) return { status: "passed", message: "" };
  if (typeof verdict === "string" || verdict === false)
    return { status: "failed", message: verdict || `The check "${code}" failed.` };
  return { status: "errored", message: `The check "${code}" gave no verdict. It must return true, false or a string.` };
}

export async function ask(
  execution: Patience,
  code: string,
  test: () => Verdict,
  timeoutMs?: number,
): Promise<Judgement> {
  try {
    return readVerdict(code, await within(execution, test, timeoutMs));
  } catch (error) {
    return {
      status: "errored",
      message: `The check "${code}" could not be completed: ${errorText(execution.services, error)}`,
      unanswered: true,
    };
  }
}

export interface GuardReport {
  /** The result of each guard that was asked, and first of one that objected. Left out if there are none. */
  checks?: CheckResult[];
  /** From the guard that did not pass. `refusal` is what the chart is told of it. */
  objection?: Judgement & { refusal: { code: string; detail: Ref; checks: CheckResult[]; unanswered?: boolean } };
}

/** Asks named guards in order, until one does not pass. */
export async function askGuards<Test>(
  execution: Execution,
  guards: Guards<Test> | undefined,
  onFail: "reject" | "clarify",
  call: (test: Test) => Verdict,
): Promise<GuardReport> {
  const checks: CheckResult[] = [];
  for (const { code, test, owner, version } of listGuards(guards)) {
    const { status, message, unanswered } = await ask(execution, code, () => call(test));
    const result: CheckResult = { code, layer: "invocation", status, onFail, owner, version };
    if (status === "passed") {
      checks.push(result);
      continue;
    }
    checks.unshift(result);
    return {
      checks,
      objection: { status, message, refusal: { code, detail: execution.payloads.put(message), checks, unanswered } },
    };
  }
  return checks.length > 0 ? { checks } : {};
}
