import { POLICY, UNCHOSEN } from "../../checker/offers/calls.ts";
import { messageDuring } from "../../checker/offers/conversation.ts";
import { REQUESTER, TENANT } from "../../checker/offers/offer.ts";
import { signatureOf } from "../../checker/offers/signatures.ts";
import type { World } from "../../checker/world.ts";
import { hasAuthority } from "../../guards/standing.ts";
import { digestOf, needsPerson } from "../../run/approval.ts";
import { decisiveFailures, severityOf } from "../../run/checks.ts";
import type { EventType, Fact, Screening } from "../../run/events.ts";
import type { Call, Gate, RunContext, RunRecord, Terms } from "../../run/record.ts";
import { callsOf, isSettled } from "../../run/turn.ts";

// When a real fact and one of the checker's offers count as the same. Only what is named here is
// compared. Refs, hashes and amounts are opaque: of a ref or a hash, all that is kept is whether it
// is there, or equals one in the record, and only where a guard or an action asks that.

interface Setting {
  world: World;
  context: RunContext;
}

/** The tools that each real plan lists, by its ref. The checker's own ref to a plan is that list, as JSON. */
export const plans = new Map<string, string[]>();

/** The checker has one tool of each class. */
function classOf({ world, context }: Setting, tool: string, stage = context.outputs.length): string {
  return world.tools[stage]?.find(({ names }) => names.includes(tool))?.name ?? "(no such tool)";
}

const hasRecurred = ({ context }: Setting, fingerprint: string | undefined): boolean =>
  fingerprint !== undefined && context.fingerprints?.includes(fingerprint) === true;

function listedBy(setting: Setting, plan: string, stage: number): string[] {
  return (plans.get(plan) ?? (JSON.parse(plan) as string[])).map((tool) => classOf(setting, tool, stage));
}

/** A computed quorum of two stands for the larger ones. */
const gateOf = (gate: Gate) => ({ needsPerson: needsPerson(gate), by: gate.by, isJoint: gate.quorum !== undefined });

function termsOf(setting: Setting, terms: Terms | undefined) {
  if (!terms) return undefined;
  const stage = setting.context.outputs.length + (terms.plan ? 1 : 0);
  return {
    needsRole: terms.gate.role !== undefined,
    ...gateOf(terms.gate),
    lists: terms.plan && listedBy(setting, terms.plan, stage),
    isDuplicate: terms.duplicateOf !== undefined,
    covers: terms.calls.map(({ tool }) => classOf(setting, tool, stage)),
  };
}

/** One reason for a denial stands for the others, and a denied call counts only as gated or not. */
function verdictOf(setting: Setting, verdict: Screening) {
  const { callId, gated } = verdict;
  if (verdict.denial) return { callId, gated, isDenied: true };
  const { grant, reservation } = callsOf(setting.context).find(({ id }) => id === callId) ?? {};
  // The chart reads what a call needs only when it is about to name the reservation.
  const isAboutToReserve = !reservation && (grant !== undefined || verdict.isAutomatic);
  return {
    callId,
    gated,
    tool: classOf(setting, verdict.tool),
    isRead: verdict.risk === "read",
    isSafeToRepeat: verdict.risk === "read" || verdict.idempotent || verdict.transactional === true,
    isTransactional: verdict.transactional === true,
    isAsGranted: grant && grant.args === verdict.args && grant.policy === verdict.policy,
    terms: termsOf(setting, verdict.terms),
    isAutomatic: verdict.isAutomatic === true,
    deferral: verdict.deferral && { byClient: verdict.deferral.byClient === true },
    child: verdict.child?.workflow,
    needs: isAboutToReserve ? verdict.needs?.map(({ kind }) => kind) : undefined,
  };
}

/** The chart asks only whether the whole of a model's turn repeats itself. */
function allRepeat({ context }: Setting, results: { repeat?: boolean }[]): boolean {
  return context.turn?.reply !== undefined && results.length > 0 && results.every(({ repeat }) => repeat);
}

/** A message or a token may have settled a call while the actor was at work on it. */
const isAboutOpenCall =
  ({ context }: Setting) =>
  ({ callId }: { callId: string }): boolean =>
    !callsOf(context).some((call) => call.id === callId && isSettled(call));

const nothing = () => ({});
const itsCode = ({ code }: { code: string }) => ({ code });

