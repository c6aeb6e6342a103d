import { type CheckResult, decisiveFailures, severityOf } from "../contract/checks.ts";
import { shortHash } from "../contract/digest.ts";
import type { Fact } from "../contract/events.ts";
import { stringify } from "../contract/json.ts";
import { toolCallsOf } from "../contract/model.ts";
import { encodeParsed } from "../contract/parsed-value.ts";
import type { Schema } from "../contract/schema.ts";
import { isCallsStage } from "../contract/turn.ts";
import type { Acceptance, SettledCheck } from "../workflow/definition.ts";
import { acceptanceFor } from "./acceptance.ts";
import { type Finding, malformed, type Reading, readCalls, readFallback, readReply } from "./candidate.ts";
import { readArguments, type StoredReply } from "./conversation.ts";
import type { Actor, Job } from "./job.ts";
import { judgementOf } from "./opinions.ts";
import { parserOf, readAs, scopeOf } from "./reading.ts";
import { deriveCalls, reviewTerms } from "./review.ts";
import { archiveTurn } from "./transcript.ts";
import { ask, type Judgement } from "./user-code.ts";

const findingOf = ({ code, layer, onFail, owner, version }: SettledCheck, judgement: Judgement): Finding => ({
  code,
  layer,
  onFail,
  owner,
  version,
  ...judgement,
});
const resultOf = ({ code, layer, status, onFail, owner, version }: Finding): CheckResult => ({
  code,
  layer,
  status,
  onFail,
  owner,
  version,
});

/**
 * Every deterministic check sees the candidate, so that a soft failure can't hide a hard one. Each gets its own copy of
 * the stored text and of the scope, so that a `pop()` or a `sort()` in one can't hide anything from the next.
 */
export async function runChecks(
  job: Job,
  checks: SettledCheck[],
  text: string,
  output: Schema | undefined,
): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const check of checks) {
    const { code, test, timeoutMs } = check;
    if (!test) continue;
    const [candidate, scope] = [await job.payloads.parseText(text, parserOf(job, output)), await scopeOf(job)];
    findings.push(findingOf(check, await ask(job, code, () => test(candidate, scope), timeoutMs)));
  }
  return findings;
}

function isStillViable(findings: Finding[]): boolean {
  return decisiveFailures(findings).every(({ onFail }) => onFail === "review");
}

/** Adds the opinions that are in. Judges cost money, so the next is named only while the candidate can still pass. */
async function hearJudges(job: Job, { checks }: Acceptance, findings: Finding[]): Promise<string | undefined> {
  for (const check of checks) {
    if (!check.judge || !isStillViable(findings)) continue;
    const judgement = await judgementOf(job, check.code);
    if (!judgement) return check.code;
    findings.push(findingOf(check, judgement));
  }
  return undefined;
}

function blameOf(
  { context, payloads }: Job,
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

async function check(job: Job, acceptance: Acceptance, { candidate, findings }: Reading): Promise<Fact> {
  if (!candidate)
    return { type: "candidate.checked", checks: findings.map(resultOf), ...blameOf(job, findings, undefined) };
  // While judges are heard, it stays the value that they were shown.
  const heard = job.context.opinions && job.context.candidate;
  const text = heard ? await job.payloads.text(heard) : encodeParsed(candidate.value, candidate.source);
  findings.push(...(await runChecks(job, acceptance.checks, text, acceptance.output)));
  const judge = await hearJudges(job, acceptance, findings);

  const isForReview = judge === undefined && decisiveFailures(findings)[0]?.onFail === "review";
  const derived = isForReview
    ? await deriveCalls(job, acceptance, await readAs(job, job.payloads.putText(text), acceptance.output))
    : undefined;
  if (derived?.objections.length) findings.push(...malformed("plan_blocked", derived.objections.join("\n")).findings);

  const decisive = decisiveFailures(findings);
  const severity = decisive[0] && severityOf(decisive[0].onFail);
  const needsTerms =
    (severity === "review" && judge === undefined) || (severity === "soft" && job.context.policy.waiver !== undefined);
  const isWanted = severity === "soft" ? needsTerms || job.context.policy.transfer !== undefined : severity !== "hard";
  const value = isWanted ? job.payloads.putText(text) : undefined;
  const terms =
    needsTerms && value !== undefined ? await reviewTerms(job, acceptance, value, findings, derived) : undefined;
  const unheard = terms && acceptance.checks.filter(({ code }) => !findings.some((finding) => finding.code === code));
  return {
    type: "candidate.checked",
    checks: findings.map(resultOf),
    unheard: unheard?.map(({ code, layer, onFail }) => ({ code, layer, onFail })),
    value,
    terms,
    judge,
    ...blameOf(job, decisive, candidate.source),
  };
}

export const validation: Actor = async (job) => {
  const { context, payloads } = job;
  const acceptance = acceptanceFor(job);
  if (context.fallback?.value)
    return check(job, acceptance, await readFallback(job, acceptance, await payloads.get(context.fallback.value)));
  if (isCallsStage(context)) return check(job, acceptance, await readCalls(job));

  const reply = await payloads.get<StoredReply>(context.reply ?? "");
  const { tools, dynamicTools } = job.definition.options;
  // As tool turns, made-up calls could go on until the model calls ran out.
  if (!tools && !dynamicTools && toolCallsOf(reply).length > 0)
    return check(job, acceptance, malformed("unexpected_calls"));
  const calls = toolCallsOf(reply).map(({ toolCallId, toolName, input }) => ({
    toolCallId,
    tool: toolName,
    input: payloads.put(readArguments(input)),
  }));
  if (calls.length > 0) return { type: "calls.proposed", calls, previous: archiveTurn(job) };
  return check(job, acceptance, await readReply(job, acceptance, reply));
};
