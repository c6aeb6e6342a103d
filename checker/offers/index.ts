import type { RunContext, RunRecord } from "../../run/record.ts";
import { type ActorName, isTerminal, isWaiting } from "../../run/states.ts";
import { callsOf } from "../../run/turn.ts";
import type { World } from "../world.ts";
import { dispatch, screening } from "./calls.ts";
import { validation } from "./candidate.ts";
import { steering } from "./conversation.ts";
import { approval, decisions, expiresAt } from "./decisions.ts";
import type { Offer, Reports } from "./offer.ts";
import { completionDeadlines, completionOf, completions } from "./pending.ts";
import { needsOf, reservation } from "./reservations.ts";
import { admission, clearance, fallback, invocation, preparation, routing } from "./task.ts";

const REPORTS: Record<ActorName, Reports> = {
  admission,
  routing,
  preparation,
  clearance,
  invocation,
  validation,
  fallback,
  screening,
  reservation,
  dispatch,
  approval,
};

const CANCEL: Offer = { says: "the run is cancelled", fact: { type: "run.cancelled", code: "cancelled" } };
const SUPERSEDE: Offer = { says: "the run is superseded", fact: { type: "run.cancelled", code: "superseded" } };
const CRASH: Offer = { says: "the worker dies", fact: { type: "worker.lost" } };
const FAULT: Offer = { says: "a function of the workflow throws", fact: { type: "actor.faulted" } };
const NO_ANSWER: Offer = {
  says: "a function that the run has to consult gives no answer",
  fact: { type: "actor.faulted", unanswered: true },
};
/** For `requires`, a route's `when`, and a gate's `evidence`. */
const CONSULTING: ActorName[] = ["routing", "validation", "screening"];
/** The runtime lets no throw of these reach the chart. */
const FAULTLESS: ActorName[] = ["admission", "reservation", "dispatch"];
const LIFETIME: Offer = { says: "the run's lifetime ends", fact: { type: "deadline.passed" }, endsLifetime: true };
const EARLY: Offer = { says: "a timer fires early", fact: { type: "deadline.passed" }, void: "stale" };
const ANSWER: Offer = { says: "the requester answers", fact: { type: "clarification.answered", answer: "answer" } };
const OVERRULING: Offer = {
  says: "a receipt arrives for a write that an operator ruled out",
  fact: { type: "receipt.arrived", outcome: { callId: "ruled out", status: "succeeded", result: "receipt" } },
  ruledOut: "ruled out",
  onlyAfter: ["toolCalls", 1],
  isAside: true,
};

function overrulings({ tools }: World): Offer[] {
  const writes = tools.flat().filter(({ risk }) => risk !== "read");
  const needs = writes.map((tool) => needsOf(tool, true)).find(Boolean);
  const offers = writes.length > 0 ? [OVERRULING] : [];
  if (writes.some(({ deferral }) => deferral)) {
    const says = "the token comes back for a write that an operator ruled out";
    offers.push({ ...OVERRULING, says, fact: completionOf("ruled out", "succeeded") });
  }
  return needs ? offers.flatMap((offer) => [offer, { ...offer, freed: { id: "freed", needs } }]) : offers;
}

/** Where it leads is a run of another version, which has a check of its own. */
function migration({ run, policy }: RunContext): Offer {
  const fact = { type: "run.migrated", workflowVersion: run.workflowVersion + 1, input: "new input", policy } as const;
  return { says: "a migration changes the input", fact, isAside: true };
}

/** When the wait, the backoff or the postponement that the run is in ends. */
export function waitEndsAt({ state, context }: RunRecord): number | undefined {
  const { requests, retryAtMs, untilMs } = context;
  if (state === "awaitingApproval") return requests && Math.min(retryAtMs ?? Infinity, ...requests.map(expiresAt));
  return isWaiting(state) || state === "recoverable" ? untilMs : retryAtMs;
}

/** The first of all the run's deadlines but its lifetime. */
export function nextDeadline(record: RunRecord): number {
  return Math.min(waitEndsAt(record) ?? Infinity, ...completionDeadlines(record.context));
}

function expiry(record: RunRecord): Offer[] {
  const { state, context } = record;
  const atMs = nextDeadline(record);
  if (atMs === Infinity) return [];
  const own = state === "recoverable" || context.retryAtMs !== undefined ? "the backoff ends" : "the wait expires";
  const says = atMs === waitEndsAt(record) ? own : "a pending call expires";
  return [{ says, fact: { type: "deadline.passed" }, atMs: Math.max(atMs, context.nowMs) }];
}

function fromActor(world: World, record: RunRecord): Offer[] {
  const { state, context, effect } = record;
  if (!effect) return [{ ...FAULT, says: "work that was given up reports back", effectId: 0, void: "stale" }];
  const reports = REPORTS[effect.actor](world, context, record);
  const [usual] = reports;
  if (!FAULTLESS.includes(effect.actor)) reports.push(FAULT);
  if (CONSULTING.includes(effect.actor)) reports.push(NO_ANSWER);
  if (usual && !isWaiting(state))
    reports.push({
      ...usual,
      says: `${usual.says}, as the active time runs out`,
      tookMs: world.definition.budget.activeMs,
    });
  if (usual && (effect.actor === "invocation" || effect.actor === "clearance"))
    reports.push({ ...usual, says: `${usual.says}, after the lifetime has ended`, endsLifetime: true, void: "late" });
  const offers: Offer[] = reports.map((offer) => ({ ...offer, effectId: effect.id }));
  if (usual) offers.push({ ...usual, says: `late or twice: ${usual.says}`, effectId: effect.id - 1, void: "stale" });
  // Until it is admitted a run is not stored, so nobody can take it over.
  return state === "received" ? offers : [...offers, CRASH];
}

