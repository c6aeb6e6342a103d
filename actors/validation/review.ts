import { CallHistory } from "../../execution/calls/history.ts";
import { plannedCalls } from "../../execution/calls/plan.ts";
import { areTwins, fingerprintOf, type Likeness } from "../../execution/calls/repetition.ts";
import { callPolicyOf, vet } from "../../execution/calls/vetting.ts";
import type { Finding } from "../../execution/checks.ts";
import { configScopeOf, configure } from "../../execution/configuration.ts";
import type { Execution } from "../../execution/execution.ts";
import { readAs, scopeOf } from "../../execution/scope.ts";
import { consult } from "../../execution/user-code.ts";
import { gateOf } from "../../run/approval.ts";
import type { Evidence } from "../../run/approval-request.ts";
import type { ProposedCall } from "../../run/events.ts";
import { DENIALS } from "../../run/reasons.ts";
import type { BoundCall, Gate, Ref, Terms } from "../../run/record.ts";
import type { ApprovalOptions } from "../../run/scope.ts";
import { findTool, type RegisteredTool } from "../../tools/registry.ts";
import type { Acceptance } from "../../workflow/definition.ts";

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
  /** How many of those are only that a guardrail gave no answer. */
  unanswered: number;
}

/** The calls that follow from a plan, put through the pipeline before the reviewer sees them. */
export async function deriveCalls(
  execution: Execution,
  { approval }: Acceptance,
  plan: unknown,
): Promise<DerivedCalls | undefined> {
  const { context, definition, payloads } = execution;
  const stage = context.fallback ? undefined : definition.stages[context.outputs.length + 1];
  if (!stage?.list) return undefined;
  const { tools } = await configure(configScopeOf(execution, stage));
  const earlier: Likeness[] = (await CallHistory.of(execution)).turns().flatMap(({ calls }) => calls);
  const derived: DerivedCalls = { proposed: [], covered: [], shown: [], objections: [], unanswered: 0 };
  for (const call of await plannedCalls(execution, stage, { ...(await scopeOf(execution)), previous: plan })) {
    const tool = findTool(tools, call.tool);
    const { args, denial, detail, unanswered } = await vet(execution, tool, call);
    if (!tool || args === undefined || denial) {
      derived.objections.push(
        `${call.tool}: ${DENIALS[denial ?? "invalid_call"]} ${detail ? await payloads.get<string>(detail) : ""}`.trim(),
      );
      if (unanswered) derived.unanswered += 1;
      continue;
    }
    const likeness = { tool: tool.name, args, fingerprint: await fingerprintOf(execution, call.input) };
    // A repeat is asked about by itself, where the reviewer is told that it is one.
    const isRepeat = tool.gated && !tool.repeatable && earlier.some((other) => areTwins(other, likeness));
    const covered = !isRepeat && isCoveredBy(gateOf(approval).gate, tool);
    earlier.push(likeness);
    if (covered) derived.covered.push({ tool: tool.name, args, policy: callPolicyOf(execution, tool) });
    derived.proposed.push({ ...call, tool: tool.name, args });
    derived.shown.push({ tool: tool.name, args: await payloads.get(args), covered });
  }
  return derived;
}

/** What a gate shows its reviewer besides the subject. */
export async function evidenceFor(
  execution: Execution,
  approval: ApprovalOptions | undefined,
  subject: unknown,
): Promise<unknown> {
  if (!approval?.evidence) return undefined;
  const scope = await scopeOf(execution);
  return consult(execution, () => approval.evidence?.(subject, scope));
}

/** What a reviewer of this candidate will be shown, and what their approval will cover. */
export async function reviewTerms(
  execution: Execution,
  acceptance: Acceptance,
  subject: Ref,
  findings: Finding[],
  derived?: DerivedCalls,
): Promise<Terms> {
  const { payloads } = execution;
  const { approval, output, identity: policy } = acceptance;
  const candidate = await readAs(execution, subject, output);
  const evidence: Evidence = {
    findings: findings.filter(({ status }) => status !== "passed").map(({ code, message }) => ({ code, message })),
    calls: derived?.shown,
    evidence: await evidenceFor(execution, approval, candidate),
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
