import { z } from "zod";
import { BUDGET_LINES, type Budget, DEFAULT_BUDGET, type Spent } from "./budget.ts";
import { DENIALS, type DenialCode } from "./reasons.ts";
import { ACTORS, STATES } from "./states.ts";

/** The stored format. A change to the record needs a new number and a migration. */
export const FORMAT = 2;

/** The id of a payload, which is also a salted hash of it: equal refs mean equal content. */
export type Ref = string;

/** A function, because building it is slow and only the reading of a stored record needs it. */
export function recordSchema() {
  const text = z.string();
  const count = z.number();
  const flag = z.boolean();

  const ref = z.string();

  const budgetLine = z.enum(BUDGET_LINES);
  const amounts = z.partialRecord(budgetLine, count);
  const tokenUsage = z.object({
    inputTokens: count,
    outputTokens: count,
    estimated: flag,
    cacheReadTokens: count.optional(),
    cacheWriteTokens: count.optional(),
    cacheWrite1hTokens: count.optional(),
    reasoningTokens: count.optional(),
  });

  const identity = z.object({
    id: text,
    workflow: text,
    workflowVersion: count,
    tenant: text.optional(),
    actor: text.optional(),
    roles: z.array(text).optional(),
    correlationId: text.optional(),
    supersedes: text.optional(),
    stream: flag.optional(),
    thread: text.optional(),
    /** Its input has only a chat's new messages. The workflow is given the thread's earlier ones too. */
    chat: flag.optional(),
    salt: text,
    /** The input as it was given. Left out if that could not be stored. Of an admitted chat turn, just its hash. */
    rawInput: ref.optional(),
    createdAtMs: count,
  });

  const label = z.object({ label: text, preserves: z.array(text), lost: z.array(text), notice: text });

  /** The part of a workflow's definition that the chart decides by. */
  const policy = z.object({
    id: text,
    stages: z.array(text),
    hasContext: flag.optional(),
    /** A check or a reviewer may refuse what the model says. Left out in format 1. */
    screensText: flag.optional(),
    rerouteOn: z.array(text).optional(),
    transfer: z.object({ owner: text.optional(), decision: text.optional(), dueInMs: count.optional() }).optional(),
    fallback: label.extend({ on: z.array(text).optional(), afterWrites: flag }).optional(),
    waiver: z.object({ covers: z.array(text).optional(), notice: text }).optional(),
    clarificationMs: count.optional(),
    reconciliationMs: count.optional(),
  });

  const failure = z.object({
    code: text,
    remedy: z.enum(["wait", "replay", "repair", "regenerate", "reprepare", "replan", "reroute", "clarify", "stop"]),
    detail: ref.optional(),
    fingerprint: text.optional(),
    retryAfterMs: count.optional(),
    /** A call was counted and then turned away unserved, so the next attempt is not counted again. */
    isPrepaid: flag.optional(),
    owner: text.optional(),
    /** Under `no_progress`, the failure that kept coming back. "earlier_turn" if a guard blocks the thread itself. */
    cause: text.optional(),
    exhausted: budgetLine.optional(),
  });

  const gate = z.object({
    role: text.optional(),
    by: z.literal("requester").optional(),
    /** Left out where it is one. */
    quorum: count.optional(),
    /** It has rules, so a standing policy can't open it even if it names no role. */
    needsPerson: flag.optional(),
  });

  /** What a call has to reserve before it runs: so much of an account that holds `most`. */
  const need = z.object({
    kind: z.enum(["once", "cap"]),
    account: text,
    amount: count,
    most: count,
    windowMs: count.optional(),
  });

  /** One exact call: this tool, as defined and guarded now, with these arguments. */
  const boundCall = z.object({ tool: text, args: ref, policy: text });

  /** What a reviewer will be shown, and what their approval will cover. */
  const terms = z.object({
    subject: ref,
    evidence: ref.optional(),
    policy: text,
    gate,
    /** The calls that an approval lets run. */
    calls: z.array(boundCall),
    /** For a plan: all the calls of the next stage, those that need an approval of their own included. */
    plan: ref.optional(),
    /** The earlier, identical write that this call would repeat. */
    duplicateOf: text.optional(),
    expiresInMs: count,
  });

  const request = terms.extend({
    number: count,
    kind: z.enum(["candidate", "fallback", "waiver", "call"]),
    callId: text.optional(),
    toolCallId: text.optional(),
    version: count,
    openedAtMs: count,
    announced: flag,
    /** The reviewers who have approved it, short of its quorum. */
    votes: z.array(ref).optional(),
    /** The run's input has changed since it was opened, so it can no longer be approved. */
    outdated: flag.optional(),
  });

  /** `reviewer` made it count, after those in `votes`. */
  const grant = boundCall.extend({
    request: count,
    reviewer: ref.optional(),
    votes: z.array(ref).optional(),
    expiresAtMs: count,
  });

  const call = z.object({
    id: text,
    /** The provider's id for it. */
    toolCallId: text,
    tool: text,
    /** The arguments as proposed, and then as the tool will get them. */
    input: ref,
    args: ref.optional(),
    /** Why the arguments could not be read. `input` is then their text. */
    flaw: ref.optional(),
    /** The same for equal arguments, whatever the order of their keys. */
    fingerprint: text.optional(),
    status: z.enum(["proposed", "ready", "asked", "granted", "running", "unknown", "succeeded", "failed", "denied"]),
    risk: z.enum(["read", "write", "external"]).optional(),
    /** It needs a grant, and takes its turn in the model's order. */
    gated: flag.optional(),
    idempotent: flag.optional(),
    policy: text.optional(),
    timeoutMs: count.optional(),
    terms: terms.optional(),
    grant: grant.optional(),
    revised: flag.optional(),
    /** Its rule lets it run without a person, provided that it gets what it needs. */
    isAutomatic: flag.optional(),
    needs: z.array(need).optional(),
    reservation: z.object({ id: text, isHeld: flag.optional() }).optional(),
    /** Why it goes to a person although its rule said yes. */
    referral: z.enum(["over_cap", "cap_unavailable"]).optional(),
    dispatches: count.optional(),
    deadlineAtMs: count.optional(),
    denial: z.enum(Object.keys(DENIALS) as DenialCode[]).optional(),
    result: ref.optional(),
    /** The result as the model sees it, where that differs. */
    shown: ref.optional(),
    settledAtMs: count.optional(),
    reconciled: flag.optional(),
    /** An operator had ruled it out before its receipt came. */
    overruled: flag.optional(),
    /** The run has had this outcome from this call before. */
    repeat: flag.optional(),
  });

  /** A reply's tool calls, or those of a calls stage. `previous` links to the turn before, which is a payload. */
  const turn = z.object({ previous: ref.optional(), stage: count, reply: ref.optional(), calls: z.array(call) });

  const question = z.object({ text: ref, options: z.array(text).optional() });

  /** Where a stage's conversation stood at its latest request. The entries themselves are payloads. */
  const conversation = z.object({
    stage: count,
    /** The latest start, and the latest entry that will never be replaced. */
    start: ref,
    last: ref,
    /** The rejected candidate with its defects, if that followed `last`. */
    feedback: ref.optional(),
    /** A turn has been taken since. */
    lacksTurn: flag.optional(),
    /** How many of the run's answers it has taken in, and which of an operator's rulings it has corrected. */
    answers: count,
    corrected: z.array(text).optional(),
    /** The model was sent more than one prompt and its tool turns, or there was a break. */
    reshaped: flag.optional(),
    /** In a thread: how much of its log the request began with, and the run's prompt at the time. */
    base: count.optional(),
    prompt: ref.optional(),
    /** Others spoke while the run waited. It begins with this notice, and the thread already has this prompt. */
    resumed: z.object({ notice: ref, prompt: ref.optional() }).optional(),
    /** The last entries of the earlier stages that the thread has yet to be given. */
    stages: z.array(ref).optional(),
  });

  /** What a chat's `prompt` gave, for so many messages of input. `whole`: it did not extend the turn before. */
  const told = z.object({ inputs: count, length: count, hash: text, whole: flag.optional() });

  /** What the run has found out about the output limit that Pawl sets for one model. */
  const outputLimit = z.object({
    model: text,
    /** The most that is taken. With `atInputTokens`, it is what was left beside a prompt of that size. */
    most: count.optional(),
    atInputTokens: count.optional(),
    /** The latest limit that was too low, and for which request. */
    cutOff: z.object({ tokens: count, request: text, consulting: text.optional() }).optional(),
  });

  /** `most` is what it may come to, if it has an output limit. Only a `cost` budget asks for its cost. */
  const attempt = z.object({
    id: text,
    model: text,
    request: text,
    inputTokens: count,
    leastCost: count,
    most: z.object({ outputTokens: count, cost: count.optional() }).optional(),
  });

  const context = z.object({
    run: identity,
    policy,
    limits: amounts.refine((limits) =>
      Object.keys(DEFAULT_BUDGET).every((line) => line in limits),
    ) as z.ZodType<Budget>,
    spent: amounts as z.ZodType<Spent>,
    usage: tokenUsage,
    /** The time of the last event, and the version under which it is stored. */
    nowMs: count,
    version: count,

    // The task.
    input: ref.optional(),
    /** The values of the stages that passed. Its length is the number of the current stage. */
    outputs: z.array(ref),
    answers: z.array(z.object({ question, answer: ref })).optional(),
    route: z.object({ name: text, alternatives: count }).optional(),
    triedRoutes: z.array(text).optional(),
    package: z.object({ id: text, data: ref }).optional(),
    prompt: ref.optional(),
    told: told.optional(),
    /** The route, the package and the prompt were made from an input that a migration has since changed. */
    outdated: flag.optional(),
    conversation: conversation.optional(),

    // The attempt.
    attemptType: z.enum([
      "first",
      "turn",
      "replay",
      "repair",
      "regenerate",
      "reprepare",
      "replan",
      "reroute",
      "clarify",
    ]),
    attempt: attempt.optional(),
    /** The attempts that were given up with no outcome, and what the `cost` line was made to pay for each. */
    writtenOff: z.array(z.object({ id: text, inputTokens: count, cost: count })).optional(),
    outputLimits: z.array(outputLimit).optional(),
    /** The requests sent since the last tool turn. */
    sent: z.array(text).optional(),
    /** The router or the judge that the next model call is for. */
    consulting: text.optional(),
    opinions: z.array(z.object({ of: text, reply: ref })).optional(),
    reply: ref.optional(),
    /** What the next request will say of the last candidate. */
    feedback: z
      .object({ kind: z.enum(["repair", "replan"]), reply: ref.optional(), defects: ref.optional() })
      .optional(),
    failure: failure.optional(),
    fingerprints: z.array(text).optional(),

    // The decision.
    candidate: ref.optional(),
    /** A reviewer has changed the candidate, so it is no longer what the model's reply says. */
    corrected: flag.optional(),
    /** Set once the run has given up on its normal path: why it did. */
    origin: failure.optional(),
    /** `lost` has the checks of the normal path that its value fails, or that were left out. */
    fallback: z.object({ value: ref.optional(), lost: z.array(text).optional() }).optional(),
    waivable: z.object({ terms, codes: z.array(text) }).optional(),
    degraded: label.optional(),
    requests: z.array(request).optional(),
    /** The requests that closed without a decision, by number. */
    lapsed: z.record(text, z.enum(["expired", "stale"])).optional(),
    question: question.optional(),
    /** The end of the backoff, the clarification or the reconciliation. */
    untilMs: count.optional(),
    /** When the state's work starts again, after a check that gave no answer. */
    retryAtMs: count.optional(),

    // Tool calls.
    turn: turn.optional(),
    screened: flag.optional(),
    /** The last turn only repeated earlier ones, and the model is told so. */
    warned: flag.optional(),
    callCount: count.optional(),
    /** The calls that a reviewer saw with the last stage's candidate, and the grants that their approval gave. */
    plan: z.object({ calls: ref, grants: z.array(grant) }).optional(),
    wrote: flag.optional(),
    /** The writes that an operator said did not happen. One with a `result` has since proved them wrong. */
    ruledOut: z
      .array(
        z.object({
          callId: text,
          result: ref.optional(),
          freed: z.object({ id: text, needs: z.array(need) }).optional(),
        }),
      )
      .optional(),
    /** The ending that waits for a write's outcome. */
    ending: z.enum(["cancelled", "failed", "transferred"]).optional(),
  });

  const charge = z.object({ id: text, provider: text, model: text, usage: tokenUsage });
  const closing = need
    .pick({ account: true, amount: true, windowMs: true })
    .extend({ id: text, fate: z.enum(["succeeded", "unknown", "free"]), atMs: count });

  return z.object({
    format: z.literal(FORMAT),
    state: z.enum(STATES),
    /** How many control events the run has had. */
    sequence: count,
    /** The open effect. Only a result that names its id counts. */
    effect: z.object({ id: count, actor: z.enum(ACTORS) }).optional(),
    /** Charges that the meter may not have heard of, and reservations that may not have been closed. */
    unsettled: z.array(z.union([charge, closing])).optional(),
    context,
  });
}

