import { reply } from "pawl/testing";
import { DAY_MS } from "../../run/budget.ts";
import type { CheckResult, Disposition } from "../../run/checks.ts";
import type { Fact, ProposedCall } from "../../run/events.ts";
import { type BoundCall, type Cut, ROUTER, type RunContext, SUMMARISER } from "../../run/record.ts";
import type { ActorName } from "../../run/states.ts";
import { BULK, CALL_CUES, POLICY, termsOf } from "./call-cues.ts";
import { type Cue, type Cues, down, mayGoUnanswered, silently, through } from "./cue.ts";
import { childOn } from "./pending-cues.ts";
import type { Setting } from "./settings.ts";

// What each actor can say. Here a payload's ref is its content in short, so later cues can read it back.

const spent = { usage: { inputTokens: 1, outputTokens: 1, estimated: false }, cost: 0 };
const LONGEST_PAUSE_MS = 900_000;
const PLANNED: BoundCall = { tool: "write", args: "planned", policy: POLICY };

function replied(text: string, step: unknown): Cue {
  return through("model", `the model says ${text.replace(/#.*/, "")}`, step, {
    type: "model.replied",
    reply: text,
    ...spent,
  });
}

/** A call's arguments are the number of its turn and its place there, so no two are alike unless a turn is repeated. */
function answer(text: string, turn: number, padding?: string): Cue {
  if (!text.startsWith("calls:")) return replied(text, reply.json({ verdict: text }));
  const tools = text.slice("calls:".length).split(",");
  return replied(
    `${text}#${turn}`,
    reply.calls(...tools.map((tool, at): [string, unknown] => [tool, { turn, at, padding }])),
  );
}

function callsIn(text: string): ProposedCall[] {
  const [tools = "", turn] = text.slice("calls:".length).split("#");
  return tools.split(",").map((tool, at) => ({ toolCallId: `${at}`, tool, input: `${turn}.${at}` }));
}

function checked(context: RunContext, setting: Setting, verdict: string): Fact {
  const failed = (code: string, onFail: string): CheckResult[] => [
    { code, layer: "constraint", status: "failed", onFail: onFail as Disposition, owner: "legal" },
  ];
  const isViable = verdict === "good" || verdict === "review";
  const isJudged = setting.judge && isViable;
  const opinion = context.opinions?.[0]?.reply;
  const judge = isJudged && !opinion ? "judged" : undefined;
  const checks = [
    ...(verdict === "good" ? [] : failed(`needs_${verdict}`, verdict)),
    ...(opinion === "fail" ? failed("judged", "repair") : []),
  ];
  const plan = setting.plan && { calls: [PLANNED], plan: "plan" };
  const hasTerms = verdict === "review" || (setting.waiver && !isViable);
  const terms = hasTerms ? { ...termsOf(setting, verdict, []), ...plan } : undefined;
  return { type: "candidate.checked", checks, value: verdict, terms, judge, detail: verdict, fingerprint: verdict };
}

/** Once the provider has refused a request, Pawl knows its limit, and compacts each one that would pass it. */
function oversized(
  { compaction, attemptType, conversation, consulting }: RunContext,
  { bulk }: Setting,
): Cue | undefined {
  const hasGrown = attemptType === "compact" || (bulk === "results" && conversation?.lacksTurn);
  if (!compaction?.ceiling || compaction.due || consulting || !hasGrown) return undefined;
  const toSummarise = bulk === "arguments" && compaction.forgoneAt === undefined ? "the first turn" : undefined;
  const cut = { of: "run", dropTo: toSummarise ? 2 : 0, stubTo: 2, writeTools: [], room: 1 } satisfies Cut;
  return silently("the request is too long", { type: "request.oversized", cuts: [cut], toSummarise });
}

