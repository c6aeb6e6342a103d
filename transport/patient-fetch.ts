import { subscribe } from "node:diagnostics_channel";

// Node's fetch gives up on a response that is silent for 300 s, before its headers or after them,
// and a reasoning model can be silent for longer. Pawl never sees the fetch inside a model object,
// and a global dispatcher would change every other request in the process. So a call that may take
// longer is marked with a header, and the limits are lifted from just those requests as Node
// announces them. The call's own deadline still aborts them.

/** Node's limit. */
export const LONGEST_SILENCE_MS = 300_000;

const MARK = "x-pawl-long-call";

interface UndiciRequest {
  /** Names and values in turn, or one string in older versions. */
  headers?: string | unknown[];
  headersTimeout?: number;
  bodyTimeout?: number;
}

function liftLimits(message: unknown): void {
  const { request } = message as { request?: UndiciRequest };
  if (!request?.headers?.includes?.(MARK)) return;
  request.headersTimeout = 0;
  request.bodyTimeout = 0;
}

let isSubscribed = false;

/** The headers to send with a call that has this deadline, if it needs any. */
export function headersForDeadline(timeoutMs: number): Record<string, string> | undefined {
  if (timeoutMs <= LONGEST_SILENCE_MS) return undefined;
  if (!isSubscribed) subscribe("undici:request:create", liftLimits);
  isSubscribed = true;
  return { [MARK]: "1" };
}