export type RunRecord = z.infer<ReturnType<typeof recordSchema>>;
export type RunContext = RunRecord["context"];
export type RunIdentity = RunContext["run"];
export type Policy = RunContext["policy"];
export type OpenAttempt = NonNullable<RunContext["attempt"]>;
export type Failure = NonNullable<RunContext["failure"]>;
export type Degradation = NonNullable<RunContext["degraded"]>;
export type Remedy = Failure["remedy"];
export type AttemptType = RunContext["attemptType"];
export type Conversation = NonNullable<RunContext["conversation"]>;
export type Told = NonNullable<RunContext["told"]>;
export type OutputLimit = NonNullable<RunContext["outputLimits"]>[number];
export type Turn = NonNullable<RunContext["turn"]>;
export type Call = Turn["calls"][number];
export type Risk = NonNullable<Call["risk"]>;
export type Grant = NonNullable<Call["grant"]>;
export type Terms = NonNullable<Call["terms"]>;
export type Gate = Terms["gate"];
export type BoundCall = Terms["calls"][number];
export type OpenRequest = NonNullable<RunContext["requests"]>[number];
export type Need = NonNullable<Call["needs"]>[number];
export type Unsettled = NonNullable<RunRecord["unsettled"]>[number];
export type Closing = Extract<Unsettled, { account: string }>;

/** The router's name in `consulting`, which no check's code can take. */
export const ROUTER = "(router)";

/** Every context starts from this, so that all have one shape, which is copied several times faster than a growing one. */
// biome-ignore format: a list of names.
export const BLANK_CONTEXT: Record<keyof RunContext, undefined> = {
  run: undefined, policy: undefined, limits: undefined, spent: undefined, usage: undefined,
  nowMs: undefined, version: undefined, input: undefined, outputs: undefined, answers: undefined,
  route: undefined, triedRoutes: undefined, package: undefined, prompt: undefined, attemptType: undefined,
  attempt: undefined, sent: undefined, consulting: undefined, opinions: undefined, reply: undefined,
  feedback: undefined, failure: undefined, fingerprints: undefined, candidate: undefined, origin: undefined,
  fallback: undefined, waivable: undefined, degraded: undefined, requests: undefined, lapsed: undefined,
  question: undefined, untilMs: undefined, turn: undefined, screened: undefined, callCount: undefined,
  plan: undefined, wrote: undefined, ruledOut: undefined, ending: undefined, conversation: undefined,
  outputLimits: undefined, warned: undefined, outdated: undefined, writtenOff: undefined, retryAtMs: undefined,
  told: undefined, corrected: undefined,
};
