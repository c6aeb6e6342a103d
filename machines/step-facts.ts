import { withoutGaps } from "../base/json.ts";
import type { AskedRequest, StepFacts } from "../run/control-event.ts";
import type { RunEvent } from "../run/events.ts";
import type { OpenRequest, RunContext } from "../run/record.ts";
import { reservingCall } from "../run/turn.ts";

// A record keeps only what its run still needs. What came from outside, and would be lost with it, goes in the log.

export function askedIn({ number, kind, subject, plan, gate, calls, duplicateOf }: OpenRequest): AskedRequest {
  const tool = kind === "call" ? calls[0]?.tool : undefined;
  const isRepeat = duplicateOf === undefined ? undefined : true;
  return withoutGaps<AskedRequest>({ number, kind, subject, plan, role: gate.role, by: gate.by, tool, isRepeat });
}

/** `context` is the one that the event met. */
export function factsOfTrigger(context: RunContext, event: RunEvent): StepFacts | undefined {
  switch (event.type) {
    case "prompt.ready":
    case "calls.proposed":
      return event.package && !context.package ? { context: event.package.data } : undefined;
    case "request.built":
      return event.busy && { busy: withoutGaps(event.busy) };
    case "model.failed": {
      const { retryAfterMs, isBusy, limit, outputLimit, ceiling, paused } = event;
      return { failure: withoutGaps({ retryAfterMs, isBusy, limit, outputLimit, ceiling, paused: paused?.reply }) };
    }
    case "call.reserved": {
      const { id: callId = "", needs = [] } = reservingCall(context) ?? {};
      return { reservation: { callId, needs, outcome: event.outcome } };
    }
    case "call.completed":
    case "receipt.arrived":
      return { outcome: withoutGaps(event.outcome) };
    default:
      return undefined;
  }
}
