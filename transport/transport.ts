import { getEventListeners } from "node:events";
import { type Clock, pause } from "../base/clock.ts";
import { dig } from "../base/json.ts";
import {
  type LanguageModel,
  type ModelFailure,
  type ModelOutcome,
  type ModelRequest,
  TRANSIENT_FAILURES,
} from "../base/model.ts";
import { toCallOptions } from "./call-options.ts";
import { type Draft, type TextListener, takeResult, takeStream } from "./draft.ts";
import { classify } from "./failures/classification.ts";
import { scrub } from "./failures/provider-words.ts";
import type { SpecModel } from "./model-spec.ts";
import { boundOutputTokens } from "./output-options.ts";
import { headersForDeadline, LONGEST_SILENCE_MS } from "./patient-fetch.ts";
import { conclude } from "./reply.ts";
import { sourcesIn } from "./sources.ts";
import { NO_USAGE, usageOf } from "./usage.ts";

export interface CallOptions {
  clock: Clock;
  /** One deadline for the whole call, its retries and their waits included. */
  timeoutMs: number;
  /** The most requests to make. 1 means no retry. */
  attempts: number;
  signal?: AbortSignal;
  /** Asks for a stream, and receives its text as it comes. */
  onText?: TextListener;
  /** With `onText`: receives the reasoning too. */
  onReasoning?: TextListener;
  /** Keeps with the reply what it cites. */
  wantsSources?: boolean;
}

const FIRST_BACKOFF_MS = 250;
const LONGEST_BACKOFF_MS = 8_000;

const aborted = (): ModelFailure => ({ code: "call_aborted", message: "The model call was aborted." });

/**
 * After a short deadline, silence or a stall is most likely a lost request, and worth another. A model
 * that was still writing, or that had minutes, would be as slow again.
 */
function timedOut(draft: Draft | undefined, { clock, timeoutMs }: CallOptions): ModelFailure {
  const wasWriting = clock.now() - (draft?.heardAtMs ?? -Infinity) <= timeoutMs / 4;
  const failure: ModelFailure = { code: "model_timeout", message: `The model did not finish within ${timeoutMs} ms.` };
  if (!wasWriting && timeoutMs < LONGEST_SILENCE_MS) return failure;
  const advice = "If it needs longer, raise transport.timeoutMs and budget.activeMs.";
  return { ...failure, message: `${failure.message} ${advice}`, neededMoreTime: true };
}

/** The one way to a model. It never rejects, and never outlasts its deadline, whatever the model does. */
export function callModel(model: LanguageModel, request: ModelRequest, options: CallOptions): Promise<ModelOutcome> {
  const { clock, timeoutMs, attempts, signal } = options;
  if (signal?.aborted) return Promise.resolve({ ok: false, failure: aborted(), usage: NO_USAGE });

  return new Promise((resolve) => {
    const deadlineAtMs = clock.now() + timeoutMs;
    const controller = new AbortController();
    let inFlight: Draft | undefined;

    const finish = (outcome: ModelOutcome): void => {
      cancelDeadline();
      signal?.removeEventListener("abort", onAbort);
      resolve(outcome);
    };
    const giveUp = (failure: ModelFailure): void => {
      const usage = inFlight ? usageOf(inFlight.usage, request, inFlight.bytes) : NO_USAGE;
      finish({ ok: false, failure, usage });
      controller.abort();
    };
    const onAbort = (): void => giveUp(aborted());
    const cancelDeadline = clock.after(timeoutMs, () => giveUp(timedOut(inFlight, options)));
    signal?.addEventListener("abort", onAbort);

    const retry = async (): Promise<void> => {
      for (let attempt = 1; !controller.signal.aborted; attempt++) {
        const draft: Draft = { content: [], bytes: 0 };
        inFlight = draft;
        const outcome = await requestOnce(model, request, draft, options, controller.signal);
        inFlight = undefined;
        // A hold and a budget's allowance cover one paid request. Another is the chart's to decide on, as a replay.
        const wasFree = !draft.shown && outcome.usage.inputTokens + outcome.usage.outputTokens === 0;
        const waitMs = attempt < attempts && wasFree ? waitBeforeRetry(outcome, attempt) : Infinity;
        if (clock.now() + waitMs >= deadlineAtMs) return finish(outcome);
        await pause(clock, waitMs, controller.signal);
      }
    };
    retry().catch(() =>
      finish({
        ok: false,
        failure: { code: "provider_rejected", message: "The request is not valid JSON data." },
        usage: NO_USAGE,
      }),
    );
  });
}

function waitBeforeRetry(outcome: ModelOutcome, attempt: number): number {
  if (outcome.ok || !TRANSIENT_FAILURES.has(outcome.failure.code)) return Infinity;
  return outcome.failure.retryAfterMs ?? Math.min(FIRST_BACKOFF_MS * 2 ** (attempt - 1), LONGEST_BACKOFF_MS);
}

async function requestOnce(
  model: LanguageModel,
  request: ModelRequest,
  draft: Draft,
  { clock, timeoutMs, onText, onReasoning, wantsSources }: CallOptions,
  signal: AbortSignal,
): Promise<ModelOutcome> {
  let streamOpened = false;
  try {
    const options = toCallOptions(request, model, signal);
    const headers = headersForDeadline(timeoutMs);
    if (headers) options.headers = { ...options.headers, ...headers };
    if (onText) {
      const { stream, response } = await (model as SpecModel).doStream({ ...options, includeRawChunks: true });
      streamOpened = true;
      await takeStream(draft, stream, { onText, onReasoning, signal, clock }, request.maxOutputTokens);
      // A server that ignores `stream` answers in one piece, in which the package finds no event.
      const isWhole = String(dig(response, "headers", "content-type")).startsWith("application/json");
      if (isWhole && draft.content.length === 0 && draft.finish?.unified === "interrupted")
        draft.finish = { unified: "error", raw: "malformed_stream" };
    } else {
      takeResult(draft, await (model as SpecModel).doGenerate(options));
    }
    const outcome = conclude(draft, request);
    const sources = wantsSources ? sourcesIn(draft.content) : [];
    if (outcome.ok && sources.length > 0) outcome.reply.sources = sources;
    return outcome;
  } catch (error) {
    const { failure, billable, usage } = classify(error, {
      nowMs: clock.now(),
      // Fetch listens to the signal, and nothing before it does.
      wasSent: streamOpened || getEventListeners(signal, "abort").length > 0,
      stream: draft.bytes > 0 ? "flowing" : streamOpened ? "open" : "none",
      outputTokens: request.maxOutputTokens === undefined ? 0 : boundOutputTokens(request),
      scrub: (explanation) => scrub(explanation, request.messages, model.modelId),
    });
    return { ok: false, failure, usage: billable ? usageOf(draft.usage ?? usage, request, draft.bytes) : NO_USAGE };
  }
}