export const ACTOR_CUES: Record<ActorName, Cues> = {
  admission: (_, { mishaps }) => [
    through("admission", "the request is valid", true, { type: "request.admitted", input: "input" }),
    mishaps.includes("guards") &&
      through("admission", "the request is refused", false, { type: "request.refused", code: "not_entitled" }),
  ],

  routing({ record: { context } }, setting) {
    const { routes = ["default"], router, safeRoute, mishaps } = setting;
    const assessed = (eligible: string[]): Fact => ({
      type: "routes.assessed",
      eligible,
      hasRouter: router === true,
      proposed: context.opinions?.[0]?.reply,
      safe: safeRoute,
    });
    if (context.outputs.length > 0) return [silently("the next stage begins", assessed(routes))];
    const isGuarded = mishaps.includes("guards") && !context.opinions;
    return [
      through("requires", "every route is eligible", routes, assessed(routes)),
      isGuarded && routes.length > 1 && through("requires", "no route is eligible", [], assessed([])),
      isGuarded &&
        through("requires", "input is missing", "Which order?", {
          type: "input.incomplete",
          code: "order_missing",
          detail: "question",
        }),
      (isGuarded || mayGoUnanswered(context, setting)) &&
        through("requires", "user code throws", down, { type: "actor.faulted", unanswered: true }),
    ];
  },

  preparation({ record: { context } }, { mishaps }) {
    const route = context.route?.name;
    if (route === "people") return [silently("the route is for people", { type: "route.reserved", owner: "people" })];
    const call = { toolCallId: "0", tool: "write", input: "planned", args: context.plan && "planned" };
    if (context.outputs.length > 0)
      return [silently("the calls are listed", { type: "calls.proposed", calls: [call] })];
    const ready: Fact = { type: "prompt.ready", prompt: `${route}`, package: { id: "package", data: "data" } };
    if (context.package) return [silently("the prompt is ready", ready)];
    return [
      through("context", "the context loads", { id: "package", data: 0 }, ready),
      mishaps.includes("guards") &&
        through("context", "the context fails", down, { type: "preparation.failed", code: "context_unavailable" }),
    ];
  },

  clearance({ record: { context } }, setting) {
    const { mishaps, breaker } = setting;
    const tooLong = oversized(context, setting);
    if (tooLong) return [tooLong];
    const { prompt, answers, callCount, feedback, consulting, steers, spent } = context;
    const request = JSON.stringify([prompt, answers, callCount, feedback, consulting, steers, spent.compactions]);
    const conversation = { stage: 0, start: "start", last: "last", answers: 0, steers: steers?.length };
    const breakerOpen = breaker === true && context.spent.modelCalls !== undefined;
    const isHeldBack = mishaps.includes("busy") && context.triedRoutes !== undefined && !context.spent.throttles;
    const isGuarded = mishaps.includes("guards") && context.spent.modelCalls === undefined && !context.failure;
    return [
      silently("the request is built", {
        type: "request.built",
        model: "scripted",
        request,
        inputTokens: 1,
        leastCost: 0,
        breakerOpen,
        conversation: consulting ? undefined : conversation,
        // Both routes have one model, and its limiter is still paused for the wait that the first was asked for.
        busy: isHeldBack ? { code: "rate_limited", retryAfterMs: LONGEST_PAUSE_MS } : undefined,
      }),
      mayGoUnanswered(context, setting) &&
        !context.spent.modelCalls &&
        through("inputGuard", "an input guard throws", down, {
          type: "request.blocked",
          code: "blocked",
          unanswered: true,
        }),
      (isGuarded || consulting === SUMMARISER) &&
        through("inputGuard", "an input guard blocks", false, { type: "request.blocked", code: "blocked" }),
      isGuarded &&
        through("resolve", "no model resolves", down, { type: "preparation.failed", code: "config_unavailable" }),
    ];
  },

  invocation({ record: { context } }, { replies, routes = [], mishaps, bulk }) {
    if (context.consulting === SUMMARISER) {
      const refused = { type: "model.failed", code: "provider_rejected", ...spent } as const;
      return [
        replied("a summary", "It has read twice."),
        through("model", "the provider refuses to summarise", reply.httpError(400), refused),
      ];
    }
    const { modelCalls = 0 } = context.spent;
    // The latest turn is never summarised, so long arguments can be got rid of only once another has followed.
    const isTooLarge = bulk && context.callCount === (bulk === "results" ? 1 : 2) && !context.compaction?.ceiling;
    const padding = bulk === "arguments" && modelCalls === 1 ? BULK : undefined;
    const [last] = context.turn?.calls ?? [];
    const canRepeat = last?.tool === "read" && last.status === "succeeded" && !bulk;
    const sayings =
      context.consulting === ROUTER
        ? [...routes, "nothing"].map((route) => replied(route, reply.json({ route })))
        : context.consulting
          ? ["pass", "fail"].map((opinion) => replied(opinion, reply.json({ pass: opinion === "pass" })))
          : replies.map((text) => answer(text, modelCalls, padding));
    return [
      ...sayings,
      canRepeat && { ...answer("calls:read", Number.parseInt(last.input)), type: "the model repeats its read" },
      mishaps.includes("busy") &&
        !context.triedRoutes &&
        through(
          "model",
          "the provider asks for a day's wait",
          reply.httpError(429, { headers: { "retry-after-ms": `${DAY_MS}` } }),
          {
            type: "model.failed",
            code: "rate_limited",
            isBusy: true,
            retryAfterMs: DAY_MS,
            ...spent,
          },
        ),
      isTooLarge &&
        through("model", "the provider refuses the request as too large", reply.httpError(413), {
          type: "model.failed",
          code: "request_too_large",
          ceiling: { model: "scripted", tokens: 1 },
          ...spent,
        }),
      mishaps.includes("provider") &&
        through("model", "the provider is down", reply.httpError(503), {
          type: "model.failed",
          code: "provider_unavailable",
          ...spent,
        }),
    ];
  },

  validation({ record: { context } }, setting) {
    const text = context.fallback?.value ?? context.reply;
    if (text === undefined) {
      const isDone = context.turn?.calls.every(({ status }) => status === "succeeded");
      const incomplete = {
        code: "calls_incomplete",
        layer: "completion",
        status: "failed",
        onFail: "degrade",
      } as const;
      return [
        silently("the calls are checked", {
          type: "candidate.checked",
          checks: isDone ? [] : [incomplete],
          value: "calls",
        }),
      ];
    }
    if (!text.startsWith("calls:")) {
      const checks = [{ code: "reachable", layer: "constraint", status: "errored", onFail: "reject" } as const];
      return [
        silently("the candidate is checked", checked(context, setting, text)),
        mayGoUnanswered(context, setting) &&
          through("check", "a check throws", down, { type: "candidate.checked", checks, unanswered: true }),
      ];
    }
    const [last] = context.turn?.calls ?? [];
    return [silently("calls are proposed", { type: "calls.proposed", calls: callsIn(text), previous: last?.input })];
  },

  fallback({ record: { context } }, setting) {
    if (context.childCount) return [silently("the fallback's child has no value", { type: "fallback.failed" })];
    const child = { ...childOn("0.0"), isFallback: true };
    if (setting.fallback === "child")
      return [silently("the fallback starts a child", { type: "fallback.delegated", child })];
    return [
      ...["good", "review", "reject"].map((verdict) =>
        through("fallback", `the fallback says ${verdict}`, { verdict }, { type: "fallback.produced", value: verdict }),
      ),
      through("fallback", "the fallback throws", down, { type: "fallback.failed" }),
    ];
  },

  ...CALL_CUES,
};
