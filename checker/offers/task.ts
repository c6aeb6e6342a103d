import type { Fact } from "../../run/events.ts";
import { ROUTER, SUMMARISER } from "../../run/record.ts";
import { callsOf } from "../../run/turn.ts";
import { childFor } from "../../workflow/children.ts";
import { CHILD_INPUT, stageAt } from "../world.ts";
import { listedCalls } from "./calls.ts";
import { conversationWith, isOvertaken, oversized, tooLarge } from "./conversation.ts";
import { newOrRecurring, type Offer, type Offers, pairsOf, type Reports } from "./offer.ts";

// What the actors from admission to invocation, and the fallback, can report. The ordinary outcome comes first.

export const admission: Offers = ({ definition }) => [
  { says: "the request is valid", fact: { type: "request.admitted", input: "input" } },
  ...["invalid_input", ...Object.keys(definition.options.admission ?? {})].map(
    (code): Offer => ({ says: `the request is refused (${code})`, fact: { type: "request.refused", code } }),
  ),
];

export const routing: Offers = (world, context) => {
  const { routes, router, safeRoute: safe } = stageAt(world, context);
  const conditional = routes.filter(({ when }) => when);
  // The chart asks whether none, one or several are left, which is first, and whether two named ones are among them.
  const holding = [conditional, [], ...conditional.map((route) => [route]), ...pairsOf(conditional)];
  const lists = holding.map((held) => routes.filter((route) => !route.when || held.includes(route)));
  const hasOpinion = context.opinions?.some(({ of }) => of === ROUTER);

  const assessed = [...new Set(lists.map((list) => list.map(({ name }) => name).join()))].flatMap((names): Offer[] => {
    const eligible = names ? names.split(",") : [];
    const says = `eligible routes: ${eligible.join(", ") || "none"}`;
    const fact: Fact = {
      type: "routes.assessed",
      eligible,
      hasRouter: router !== undefined,
      safe,
      question: "question",
    };
    const picks = (router ? routes : []).map(
      ({ name }): Offer => ({
        says: `${says}; the ${hasOpinion ? "router" : "requester"} picked ${name}`,
        fact: { ...fact, proposed: name },
        onlyAfter: hasOpinion ? undefined : ["clarifications", 1],
      }),
    );
    return [{ says: hasOpinion ? `${says}; the router picked none` : says, fact }, ...picks];
  });
  const required = context.outputs.length === 0 ? Object.keys(world.definition.options.requires ?? {}) : [];
  return [
    ...assessed,
    ...required.map(
      (code): Offer => ({
        says: `input is missing (${code})`,
        fact: { type: "input.incomplete", code, detail: "question" },
      }),
    ),
  ];
};

export const preparation: Offers = (world, context) => {
  const { routes, list } = stageAt(world, context);
  const owner = routes.find(({ name }) => name === context.route?.name)?.owner;
  if (owner !== undefined) return [{ says: `the route belongs to ${owner}`, fact: { type: "route.reserved", owner } }];

  const hasContext = world.definition.options.context !== undefined;
  const loaded = hasContext ? { id: "package", data: "context" } : undefined;
  const ready: Offer[] = list
    ? listedCalls(world, context, loaded)
    : [{ says: "the prompt is ready", fact: { type: "prompt.ready", prompt: "prompt", package: loaded } }];
  if (!hasContext || context.package) return ready;
  const incomplete = { type: "preparation.failed", code: "context_incomplete" } as const;
  return [
    ...ready,
    { says: "the context can't be loaded", fact: { type: "preparation.failed", code: "context_unavailable" } },
    ...newOrRecurring(context, "the context is incomplete", incomplete, "reprepares"),
  ];
};

const BUSY_CODES = ["rate_limited", "provider_unavailable", "credit_refused"] as const;

export const clearance: Reports = (world, context, record) => {
  const { budget, options } = world.definition;
  const { sent = [], steers, consulting } = context;
  const built = {
    type: "request.built",
    model: "model",
    request: `request ${sent.length + 1}`,
    inputTokens: 1,
    leastCost: Math.min(budget.cost ?? 0, 1),
    most: { outputTokens: 1, cost: (budget.cost ?? 0) > 2 ? 2 : undefined },
    breakerOpen: false,
    conversation: consulting === undefined ? conversationWith(context, steers?.length) : undefined,
  } as const;
  const outdated: Offer = {
    says: "the request is built, without the message that came meanwhile",
    fact: { ...built, conversation: conversationWith(context, (steers?.length ?? 0) - 1 || undefined) },
  };
  const raised = Object.fromEntries(Object.entries(budget).map(([line, limit]) => [line, limit + 1]));
  const requests = [
    { says: "the request", fact: built },
    ...sent.slice(-1).map((request) => ({ says: "the same request", fact: { ...built, request } })),
  ];
  return [
    ...requests.flatMap(({ says, fact }): Offer[] => [
      { says: `${says} is built${fact === built ? "" : " again"}`, fact },
      { says: `${says} needs more tokens than are left`, fact: { ...fact, inputTokens: budget.tokens } },
      ...(budget.cost === undefined
        ? []
        : [{ says: `${says} costs more than is left`, fact: { ...fact, leastCost: budget.cost + 1 } }]),
      { says: `the breaker is open${fact === built ? "" : ` for ${says}`}`, fact: { ...fact, breakerOpen: true } },
      ...(["rate_limited", "provider_unavailable"] as const).map(
        (code): Offer => ({
          says: `${says} is held back (${code})`,
          fact: { ...fact, busy: { code, retryAfterMs: 1 } },
        }),
      ),
    ]),
    ...(isOvertaken(record) ? [outdated] : []),
    ...oversized(world, context),
    { says: "a tenant's settings ask for a larger budget", fact: { ...built, caps: raised }, isAside: true },
    { says: "the model can't be resolved", fact: { type: "preparation.failed", code: "config_unavailable" } },
    ...Object.keys(options.inputGuards ?? {}).flatMap((code): Offer[] => [
      { says: `an input guard blocks (${code})`, fact: { type: "request.blocked", code } },
      { says: `an input guard throws (${code})`, fact: { type: "request.blocked", code, unanswered: true } },
    ]),
  ];
};

