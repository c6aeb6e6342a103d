import type { CheckResult, Disposition } from "../../run/checks.ts";
import type { Fact } from "../../run/events.ts";
import type { Gate, RunContext, Terms } from "../../run/record.ts";
import { callsOf } from "../../run/turn.ts";
import type { Acceptance, SettledCheck } from "../../workflow/definition.ts";
import { describeGate } from "../gates.ts";
import type { CountedLine } from "../lines.ts";
import { reviewAt, stageAt, type World } from "../world.ts";
import { plansFor, proposedCalls } from "./calls.ts";
import { newOrRecurring, type Offer, type Offers, pairsOf, unanswered } from "./offer.ts";

// What validation can report. None of the workflow's checks is run: each may pass, fail or throw.

/** The line that each disposition draws on. */
const LINE_OF: Partial<Record<string, CountedLine>> = {
  repair: "repairs",
  regenerate: "regenerations",
  reprepare: "reprepares",
  replan: "replans",
  reroute: "reroutes",
  clarify: "clarifications",
} satisfies Partial<Record<Disposition, CountedLine>>;

export const isSoft = ({ onFail }: Pick<CheckResult, "onFail">): boolean => onFail === "degrade" || onFail in LINE_OF;

const PLAN_BLOCKED: CheckResult = { code: "plan_blocked", layer: "admissibility", onFail: "repair", status: "failed" };

function malformed(context: RunContext, fault: Omit<CheckResult, "status">): Offer[] {
  const fact = { type: "candidate.checked" as const, checks: [{ ...fault, status: "failed" as const }] };
  return newOrRecurring(context, `there is no candidate (${fault.code})`, fact, LINE_OF[fault.onFail]);
}

/** Within a stage this failure has only one fingerprint, so it is new only once. */
const unexpectedAt = ({ outputs }: RunContext): string => `unexpected calls ${outputs.length}`;

export function hadUnexpectedCalls(context: RunContext): boolean {
  return context.fingerprints?.includes(unexpectedAt(context)) === true;
}

function unexpectedCalls(context: RunContext): Offer {
  const check = { code: "unexpected_calls", layer: "structural", onFail: "repair", status: "failed" } as const;
  return {
    says: "the reply holds tool calls, and the workflow has no tools",
    fact: { type: "candidate.checked", checks: [check], fingerprint: unexpectedAt(context) },
    recurs: hadUnexpectedCalls(context),
  };
}

/** Each check alone, every pair of kinds of check, and all at once. */
function failingSets(checks: SettledCheck[], { policy }: RunContext): SettledCheck[][] {
  const named = [...(policy.waiver?.covers ?? []), ...(policy.fallback?.on ?? []), ...(policy.rerouteOn ?? [])];
  const kindOf = ({ code, layer, onFail, judge }: SettledCheck): string =>
    named.includes(code) ? code : `${onFail} ${layer === "admissibility"} ${judge !== undefined}`;
  const kinds = checks.filter((check, index) => checks.findIndex((other) => kindOf(other) === kindOf(check)) === index);
  return [[], ...checks.map((check) => [check]), ...pairsOf(kinds), ...(checks.length > 2 ? [checks] : [])];
}

/** Judges are heard in turn, and only while the candidate can still pass. */
function resultsOf(
  { checks }: Acceptance,
  heard: string[],
  failing: SettledCheck[],
  failure: "failed" | "errored",
): { results: CheckResult[]; judge?: string } {
  const results: CheckResult[] = [];
  for (const check of checks) {
    const { code, layer, onFail, owner, judge } = check;
    if (judge && results.some((result) => result.status !== "passed" && result.onFail !== "review")) break;
    if (judge && !heard.includes(code)) return { results, judge: code };
    results.push({ code, layer, onFail, owner, status: failing.includes(check) ? failure : "passed" });
  }
  return { results };
}

