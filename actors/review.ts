import { gateOf } from "../contract/approval.ts";
import type { Evidence } from "../contract/approval-request.ts";
import type { ProposedCall } from "../contract/events.ts";
import { DENIALS } from "../contract/reasons.ts";
import type { BoundCall, Call, Gate, Ref, Terms } from "../contract/record.ts";
import type { ApprovalOptions } from "../contract/scope.ts";
import { findTool, type RegisteredTool } from "../tools/registry.ts";
import type { Acceptance } from "../workflow/definition.ts";
import type { Finding } from "./candidate.ts";
import { configure, placeOf } from "./configuration.ts";
import type { Job } from "./job.ts";
import { callPolicyOf, vet } from "./pipeline.ts";
import { plannedCalls } from "./plan.ts";
import { readAs, scopeOf } from "./reading.ts";
import { areTwins, fingerprintOf } from "./repetition.ts";
import { turnsOf } from "./transcript.ts";
import { within } from "./user-code.ts";

/** Approving a plan never stands in for someone else's authority, nor lets requesters approve their own writes. */
function isCoveredBy(gate: Gate, { approval, gated }: RegisteredTool): boolean {
  return !gated || (approval?.by === gate.by && (approval?.role === undefined || approval.role === gate.role));
}

export interface DerivedCalls {
  proposed: ProposedCall[];
  covered: BoundCall[];
  shown: NonNullable<Evidence["calls"]>;
  /** Why some could never run. Such a plan goes back to the model, and not to a person. */
  objections: string[];
}

/** The calls that follow from a plan, put through the pipeline before the reviewer sees them. */
export async function deriveCalls(
  job: Job,
  { approval }: Acceptance,
  plan: unknown,
): Promise<DerivedCalls | undefined> {
  const { context, definition, payloads } = job;
  const stage = context.fallback ? undefined : definition.stages[context.outputs.length + 1];
  if (!stage?.list) return undefined;
  const { tools } = await configure(placeOf(job, stage));
  const earlier: Pick<Call, "tool" | "args" | "fingerprint">[] = (await turnsOf(job)).flatMap(({ calls }) => calls);
  const derived: DerivedCalls = { proposed: [], covered: [], shown: [], objections: [] };
  for (const call of await plannedCalls(job, stage, { ...(await scopeOf(job)), previous: plan })) {
    const tool = findTool(tools, call.tool);
    const { args, denial, detail } = await vet(job, tool, call);
    if (!tool || args === undefined || denial) {
      derived.objections.push(
        `${call.tool}: ${DENIALS[denial ?? "invalid_call"]} ${detail ? await payloads.get<string>(detail) : ""}`.trim(),
      );
      continue;
    }
    const likeness = { tool: tool.name, args, fingerprint: await fingerprintOf(job, call.input) };
    // A repeat is asked about by itself, where the reviewer is told that it is one.
    const isRepeat = tool.gated && !tool.repeatable && earlier.some((other) => areTwins(other, likeness));
    const covered = !isRepeat && isCoveredBy(gateOf(approval).gate, tool);
    earlier.push(likeness);
    if (covered) derived.covered.push({ tool: tool.name, args, policy: callPolicyOf(job, tool) });
    derived.proposed.push({ ...call, tool: tool.name, args });
    derived.shown.push({ tool: tool.name, args: await payloads.get(args), covered });
  }
  return derived;
}

/** What a gate shows its reviewer besides the subject. */
export async function evidenceFor(job: Job, approval: ApprovalOptions | undefined, subject: unknown): Promise<unknown> {
  if (!approval?.evidence) return undefined;
  const scope = await scopeOf(job);
  return within(job, () => approval.evidence?.(subject, scope));
}

/** What a reviewer of this candidate will be shown, and what their approval will cover. */
export async function reviewTerms(
  job: Job,
  acceptance: Acceptance,
  subject: Ref,
  findings: Finding[],
  derived?: DerivedCalls,
): Promise<Terms> {
  const { payloads } = job;
  const { approval, output, identity: policy } = acceptance;
  const candidate = await readAs(job, subject, output);
  const evidence: Evidence = {
    findings: findings.filter(({ status }) => status !== "passed").map(({ code, message }) => ({ code, message })),
    calls: derived?.shown,
    evidence: await evidenceFor(job, approval, candidate),
  };
  const plan = derived && payloads.put(derived.proposed);
  return {
    subject,
    evidence: payloads.put(evidence),
    policy,
    calls: derived?.covered ?? [],
    plan,
    ...gateOf(approval),
  };
}
