import { z } from "zod";
import { BUDGET_LINES, type Budget, DEFAULT_BUDGET, type Spent } from "./budget.ts";
import { ACTORS, STATES } from "./states.ts";
import { callSchemas } from "./stored/call-schemas.ts";

/** The stored format. A change to the record needs a new number and a migration. */
export const FORMAT = 2;

/** The id of a payload, which is also a salted hash of it: equal refs mean equal content. */
export type Ref = string;

// biome-ignore format: a list of names.
const REMEDIES = ["wait", "replay", "repair", "regenerate", "reprepare", "replan", "reroute", "clarify", "compact"] as const;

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

  const childUsage = tokenUsage.extend({ modelCalls: count, toolCalls: count, cost: count });
  const { need, terms, request, grant, turn } = callSchemas(amounts);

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
    /** Of a child run: the runs above it, from the root down, each with the call that started the next. */
    ancestors: z.array(z.object({ runId: text, workflow: text, callId: text })).optional(),
    salt: text,
    /** run/lineage.ts explains it. `origins` are the runs that it goes on from, oldest first, each with its last call. */
    fork: z
      .object({
        secret: text,
        origins: z.array(z.object({ id: text, secret: text, callCount: count })),
        inheritance: ref,
      })
      .optional(),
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
    hasChildren: flag.optional(),
    /** The numbers of the stages that are lists of calls. */
    callsStages: z.array(count).optional(),
    rerouteOn: z.array(text).optional(),
    transfer: z.object({ owner: text.optional(), decision: text.optional(), dueInMs: count.optional() }).optional(),
    fallback: label.extend({ on: z.array(text).optional(), afterWrites: flag }).optional(),
    waiver: z.object({ covers: z.array(text).optional(), notice: text }).optional(),
    clarificationMs: count.optional(),
    reconciliationMs: count.optional(),
  });

  const failure = z.object({
    code: text,
    remedy: z.enum([...REMEDIES, "stop"]),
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
    /** How many of the run's steering messages it has taken in. */
    steers: count.optional(),
    /** In a thread: what this run's compactions have done to the earlier turns. */
    cuts: ref.optional(),
    /** A compaction has left something out of it, or out of an earlier stage's. */
    isCut: flag.optional(),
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

  /** One compaction of a list of messages. run/conversation/cuts.ts says what it does to them. */
  const cut = z.object({
    of: z.enum(["run", "thread"]),
    dropTo: count,
    stubTo: count,
    clipAt: count.optional(),
    summary: ref.optional(),
    writeTools: z.array(text),
    room: count,
    /** In a thread: the length of its log when this was worked out. */
    at: count.optional(),
  });

  const compaction = z.object({
    /** The cuts that the next request is the first to have. */
    due: z.array(cut).optional(),
    /** Cuts that wait for a summary, and the text that is to be summarised. */
    drafted: z.object({ cuts: z.array(cut), text: ref }).optional(),
    /** How many model calls the run had made when it last had to do without a summary. */
    forgoneAt: count.optional(),
    /** The latest long request that was answered: its tokens as Pawl guessed them, and as the provider counted. */
    fitted: z.object({ model: text, guessed: count, counted: count }).optional(),
    /** The largest request to send to a model that has refused one, in guessed tokens. */
    ceiling: z.object({ model: text, tokens: count }).optional(),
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
    /** The shares of its live children, and what its finished ones have spent. */
    lent: (amounts as z.ZodType<Spent>).optional(),
    /** What its finished children have used, with their descendants. */
    childUsage: childUsage.optional(),
    /** Those that gave up on a model call are kept apart, since its bill may reach them after their end. */
    unbilled: z.array(z.object({ number: count, usage: childUsage })).optional(),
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
    compaction: compaction.optional(),
    /** The messages that `steer` has brought, and how many of them a model has been sent. */
    steers: z.array(ref).optional(),
    steersSent: count.optional(),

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
      "compact",
      "steer",
    ]),
    attempt: attempt.optional(),
    /** The attempts that were given up with no outcome, and what the `cost` line was made to pay for each. */
    writtenOff: z.array(z.object({ id: text, inputTokens: count, cost: count })).optional(),
    outputLimits: z.array(outputLimit).optional(),
    /** The requests sent since the last tool turn. */
    sent: z.array(text).optional(),
    /** The router, the judge or the summariser that the next model call is for. */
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
    childCount: count.optional(),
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
    /** The ending that waits for a write's outcome, or for the run's children. */
    ending: z.enum(["cancelled", "failed", "transferred"]).optional(),
  });

  const charge = z.object({ id: text, provider: text, model: text, usage: tokenUsage });
  const closing = need
    .pick({ account: true, amount: true, windowMs: true })
    .extend({ id: text, fate: z.enum(["succeeded", "unknown", "free"]), atMs: count });
  const news = z.object({ tell: z.enum(["parent", "children"]) });

  return z.object({
    format: z.literal(FORMAT),
    state: z.enum(STATES),
    /** How many control events the run has had. */
    sequence: count,
    /** The open effect. Only a result that names its id counts. */
    effect: z.object({ id: count, actor: z.enum(ACTORS) }).optional(),
    /** What the meter, the ledger, the run's parent and its children may not have heard of yet. */
    unsettled: z.array(z.union([charge, closing, news])).optional(),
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
export type FamilyNews = Extract<Unsettled, { tell: string }>;
export type Child = NonNullable<Call["child"]>;
export type ChildUsage = NonNullable<RunContext["childUsage"]>;
export type Compaction = NonNullable<RunContext["compaction"]>;
export type Cut = NonNullable<Compaction["due"]>[number];

/** Their names in `consulting`, which no check's code can take. */
export const ROUTER = "(router)";
export const SUMMARISER = "(summariser)";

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
  told: undefined, corrected: undefined, lent: undefined, childUsage: undefined, childCount: undefined,
  compaction: undefined, steers: undefined, steersSent: undefined, unbilled: undefined,
};