function answers({ spent, untilMs, answers: earlier = [] }: RunContext): Offer[] {
  const unnumbered = { type: "clarification.answered" as const, answer: `answer ${earlier.length + 1}` };
  const fact = { ...unnumbered, number: spent.clarifications };
  return [
    { ...ANSWER, fact: unnumbered },
    ...earlier.map(
      ({ answer }): Offer => ({ says: "an answer comes twice", fact: { ...unnumbered, answer }, void: "stale" }),
    ),
    { says: "the requester answers the question by its number", fact },
    {
      says: "the requester answers an earlier question",
      fact: { ...fact, number: (fact.number ?? 0) - 1 },
      void: "stale",
    },
    { says: "the requester answers too late", fact, atMs: untilMs, void: "late" },
  ];
}

function reconciliations(context: RunContext): Offer[] {
  const { nowMs, untilMs = Infinity } = context;
  return callsOf(context).flatMap(({ id: callId, tool, status, deadlineAtMs = nowMs, dispatches }): Offer[] => {
    const ruling = (happened: boolean, when = ""): Offer => ({
      says: `an operator says that ${tool} ${happened ? "happened" : "did not happen"}${when}`,
      fact: { type: "call.reconciled", callId, happened },
    });
    const receipt = (outcome: "succeeded" | "failed"): Offer => ({
      says: `a late receipt says that ${tool} ${outcome}`,
      fact: { type: "receipt.arrived", outcome: { callId, status: outcome } },
    });
    if (status !== "unknown") return [ruling(true), receipt("succeeded")].map((offer) => ({ ...offer, void: "stale" }));
    return [
      ruling(true),
      { ...ruling(false), atMs: Math.max(nowMs, deadlineAtMs), void: deadlineAtMs < untilMs ? undefined : "late" },
      ...(nowMs < deadlineAtMs
        ? [{ ...ruling(false, ", while it may still be running"), void: "stale" as const }]
        : []),
      { ...ruling(true, ", too late"), atMs: untilMs, void: "late" },
      receipt("succeeded"),
      // It speaks for one dispatch, and another may have acted.
      { ...receipt("failed"), void: dispatches === 1 ? undefined : "stale" },
    ];
  });
}

/** What is meant for a wait that the run is not in. */
function strays({ state, context }: RunRecord): Offer[] {
  const callId = callsOf(context).find(({ status }) => status === "running")?.id;
  const offers: Offer[] = state === "awaitingClarification" ? [] : [{ ...ANSWER, says: "an answer comes unasked" }];
  if (callId !== undefined) {
    offers.push(
      { says: "an operator rules on a running call", fact: { type: "call.reconciled", callId, happened: true } },
      { says: "an old receipt arrives", fact: { type: "receipt.arrived", outcome: { callId, status: "succeeded" } } },
    );
  }
  if (!context.requests) {
    const fact = {
      type: "approval.decided",
      request: context.spent.approvals ?? 0,
      digest: "",
      decision: "approve",
    } as const;
    offers.push({ says: "a decision comes for a request that is not open", fact });
  }
  return offers.map((offer) => ({ ...offer, void: "stale" }));
}

/** Every class of thing that can happen to this record next. */
export function offersAt(world: World, record: RunRecord): Offer[] {
  const { state, context } = record;
  if (isTerminal(state)) {
    const late = [CANCEL, CRASH, FAULT, LIFETIME, ...strays(record), ...invocation(world, context).slice(0, 1)];
    late.push(...steering(record), { says: "a token comes back", fact: completionOf("c1", "succeeded") });
    return late.map((offer) => ({ ...offer, void: "ended" }));
  }
  const endings = [CANCEL, ...(world.keepsNames ? [SUPERSEDE] : []), LIFETIME].map(
    (offer): Offer => (context.ending ? { ...offer, void: "stale" } : offer),
  );
  const dueAtMs = nextDeadline(record);
  // An overdue deadline goes first, so whatever else arrives meets the state that follows it.
  if (dueAtMs <= context.nowMs) return expiry(record);
  // For the same reason, what comes after a deadline is offered once that has passed.
  const isInTime = ({ atMs = 0, void: isVoid }: Offer): boolean => isVoid !== undefined || atMs < dueAtMs;
  const news = [
    ...fromActor(world, record),
    ...decisions(world, context),
    ...(state === "awaitingClarification" ? answers(context) : []),
    ...(state === "awaitingReconciliation" ? reconciliations(context) : []),
  ];
  return [
    ...news.filter(isInTime),
    ...completions(context),
    ...steering(record),
    ...expiry(record),
    ...endings,
    ...overrulings(world),
    ...(context.input ? [migration(context)] : []),
    EARLY,
    ...strays(record),
  ];
}
