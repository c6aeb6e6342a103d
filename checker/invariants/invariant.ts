import type { Call, OpenRequest, RunRecord } from "../../contract/record.ts";
import type { State } from "../../contract/states.ts";
import { callsOf } from "../../contract/turn.ts";
import type { Transition } from "../transition.ts";

// No invariant imports from guards/ or actions/. Each says in its own terms what those must bring about.

/** Gives what is wrong with a transition, or something falsy. */
export type Invariant = (transition: Transition) => string | false | undefined;

export function took({ moves }: Transition, from: State, to: State): boolean {
  return moves.some((move) => move.from === from && move.to === to);
}

export function entered({ moves }: Transition, state: State): boolean {
  return moves.some(({ from, to }) => to === state && from !== state);
}

export function callIn({ context }: RunRecord, id: string | undefined): Call | undefined {
  return callsOf(context).find((call) => call.id === id);
}

/** The open request that the event is about. */
export function requestOf({ event, before }: Transition): OpenRequest | undefined {
  return "request" in event ? before.context.requests?.find(({ number }) => number === event.request) : undefined;
}

/** The request that the event approves, with authority and under unchanged rules. */
export function approved(transition: Transition): OpenRequest | undefined {
  const { event, offer } = transition;
  if (event.type !== "approval.decided" || event.decision !== "approve" || offer.overreaches) return undefined;
  const request = requestOf(transition);
  return request?.policy === event.policy && !event.hardFailure ? request : undefined;
}