function checked(world: World, context: RunContext, acceptance: Acceptance): Offer[] {
  const heard = context.opinions?.map(({ of }) => of) ?? [];
  // An earlier judge that had stopped the candidate would have kept the later ones from being asked.
  const open = acceptance.checks.filter(
    ({ judge, code, onFail }) => !judge || code === heard.at(-1) || (onFail === "review" && heard.includes(code)),
  );
  const subject = context.fallback ? "fallback's candidate" : "candidate";
  const review = reviewAt(world, context);
  const { gates, expiresInMs } = review;
  const termsAt = (gate: Gate): Terms => ({
    subject,
    evidence: "evidence",
    policy: "rules",
    calls: [],
    gate,
    expiresInMs,
  });

  function softFailure(says: string, fact: Fact<"candidate.checked">, { onFail }: CheckResult): Offer[] {
    const { waiver, transfer } = context.policy;
    const unheard = acceptance.checks
      .filter(({ code }) => !fact.checks.some((result) => result.code === code))
      .map(({ code, layer, onFail }) => ({ code, layer, onFail }));
    const value = waiver || transfer ? subject : undefined;
    if (!waiver) return newOrRecurring(context, says, { ...fact, value }, LINE_OF[onFail]);
    return gates.flatMap((gate) =>
      newOrRecurring(
        context,
        says + describeGate(gate, review),
        { ...fact, value, terms: termsAt(gate), unheard },
        LINE_OF[onFail],
      ),
    );
  }

  function outcomes(failing: SettledCheck[], failure: "failed" | "errored"): Offer[] {
    const { results: checks, judge } = resultsOf(acceptance, heard, failing, failure);
    const failed = checks.filter(({ status }) => status !== "passed");
    const codes = failed.map(({ code }) => code).join(" and ");
    const verdict = codes ? `${codes} ${failure === "failed" ? "did not pass" : "threw"}` : "the checks pass";
    const says = judge ? `${verdict}, and the judge ${judge} is yet to be heard` : verdict;
    const lost = context.fallback && ["a check of the normal path"];
    const fact = { type: "candidate.checked" as const, checks, judge, value: subject, lost };

    if (failed.some(({ onFail }) => onFail === "reject")) return [{ says, fact: { ...fact, value: undefined } }];
    if (failed.some(({ onFail }) => onFail === "transfer")) return [{ says, fact }];
    const soft = failed.find(isSoft);
    if (soft) return softFailure(says, fact, soft);
    if (failed.length === 0 || judge) return [{ says, fact }];
    if (context.fallback || !world.definition.stages[context.outputs.length + 1]?.list)
      return gates.map((gate) => ({
        says: says + describeGate(gate, review),
        fact: { ...fact, terms: termsAt(gate) },
      }));
    const plans = gates.flatMap((gate) =>
      plansFor(world, context, gate).map(
        (plan): Offer => ({
          says: `${says}; the plan${describeGate(gate, review)} is to call ${plan.shown}`,
          fact: { ...fact, terms: { ...termsAt(gate), ...plan.terms } },
          onlyAfter: plan.onlyAfter,
        }),
      ),
    );
    const blocked = { ...fact, checks: [...checks, PLAN_BLOCKED] };
    const refusals = softFailure(`${says}; the plan can't run (plan_blocked)`, blocked, PLAN_BLOCKED);
    return [...plans, ...refusals, ...refusals.slice(0, 1).map(unanswered)];
  }

  return [
    ...failingSets(open, context).flatMap((failing) => outcomes(failing, "failed")),
    ...open.flatMap((check) => {
      const [errored] = outcomes([check], "errored");
      return errored ? [errored, ...(check.judge ? [] : [unanswered(errored)])] : [];
    }),
  ];
}

export const validation: Offers = (world, context) => {
  const stage = stageAt(world, context);
  const { tools, dynamicTools } = world.definition.options;
  const acceptance = (context.fallback && world.definition.fallback) ?? stage;
  const structural = (code: string, onFail: Disposition): Offer[] =>
    malformed(context, { code, layer: "structural", onFail });
  const wellFormed = checked(world, context, acceptance);
  // A judge is asked only about a well-formed candidate.
  if (context.opinions) return wellFormed;
  if (context.fallback)
    return [...wellFormed, ...structural("schema_mismatch", acceptance.output ? "repair" : "degrade")];
  if (stage.list) {
    return callsOf(context).every(({ status }) => status === "succeeded")
      ? wellFormed
      : malformed(context, { code: "calls_incomplete", layer: "completion", onFail: "degrade" });
  }
  const offersTools = (tools || dynamicTools) && stage.tools?.length !== 0;
  return [
    ...wellFormed,
    ...(tools || dynamicTools ? proposedCalls(world) : [unexpectedCalls(context)]),
    ...malformed(context, { code: "model_refused", layer: "invocation", onFail: "reject" }),
    ...structural("empty_reply", "regenerate"),
    ...(offersTools ? structural("leaked_call", "repair") : []),
    ...(stage.output ? [...structural("invalid_json", "repair"), ...structural("schema_mismatch", "repair")] : []),
  ];
};
