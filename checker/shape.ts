import { type BoundCall, type Call, ROUTER, type RunContext, type RunRecord, SUMMARISER } from "../run/record.ts";
import { isTerminal } from "../run/states.ts";
import { callsOf, isSettled } from "../run/turn.ts";
import { hadUnexpectedCalls } from "./offers/candidate.ts";
import { isOvertaken } from "./offers/conversation.ts";
import { expiresAt } from "./offers/decisions.ts";
import { waitEndsAt } from "./offers/index.ts";
import { mayRunNameless } from "./offers/reservations.ts";
import { isByRule, isPlanned } from "./offers/signatures.ts";
import type { Situation } from "./transition.ts";
import { stageAt, toolNamed, type World } from "./world.ts";

// A shape is a record without its counters, ids, refs and times, and without what nothing will read again.
// Records of one shape step alike, given the same budget. test/checker/reduction.slow.test.ts checks that.

const bit = (value: unknown): string => (value ? "1" : "0");

function routePart(world: World, { state, context }: RunRecord): string {
  const { route, triedRoutes = [], policy } = context;
  const { checks } = stageAt(world, context);
  const reroutes = policy.rerouteOn?.length || checks.some(({ onFail }) => onFail === "reroute");
  const mayLeave = reroutes && route?.alternatives && triedRoutes.length < world.definition.budget.reroutes;
  const isChoosing = !route || state === "admitted" || state === "awaitingClarification";
  const mayChooseAgain = isChoosing || mayLeave || checks.some(({ onFail }) => onFail === "clarify");
  const name = mayLeave || state === "routed" ? route?.name : "";
  return `${name}${bit(mayLeave)}${mayChooseAgain ? triedRoutes.toSorted().join() : ""}`;
}

function attemptPart({ state, context: { sent, attemptType, consulting, opinions } }: RunRecord): string {
  const isBeforeCall = state === "admitted" || state === "routed" || state === "prepared";
  const isAhead = consulting === undefined ? isBeforeCall : consulting === ROUTER || consulting === SUMMARISER;
  return `${sent ? (isAhead ? attemptType : "sent") : ""} ${consulting} ${opinions?.map(({ of }) => of).join()}`;
}

function failurePart({ keepsNames }: World, { state, context }: RunRecord): string {
  const { failure, origin, policy, fingerprints } = context;
  const original = origin && (keepsNames ? origin.code : "off");
  if (!failure || state === "invoking" || state === "awaitingClarification") return `${original}`;
  const { remedy, fingerprint } = failure;
  const codes = [failure.code, failure.cause ?? ""];
  const isNamed =
    !origin && codes.some((code) => policy.rerouteOn?.includes(code) || policy.fallback?.on?.includes(code));
  const isStalled = fingerprint !== undefined && fingerprints?.includes(fingerprint);
  return `${original} ${keepsNames || isNamed ? codes.join() : "failure"}${bit(failure.isPrepaid)} ${state === "recoverable" ? remedy + bit(isStalled) : ""}`;
}

/** Of times, only their order matters: which has passed, and which comes next. */
function rankOf(atMs: number, context: RunContext): number {
  if (atMs <= context.nowMs) return -1;
  const earlier = [
    ...(context.requests ?? []).map(expiresAt),
    ...callsOf(context).map((call) => (isOut(call) && call.expiresAtMs) || Infinity),
    ...callsOf(context).map((call) => (isWaitingToRun(call) && call.grant?.expiresAtMs) || Infinity),
  ];
  return earlier.filter((other) => other > context.nowMs && other < atMs).length;
}

const isOut = ({ status }: Call): boolean => status === "running" || status === "pending";
const isWaitingToRun = (call: Call): boolean => !isSettled(call) && call.dispatches === undefined;

/** What a plan lists, and which of that its approval covers. */
function planPart(listed: string | undefined, covered: BoundCall[] = []): string {
  return listed === undefined ? "" : listed + covered.map(({ tool }) => tool).join();
}

function requestPart(context: RunContext, callId: string | undefined): string {
  const request = context.requests?.find((open) => open.callId === callId);
  if (!request) return "";
  const { kind, gate, announced, duplicateOf, plan, calls, votes = [] } = request;
  const rank = rankOf(expiresAt(request), context);
  // A repeated write or a rule needs a person, which is no news at a gate that asks for one anyway.
  const isRaised = (duplicateOf || gate.needsPerson) && !gate.role && !gate.by;
  const tally = gate.quorum ? `${votes.length} of ${gate.quorum} ` : "";
  return `${tally}${kind}${bit(gate.role)}${bit(gate.by)}${bit(announced)}${bit(isRaised)}${rank}${planPart(plan, calls)}`;
}

