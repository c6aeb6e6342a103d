import { PawlError } from "../../base/errors.ts";
import { isObject } from "../../base/json.ts";
import { lazy } from "../../base/lazy.ts";
import { DEFAULT_BUDGET } from "../budget.ts";
import { BLANK_CONTEXT, FORMAT, type RunRecord, recordSchema } from "../record.ts";
import { isTerminal } from "../states.ts";
import { fromPages, toPages } from "./pages.ts";
import type { Payloads } from "./payloads.ts";

export function corrupt(runId: string, what: string): PawlError {
  return new PawlError(
    "record_corrupt",
    `Run ${runId} can't be read: ${what}. Restore it from a backup; it is unchanged, and other runs are not affected.`,
  );
}

export function parseJson(runId: string, text: string, what: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    throw corrupt(runId, `${what} is not JSON`);
  }
}

/** As much of a record as has to be trusted before the schema has seen it. */
interface Unchecked {
  format?: unknown;
  context?: {
    run?: { request?: unknown };
    turn?: { calls?: unknown };
    requests?: unknown;
    feedback?: { afterCall?: unknown };
    callCount?: unknown;
    limits?: object;
  };
}

/** The salt of a record that may be damaged in other ways. */
export function saltIn(text: string): string | undefined {
  return /"salt":\s*"(\w+)"/.exec(text)?.[1];
}

/** Format 1 kept no conversation. Its run gets one with its next request, from the turns that it has. */
function fromFormat1(record: Unchecked): Unchecked {
  const { request, ...run } = record.context?.run ?? {};
  const { feedback, callCount } = record.context ?? {};
  const { throttles, checkRetries, compactions, steers } = DEFAULT_BUDGET;
  // Feedback that the model has since answered with tool calls must not come again as the last word.
  const isAnswered = typeof callCount === "number" && feedback?.afterCall !== `c${callCount}`;
  const context = {
    ...record.context,
    run: { ...run, rawInput: request },
    feedback: isAnswered ? undefined : feedback,
    limits: { throttles, checkRetries, compactions, steers, ...record.context?.limits },
  };
  return { ...record, format: 2, context } as Unchecked;
}

const schema = lazy(recordSchema);

/** A finished run's record is whole, since it has to outlive the run's payloads. */
export function writeRecord(record: RunRecord, payloads: Payloads): string {
  const { turn, requests } = record.context;
  if (!turn || isTerminal(record.state)) return JSON.stringify(record);
  const context = {
    ...record.context,
    turn: { ...turn, calls: toPages(payloads, turn.calls, (_, at) => at) },
    requests: requests && toPages(payloads, requests, ({ number }) => number),
  };
  return JSON.stringify({ ...record, context });
}

/** Reads a record of any format as one of the present format. `payloads` are asked only for a turn of many calls. */
export async function readRecord(runId: string, text: string, payloads: Payloads): Promise<RunRecord> {
  const json = parseJson(runId, text, "its record");
  const found: Unchecked = isObject(json) ? json : {};
  if (typeof found.format === "number" && found.format > FORMAT) {
    throw new PawlError(
      "format_too_new",
      `Run ${runId} was stored in format ${found.format}, and this Pawl reads up to ${FORMAT}. Upgrade Pawl; the run is unchanged.`,
    );
  }
  const { context } = found;
  if (isObject(context?.turn)) {
    const lists = await fromPages(payloads, [context.turn.calls, context.requests]).catch((error: unknown) => {
      // Its advice would be to cancel the run, which takes a record.
      throw error instanceof PawlError && error.code === "record_corrupt"
        ? corrupt(runId, "a page of its calls is missing")
        : error;
    });
    [context.turn.calls, context.requests] = lists;
  }
  const { data, error } = schema().safeParse(found.format === 1 ? fromFormat1(found) : json);
  if (error) throw corrupt(runId, `${error.issues[0]?.path.join(".") || "its record"} is not valid`);
  if (data.context.run.id !== runId) throw corrupt(runId, "it holds another run's record");
  return { ...data, context: { ...BLANK_CONTEXT, ...data.context } };
}
