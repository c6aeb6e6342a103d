import { shortHash } from "../../base/digest.ts";
import { stringify } from "../../base/json.ts";
import { toolCallsOf } from "../../base/model.ts";
import { acceptanceFor } from "../../execution/acceptance.ts";
import { archiveTurn } from "../../execution/calls/history.ts";
import type { Finding } from "../../execution/checks.ts";
import { findingOf, hingesOnUnanswered, resultOf, runChecks } from "../../execution/checks.ts";
import type { Actor, Execution } from "../../execution/execution.ts";
import { judgementOf } from "../../execution/opinions.ts";
import { readAs } from "../../execution/scope.ts";
import { decisiveFailures, severityOf } from "../../run/checks.ts";
import { readArguments, type StoredReply } from "../../run/conversation/replies.ts";
import type { Fact } from "../../run/events.ts";
import { encodeParsed } from "../../run/stored/parsed-value.ts";
import { isCallsStage } from "../../run/turn.ts";
import type { Acceptance } from "../../workflow/definition.ts";
import { malformed, type Reading, readCalls, readFallback, readReply } from "./candidate.ts";
import { readLeakedCall } from "./leaked-calls.ts";
import { lossesOf } from "./losses.ts";
import { deriveCalls, reviewTerms } from "./review.ts";

function isStillViable(findings: Finding[]): boolean {
  return decisiveFailures(findings).every(({ onFail }) => onFail === "review");
}

/** Adds the opinions that are in. Judges cost money, so the next is named only while the candidate can still pass. */
async function hearJudges(
  execution: Execution,
  { checks }: Acceptance,
  findings: Finding[],
): Promise<string | undefined> {
  for (const check of checks) {
    if (!check.judge || !isStillViable(findings)) continue;
    const judgement = await judgementOf(execution, check.code);
    if (!judgement) return check.code;
    findings.push(findingOf(check, judgement));
  }
  return undefined;
}

function failureOf(
  { context, payloads }: Execution,
  decisive: Finding[],
  source: unknown,
): Pick<Fact<"candidate.checked">, "detail" | "fingerprint"> {
  if (decisive.length === 0) return {};
  // A requester is asked one question, and is not shown what was meant for the model.
  const told = decisive[0]?.onFail === "clarify" ? decisive.slice(0, 1) : decisive;
  const defects = decisive.map(({ code, offending }) => [code, offending ?? source]);
  return {
    detail: payloads.put(told.map(({ message }) => message).join("\n")),
    fingerprint: shortHash(stringify([context.run.salt, context.outputs.length, defects])),
  };
}

async function check(execution: Execution, acceptance: Acceptance, { candidate, findings }: Reading): Promise<Fact> {
  if (!candidate)
    return { type: "candidate.checked", checks: findings.map(resultOf), ...failureOf(execution, findings, undefined) };
  // While judges are heard, it stays the value that they were shown.
  const heard = execution.context.opinions && execution.context.candidate;
  const text = heard ? await execution.payloads.text(heard) : encodeParsed(candidate.value, candidate.source);
  findings.push(...(await runChecks(execution, acceptance.checks, text, acceptance.output)));
  const judge = await hearJudges(execution, acceptance, findings);

  const isForReview = judge === undefined && decisiveFailures(findings)[0]?.onFail === "review";
  const derived = isForReview
    ? await deriveCalls(execution, acceptance, () =>
        readAs(execution, execution.payloads.putText(text), acceptance.output),
      )
    : undefined;
  if (derived?.objections.length) {
    const unanswered = derived.unanswered === derived.objections.length;
    const blocked = malformed("plan_blocked", derived.objections.join("\n")).findings;
    findings.push(...blocked.map((finding) => ({ ...finding, unanswered })));
  }

  const decisive = decisiveFailures(findings);
  const severity = decisive[0] && severityOf(decisive[0].onFail);
  const needsTerms =
    (severity === "review" && judge === undefined) ||
    (severity === "soft" && execution.context.policy.waiver !== undefined);
  const isWanted =
    severity === "soft" ? needsTerms || execution.context.policy.transfer !== undefined : severity !== "hard";
  const value = isWanted ? execution.payloads.putText(text) : undefined;
  const isPassingFallback = execution.context.fallback && judge === undefined && isStillViable(findings);
  const losses = isPassingFallback ? await lossesOf(execution, acceptance, text) : undefined;
  const shown = [...findings, ...(losses ?? [])];
  const terms =
    needsTerms && value !== undefined ? await reviewTerms(execution, acceptance, value, shown, derived) : undefined;
  const unheard = terms && acceptance.checks.filter(({ code }) => !findings.some((finding) => finding.code === code));
  return {
    type: "candidate.checked",
    checks: findings.map(resultOf),
    unheard: unheard?.map(({ code, layer, onFail }) => ({ code, layer, onFail })),
    lost: losses?.map(({ code }) => code),
    value,
    terms,
    judge,
    unanswered: hingesOnUnanswered(findings),
    ...failureOf(execution, decisive, candidate.source),
  };
}

export const validation: Actor = async (execution) => {
  const { context, payloads } = execution;
  const acceptance = acceptanceFor(execution);
  if (context.fallback?.value)
    return check(
      execution,
      acceptance,
      await readFallback(execution, acceptance, await payloads.get(context.fallback.value)),
    );
  if (isCallsStage(context)) return check(execution, acceptance, await readCalls(execution));

  const reply = await payloads.get<StoredReply>(context.reply ?? "");
  const { tools, dynamicTools } = execution.definition.options;
  // As tool turns, made-up calls could go on until the model calls ran out.
  if (!tools && !dynamicTools && toolCallsOf(reply).length > 0)
    return check(execution, acceptance, malformed("unexpected_calls"));
  const calls = toolCallsOf(reply).map(({ toolCallId, toolName, input }) => {
    const { value, flaw } = readArguments(input);
    return { toolCallId, tool: toolName, input: payloads.put(value), flaw: flaw && payloads.put(flaw) };
  });
  if (calls.length > 0 || reply.paused) return { type: "calls.proposed", calls, previous: archiveTurn(execution) };
  const leak = (tools || dynamicTools) && (await readLeakedCall(execution, acceptance, reply));
  if (leak) return check(execution, acceptance, leak);
  return check(execution, acceptance, await readReply(execution, acceptance, reply));
};