/** What the tool's rules can still make of a call. What a call needs is asked anew until its reservation is named. */
function rulesPart(world: World, context: RunContext, call: Call): string {
  const { status, reservation, needs = [], grant } = call;
  const tool = toolNamed(world, context, call.tool);
  if (!tool?.once && !tool?.auto) return "";
  if (reservation)
    return `${bit(reservation.isHeld)}${bit(grant ? isByRule(call) : call.isAutomatic)}${needs.map(({ kind }) => kind).join()}`;
  if (grant) return tool.once && isWaitingToRun(call) ? `once${bit(mayRunNameless(tool, call))}` : "";
  return tool.auto && status !== "asked" && (call.revised || call.referral) ? "for a person" : "";
}

/** How a call's outcome comes. Which child a call starts matters only until it has. */
function outcomePart(context: RunContext, call: Call): string {
  const { status, child, deferral, expiresAtMs = 0 } = call;
  if (child) return status === "pending" ? "child" : JSON.stringify(child);
  if (!deferral) return "";
  if (!isOut(call)) return `deferred${bit(deferral.byClient)}${deferral.expiresInMs}`;
  const { untilMs = Infinity, retryAtMs = Infinity } = context;
  return `deferred${rankOf(expiresAtMs, context)}${bit(expiresAtMs < untilMs)}${bit(expiresAtMs < retryAtMs)}`;
}

function callPart(world: World, context: RunContext, call: Call): string {
  const { keepsNames, keepsApprovers } = world;
  const { status, risk, gated, idempotent, grant, dispatches = 0, deadlineAtMs = 0 } = call;
  // Until it has its approval, a call may be screened from the top again, and then its tool's gate matters.
  const isNamed = keepsNames || status === "proposed" || (gated && !grant);
  const safety = call.transactional ? "transactional" : bit(risk !== "read" && idempotent);
  const tool = isNamed ? call.tool : `${bit(risk === "read")}${bit(gated)}${safety}`;
  const granted = grant && isWaitingToRun(call) ? rankOf(grant.expiresAtMs, context) : "";
  const isRepeated = dispatches > 1 && risk !== "read";
  const isOverdue = (status === "unknown" || status === "running") && deadlineAtMs <= context.nowMs;
  const approver = keepsApprovers ? grant?.reviewer : "";
  return `${tool} ${call.isClosing ? "closing" : status} ${granted} ${approver} ${rulesPart(world, context, call)} ${bit(isPlanned(call))}${bit(isRepeated)}${bit(isOverdue)}${requestPart(context, call.id)}${outcomePart(context, call)}`;
}

/** Settled calls leave only three marks: all repeated, all succeeded, and a gated one did not. */
function turnPart(world: World, { state, context }: RunRecord): string {
  const { turn, outputs, screened } = context;
  const calls = callsOf(context);
  const delegated = context.fallback && calls.find(({ child }) => child?.isFallback);
  if (delegated) return state === "screening" || state === "fallingBack" ? delegated.status : "";
  const isListed = turn !== undefined && turn.reply === undefined && turn.stage === outputs.length && !context.fallback;
  if (!isListed && state !== "screening" && calls.every(isSettled)) return "";
  let [part, isBroken, isUniform] = ["", false, isListed || calls.length > 0];
  for (const call of calls) {
    if (isSettled(call)) {
      isBroken ||= call.gated === true && call.status !== "succeeded";
      isUniform &&= isListed
        ? call.status === "succeeded"
        : call.repeat === true || call.denial === "earlier_call_failed";
    } else part += `[${callPart(world, context, call)}${bit(isBroken && call.gated)}]`;
  }
  return `${bit(isListed)}${bit(isUniform)}${bit(state === "screening" && screened)}${part}`;
}

export function shapeOf(world: World, { record, memory }: Situation): string {
  const { state, context, effect } = record;
  if (isTerminal(state)) return state;
  const { policy, outputs, fallback, waivable, degraded, plan, ending } = context;
  const minds =
    world.keepsNames || (world.definition.options.fallback?.afterWrites !== true && policy.fallback !== undefined);
  const endsAtMs = waitEndsAt(record);
  const flags = [
    effect,
    context.package,
    stageAt(world, context).list && context.reply,
    fallback,
    fallback?.value,
    waivable,
    degraded,
    minds && context.wrote,
    minds && memory.wrote,
    !context.origin && hadUnexpectedCalls(context),
    context.warned,
    context.retryAtMs !== undefined,
    memory.fellBack,
    memory.askedForWaiver,
    !context.origin && !ending && memory.isSteered,
    !context.origin && !ending && (context.steers?.length ?? 0) > (context.steersSent ?? 0),
    isOvertaken(record),
    endsAtMs !== undefined && endsAtMs <= context.nowMs,
  ];
  return [
    state,
    outputs.length,
    flags.reduce((bits: number, flag) => bits * 2 + (flag ? 1 : 0), 0),
    ending,
    planPart(plan?.calls, plan?.grants),
    world.keepsApprovers && plan?.grants[0]?.reviewer,
    waivable?.terms.gate.quorum,
    world.keepsNames && waivable ? waivable.codes.join() : "",
    routePart(world, record),
    attemptPart(record),
    failurePart(world, record),
    requestPart(context, undefined),
    turnPart(world, record),
  ].join("|");
}