type FailureCode = Fact<"model.failed">["code"];

/** A record, so that a new code can't be left out. */
const MODEL_FAILURES = Object.keys({
  provider_unavailable: true,
  rate_limited: true,
  model_timeout: true,
  reply_interrupted: true,
  reply_cut_off: true,
  reply_malformed: true,
  tool_choice_ignored: true,
  quota_exhausted: true,
  request_too_large: true,
  provider_unauthorized: true,
  provider_rejected: true,
  call_aborted: true,
  credit_refused: true,
  meter_unavailable: true,
} satisfies Record<FailureCode, true>) as FailureCode[];

const CONSULTED: Record<string, string> = { [ROUTER]: "the router", [SUMMARISER]: "the summariser" };

export const invocation: Offers = (world, context) => {
  const { budget } = world.definition;
  const { consulting } = context;
  const who = consulting === undefined ? "the model" : (CONSULTED[consulting] ?? `the judge ${consulting}`);
  const usage = { inputTokens: 1, outputTokens: 1, estimated: false };
  const cost = (budget.cost ?? 0) > 1 ? 1 : 0;
  const replied = { type: "model.replied", reply: "reply", usage, cost } as const;
  const unused = { inputTokens: 0, outputTokens: 0, estimated: false };
  const turnedAway = { type: "model.failed", isBusy: true, usage: unused, cost: 0 } as const;
  return [
    { says: `${who} replies`, fact: replied },
    {
      says: `${who} replies, with the last of the tokens`,
      fact: { ...replied, usage: { ...usage, outputTokens: budget.tokens } },
    },
    ...(budget.cost
      ? [{ says: `${who} replies, at the last of the cost`, fact: { ...replied, cost: budget.cost } }]
      : []),
    ...MODEL_FAILURES.map(
      (code): Offer => ({
        says: `the call to ${who} fails (${code})`,
        fact: { type: "model.failed", code, usage, cost },
      }),
    ),
    ...tooLarge(world, context, `the call to ${who} fails (request_too_large), and a compaction can help`, {
      type: "model.failed",
      code: "request_too_large",
      usage,
      cost,
    }),
    ...(["model_timeout", "reply_cut_off"] as const).map(
      (code): Offer => ({
        says: `the call to ${who} fails (${code}), at a limit that can't rise`,
        fact: { type: "model.failed", code, limit: "fixed", usage, cost },
      }),
    ),
    ...(["provider_rejected", "request_too_large", "credit_refused"] as const).map(
      (code): Offer => ({
        says: `the call to ${who} fails (${code}), for an output limit that is then lowered`,
        fact: { type: "model.failed", code, limit: "lowered", retryAfterMs: 0, usage, cost },
      }),
    ),
    ...BUSY_CODES.map(
      (code): Offer => ({ says: `the call to ${who} is turned away (${code})`, fact: { ...turnedAway, code } }),
    ),
    ...[1, budget.activeMs].flatMap((retryAfterMs): Offer[] => [
      ...(["rate_limited", "provider_unavailable"] as const).map((code) => ({
        says: `the provider of ${who} is busy (${code}), and asks for a wait of ${retryAfterMs} ms`,
        fact: { ...turnedAway, code, retryAfterMs },
      })),
      {
        says: `the provider of ${who} is down, and asks for a wait of ${retryAfterMs} ms`,
        fact: { type: "model.failed", code: "provider_unavailable", retryAfterMs, usage, cost },
      },
    ]),
  ];
};

const PRODUCED: Offer = {
  says: "the fallback gives a value",
  fact: { type: "fallback.produced", value: "fallback's value" },
};
const THROWN: Offer = { says: "the fallback throws", fact: { type: "fallback.failed" } };

export const fallback: Offers = ({ definition: { options } }, context) => {
  const declared = options.fallback;
  if (!declared?.workflow) return [PRODUCED, THROWN];
  const delegated = callsOf(context).find(({ child }) => child?.isFallback);
  if (delegated)
    return [delegated.status === "succeeded" ? PRODUCED : { ...THROWN, says: "the fallback has no value" }];
  const child = {
    ...childFor({ workflow: declared.workflow, budget: declared.budget }, CHILD_INPUT),
    isFallback: true,
  };
  const starts: Offer = { says: `the fallback starts ${child.workflow}`, fact: { type: "fallback.delegated", child } };
  return declared.input ? [starts, THROWN] : [starts];
};