/** What is kept of each fact that an actor can report. */
const KEPT: { [Type in EventType]?: (fact: Fact<Type>, setting: Setting) => object } = {
  "request.admitted": nothing,
  "request.refused": itsCode,
  "input.incomplete": itsCode,
  "routes.assessed": ({ eligible, hasRouter, proposed, safe }) => ({
    eligible,
    hasRouter,
    safe,
    proposed: eligible.find((route) => route === proposed),
  }),
  "route.reserved": ({ owner }) => ({ owner }),
  "prompt.ready": (fact) => ({ hasPackage: fact.package !== undefined }),
  "preparation.failed": ({ code, fingerprint }, setting) => ({ code, recurs: hasRecurred(setting, fingerprint) }),
  "request.built": ({ request, breakerOpen, busy, conversation }, { context }) => ({
    hasEachMessage: conversation && conversation.steers === context.steers?.length,
    breakerOpen,
    busy: busy?.code,
    wasSent: context.sent?.includes(request) === true,
  }),
  "request.oversized": ({ toSummarise }) => ({ needsSummary: toSummarise !== undefined }),
  "request.blocked": itsCode,
  "model.replied": nothing,
  "model.failed": ({ code, retryAfterMs, limit, ceiling, isBusy = false }) => ({
    canShrink: ceiling !== undefined,
    code,
    limit,
    isBusy,
    namesAWait: retryAfterMs !== undefined,
  }),
  "candidate.checked": ({ checks, value, fingerprint, terms, judge, unheard = [] }, setting) => {
    const [gravest] = decisiveFailures(checks);
    // Only a failure that a remedy may follow is looked up, and only a waiver asks who was not heard.
    const isSoft = gravest !== undefined && severityOf(gravest.onFail) === "soft";
    return {
      failures: checks
        .filter(({ status }) => status !== "passed")
        .map(({ code, layer, status, onFail, owner }) => [code, layer, status, onFail, owner]),
      hasValue: value !== undefined,
      recurs: isSoft && hasRecurred(setting, fingerprint),
      // A plan that has failed a check is shown to nobody.
      terms: termsOf(setting, terms && isSoft ? { ...terms, plan: undefined, calls: [] } : terms),
      judge,
      unheard: isSoft ? unheard.map(({ code, layer, onFail }) => [code, layer, onFail]) : [],
    };
  },
  "fallback.produced": nothing,
  "fallback.delegated": ({ child }) => ({ child: child.workflow, isFallback: child.isFallback }),
  "fallback.failed": nothing,
  // Which tool an unplanned call is for is kept when it is screened.
  "calls.proposed": (fact, setting) => ({
    planned: fact.calls.map(({ tool, args }) => args !== undefined && classOf(setting, tool)),
    hasPackage: fact.package !== undefined,
  }),
  "calls.screened": (fact, setting) => {
    const verdicts = fact.verdicts.filter(isAboutOpenCall(setting));
    const denials = verdicts.flatMap((verdict) => (verdict.denial ? verdict : []));
    return { verdicts: verdicts.map((verdict) => verdictOf(setting, verdict)), repeats: allRepeat(setting, denials) };
  },
  "call.reserved": ({ outcome }) => ({ outcome }),
  "calls.settled": (fact, setting) => {
    const outcomes = fact.outcomes.filter(isAboutOpenCall(setting));
    const known = outcomes.flatMap((outcome) =>
      outcome.status === "unknown" || outcome.status === "pending" ? [] : outcome,
    );
    return { outcomes: outcomes.map(({ callId, status }) => [callId, status]), repeats: allRepeat(setting, known) };
  },
  "approver.notified": ({ request }) => ({ request }),
  "approver.failed": ({ request, code }) => ({ request, code }),
  "approval.decided": (fact, { context }) => {
    const {
      request: number,
      digest,
      decision,
      reviewer,
      signature = "",
      args,
      value,
      terms,
      policy,
      hardFailure,
    } = fact;
    const request = context.requests!.find((open) => open.number === number)!;
    const isOutdated = decision === "approve" && policy !== request.policy;
    const isCorrected = value !== undefined && !isOutdated && !hardFailure;
    return {
      number,
      decision,
      hasItsDigest: digest === digestOf(context.run, request),
      hasAuthority: reviewer ? hasAuthority(request, context.run, reviewer) : "a standing policy's",
      isEdited: args !== undefined,
      isOutdated,
      isCorrected,
      // Which calls the new plan lists is not kept: the offers have two plans, which stand for all.
      newReview: isCorrected && terms && { ...gateOf(terms.gate), isPlan: terms.plan !== undefined },
      isSecondVote: decision === "approve" && value === undefined && request.votes?.includes(signature) === true,
      hardFailure: hardFailure?.code,
    };
  },
  "actor.faulted": nothing,
};

export const REPORTED_TYPES = Object.keys(KEPT);

export function abstractionOf(world: World, context: RunContext, fact: Fact): string {
  const keep = KEPT[fact.type] as ((fact: Fact, setting: Setting) => object) | undefined;
  if (!keep) throw new Error(`An actor reports ${fact.type}. Say in abstraction.ts what is kept of it.`);
  // While the run can ask again, the chart reads nothing else of such a fact. After that, it reads all but this.
  const mayRetry = context.limits.checkRetries > (context.spent.checkRetries ?? 0);
  if ("unanswered" in fact && fact.unanswered && mayRetry) return `${fact.type}, for want of an answer`;
  return `${fact.type} ${JSON.stringify(keep(fact, { world, context }))}`;
}

/** A real record, with the checker's own names for the few opaque things that its offers read back. */
export function inCheckersNames(world: World, record: RunRecord): RunRecord {
  const { context } = record;
  const { run, turn, plan } = context;
  const nameOf = (tool: string): string => classOf({ world, context }, tool);
  const rename = (call: Call): Call => {
    const isUnchosen = call.status === "proposed" && call.args === undefined && !call.revised;
    const reviewer = call.grant?.reviewer && signatureOf({ gate: {} }, 1);
    const grant = call.grant && { ...call.grant, tool: nameOf(call.grant.tool), policy: POLICY, reviewer };
    return { ...call, tool: isUnchosen ? UNCHOSEN : nameOf(call.tool), grant };
  };
  return {
    ...record,
    context: {
      ...context,
      // A record does not say when its latest message came, so that is taken to have been during the open work.
      steers: context.steers?.with(-1, messageDuring(record)),
      run: { ...run, tenant: TENANT, actor: REQUESTER },
      turn: turn && { ...turn, calls: turn.calls.map(rename) },
      plan: plan && {
        ...plan,
        calls: JSON.stringify(listedBy({ world, context }, plan.calls, context.outputs.length)),
      },
    },
  };
}
