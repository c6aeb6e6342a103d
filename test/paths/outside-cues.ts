import { deadlineOf, isBackingOff } from "../../machines/step.ts";
import { maySteer } from "../../guards/conversation.ts";
import { digestOf } from "../../run/approval.ts";
import type { Fact } from "../../run/events.ts";
import type { OpenRequest, RunContext } from "../../run/record.ts";
import { POLICY, termsOf } from "./call-cues.ts";
import type { Act, Cue, Cues, Waypoint } from "./cue.ts";
import { pendingCues } from "./pending-cues.ts";
import { LEASE_MS, type Setting } from "./settings.ts";

// What people, clocks and crashes can do to a run.

/** Longer than any backoff, whose exact length depends on the run's id. */
const BACKOFF_MS = 10_000;

const by = (act: Act, type: string, fact: Fact, atMs?: number): Cue => ({ type, act, facts: [fact], atMs });

function decisions(context: RunContext, setting: Setting, open: OpenRequest, mayDeploy: boolean): (Cue | false)[] {
  const request = open.number;
  const reviewer = { id: `reviewer ${open.votes?.length ?? 0}`, roles: ["approver", "manager"] };
  const decide = (decision: "approve" | "reject" | "revise" | "transfer", more = {}, name = ""): Cue => {
    const fact = {
      request,
      decision,
      digest: digestOf(context.run, open),
      reviewer,
      signature: reviewer.id,
      policy: POLICY,
      to: "legal",
    };
    const subject = open.kind === "call" ? `call ${Number(open.toolCallId) + 1}` : `the ${open.kind}`;
    return by(
      { kind: "decide", request, decision, reviewer, ...more },
      `a reviewer says ${decision} to ${subject}${name}`,
      {
        type: "approval.decided",
        ...fact,
      },
    );
  };
  const blocked = decide("approve", { isBlocked: true }, ", which is now blocked");
  Object.assign(blocked.facts[0]!, { hardFailure: { code: "needs_reject" } });
  const corrected = decide("approve", { value: { verdict: "corrected" } }, ", and corrects it");
  const terms = setting.quorum ? termsOf(setting, "corrected", []) : undefined;
  Object.assign(corrected.facts[0]!, { value: "corrected", terms });
  const deployed = decide("approve", { afterDeploy: 2 }, ", after a deploy");
  deployed.facts.unshift({ type: "run.migrated", workflowVersion: 2, policy: context.policy });
  const changed = decide("approve", { afterDeploy: 3 }, ", after a deploy that changes the input");
  changed.facts.unshift({ type: "run.migrated", workflowVersion: 3, input: "changed", policy: context.policy });
  return [
    decide("approve"),
    decide("reject"),
    decide("revise"),
    decide("transfer"),
    open.kind !== "call" && blocked,
    open.kind === "candidate" && !open.plan && !context.corrected && corrected,
    mayDeploy && deployed,
    mayDeploy && changed,
  ];
}

/** Others can act only on what is committed, so only where the runtime rests or waits for something slow. */
function isExposed({ record: { effect, context }, cue }: Waypoint): boolean {
  if (effect?.actor !== "screening")
    return !effect || ["invocation", "reservation", "dispatch", "approval"].includes(effect.actor);
  return cue?.act?.kind === "decide" && context.turn!.calls.some(({ status }) => status === "granted");
}

export const outsideCues: Cues = (place, setting) => {
  const { mishaps } = setting;
  if (!isExposed(place)) return [];
  const { record, straggler } = place;
  const { state, effect, context } = record;
  const { nowMs, requests = [], untilMs = 0 } = context;
  const passed: Fact = { type: "deadline.passed" };
  if (state === "recoverable" && untilMs <= nowMs) return [{ type: "there is no backoff", facts: [passed] }];

  if (context.retryAtMs !== undefined) return [by({ kind: "wake" }, "the pause ends", passed, nowMs + BACKOFF_MS)];

  const dueAtMs = isBackingOff(record) ? Math.max(nowMs + BACKOFF_MS, untilMs) : deadlineOf(record);
  const isDueFirst = !effect || (mishaps.includes("lifetime") && dueAtMs !== undefined);
  const unknown = state === "awaitingReconciliation" && context.turn?.calls.find(({ status }) => status === "unknown");
  const reconcile = (callId: string, happened: boolean, atMs?: number): Cue =>
    by(
      { kind: "reconcile", callId, happened },
      `an operator says it ${happened ? "happened" : "did not happen"}`,
      { type: "call.reconciled", callId, happened },
      atMs,
    );
  const mayCrash = mishaps.includes("crash") && effect !== undefined && state !== "screening";
  const isWriting = context.turn?.calls.some(({ status, tool }) => status === "running" && tool === "write");
  const awaitsReceipt = unknown
    ? unknown.id === straggler
    : context.ruledOut?.some(({ callId }) => callId === straggler);
  return [
    ...requests.flatMap((open) =>
      decisions(context, setting, open, mishaps.includes("deploy") && !effect && context.run.workflowVersion === 1),
    ),
    ...pendingCues(place, setting),
    state === "awaitingClarification" &&
      by({ kind: "answer" }, "the requester answers", {
        type: "clarification.answered",
        answer: `answer ${context.spent.clarifications}`,
      }),
    unknown && reconcile(unknown.id, true),
    unknown &&
      !mishaps.includes("lifetime") &&
      reconcile(unknown.id, false, Math.max(nowMs, unknown.deadlineAtMs ?? 0)),
    awaitsReceipt &&
      by({ kind: "receipt" }, "the stalled write returns", {
        type: "receipt.arrived",
        outcome: { callId: straggler!, status: "succeeded", result: "done" },
      }),
    isDueFirst && by({ kind: "wake" }, "the deadline passes", passed, dueAtMs),
    mishaps.includes("cancel") &&
      by({ kind: "cancel" }, "the run is cancelled", { type: "run.cancelled", code: "cancelled" }),
    mishaps.includes("steer") &&
      !context.steers &&
      maySteer(context) &&
      by({ kind: "steer" }, "the requester steers", { type: "run.steered", message: "message" }),
    mayCrash && by({ kind: "crash" }, "the worker crashes", { type: "worker.lost" }, nowMs + LEASE_MS),
    mayCrash &&
      isWriting &&
      !straggler &&
      by({ kind: "stall" }, "the worker stalls", { type: "worker.lost" }, nowMs + LEASE_MS),
  ];
};
