import type { Completion } from "pawl";
import type { Fact, Reviewer } from "../../run/events.ts";
import type { RunContext, RunRecord } from "../../run/record.ts";
import type { Setting } from "./settings.ts";

/** The workflow's own functions, the model, the approver, the ledger and the database. The last five are asked only when a cue names them. */
export type Hook =
  | "admission"
  | "requires"
  | "context"
  | "model"
  | "fallback"
  | "tool"
  | "approver"
  | "ledger"
  | "database"
  | "resolve"
  | "inputGuard"
  | "check"
  | "guardrail"
  | "evidence";

/** What a child does, once it is let go. */
export type ChildFate = "is accepted" | "fails" | "waits";

/** What is done to a run from outside. */
export type Act =
  | { kind: "cancel" | "answer" | "wake" | "stall" | "crash" | "receipt" | "steer" }
  | { kind: "complete"; callId: string; completion: Completion }
  | { kind: "release"; child: string; fate: ChildFate }
  | { kind: "reconcile"; callId: string; happened: boolean }
  | {
      kind: "decide";
      request: number;
      decision: "approve" | "reject" | "revise" | "transfer";
      /** Of this version. Its migration changes the input if it is 3. */
      afterDeploy?: 2 | 3;
      isBlocked?: boolean;
      /** Who decides, and the candidate that they put in place of the model's. */
      reviewer: Reviewer;
      value?: unknown;
    };

/** One thing that can happen next, in both worlds: as events for the chart, and as the way to make it really happen. */
export interface Cue {
  /** Its name. XState takes a cue for an event. */
  type: string;
  facts: Fact[];
  /** The time moves on to this first. */
  atMs?: number;
  /** The hook that gives `value`, or throws it. With neither a hook nor an act, the runtime does this by itself. */
  hook?: Hook;
  value?: unknown;
  act?: Act;
  /** It has no act, and still is no result of the open effect. */
  isFromChild?: true;
}

/** A node of the graph. */
export interface Waypoint {
  record: RunRecord;
  /** How it was reached. */
  cue?: Cue;
  edges: Edge[];
  /** A worker that has lost the run is still inside a write. */
  straggler?: string;
}

export interface Edge {
  transition?: string;
  from: string;
  to: string;
  reason: string;
}

export type Cues = (place: Waypoint, setting: Setting) => (Cue | false | undefined)[];

export const down = new Error("It is down.");

export const silently = (type: string, fact: Fact): Cue => ({ type, facts: [fact] });
export const through = (hook: Hook, type: string, value: unknown, fact: Fact): Cue => ({
  type,
  hook,
  value,
  facts: [fact],
});

/** From a new run to its end. Each place holds the cue that led to it. */
export type Path = Waypoint[];

export const storyOf = (path: Path): string =>
  path.flatMap(({ cue }) => (cue?.hook || cue?.act ? [cue.type] : [])).join("; ");

/** One check in a run may give no answer. */
export const mayGoUnanswered = ({ spent }: RunContext, { mishaps }: Setting): boolean =>
  mishaps.includes("unanswered") && !spent.checkRetries;
