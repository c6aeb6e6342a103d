import { gateOf } from "../contract/approval.ts";
import type { Evidence } from "../contract/approval-request.ts";
import type { ProposedCall } from "../contract/events.ts";
import type { BoundCall, Gate, Ref, Terms } from "../contract/record.ts";
import { findTool, type RegisteredTool } from "../tools/registry.ts";
import type { Acceptance, Stage } from "../workflow/definition.ts";
import type { Finding } from "./candidate.ts";
import { configure, placeOf } from "./configuration.ts";
import type { Job } from "./job.ts";
import { policyOf, vet } from "./pipeline.ts";
import { plannedCalls } from "./plan.ts";
import { infoOf, readAs, scopeOf } from "./reading.ts";
import { within } from "./user-code.ts";

/** Approving a plan never stands in for someone else's authority. */
function isCoveredBy(gate: Gate, { approval }: RegisteredTool): boolean {
  const asksForNobody = approval?.role === undefined && approval?.by === undefined;
  return asksForNobody || (approval.role === gate.role && approval.by === gate.by);
}

/** The calls that follow from a plan, put through the pipeline before the reviewer sees them. */
async function deriveCalls(
  job: Job,
  stage: Stage,
  plan: unknown,
  gate: Gate,
): Promise<Pick<Terms, "calls" | "plan"> & { shown: Evidence["calls"] }> {
  const { tools } = await configure(placeOf(job, stage));
  const proposed: ProposedCall[] = [];
  const calls: BoundCall[] = [];
  const shown: Evidence["calls"] = [];
  for (const call of await plannedCalls(job, stage, { ...(await scopeOf(job)), previous: plan })) {
    const tool = findTool(tools, call.tool);
    const { args, denial } = await vet(job, tool, call);
    const isCleared = tool !== undefined && args !== undefined && denial === undefined;
    const covered = isCleared && isCoveredBy(gate, tool);
    if (covered) calls.push({ tool: tool.name, args, policy: policyOf(job, tool) });
    proposed.push({ ...call, tool: tool?.name ?? call.tool, args });
    shown.push({ tool: call.tool, args: await job.payloads.get(args ?? call.input), covered });
  }
  return { calls, plan: job.payloads.put(proposed), shown };
}

/** What a reviewer of this candidate will be shown, and what their approval will cover. */
export async function reviewTerms(job: Job, acceptance: Acceptance, subject: Ref, findings: Finding[]): Promise<Terms> {
  const { context, definition, payloads } = job;
  const { approval, output, identity } = acceptance;
  const { gate, expiresInMs } = gateOf(approval);
  const candidate = await readAs(job, subject, output);
  const failures = findings.filter(({ status }) => status !== "passed");
  const next = context.fallback ? undefined : definition.stages[context.outputs.length + 1];
  const isPlan = next?.list !== undefined && failures.every(({ onFail }) => onFail === "review");
  const { calls = [], plan, shown } = isPlan ? await deriveCalls(job, next, candidate, gate) : {};
  const evidence: Evidence = {
    findings: failures.map(({ code, message }) => ({ code, message })),
    calls: shown,
    evidence: await within(job, () => approval?.evidence?.(candidate, infoOf(job))),
  };
  return { subject, evidence: payloads.put(evidence), policy: identity, gate, calls, plan, expiresInMs };
}
