import type { Awaitable } from "../../base/awaitable.ts";
import { CallHistory } from "../../execution/calls/history.ts";
import { objectionToName } from "../../execution/calls/once.ts";
import { plannedCalls } from "../../execution/calls/plan.ts";
import { areTwins, fingerprintOf, type Likeness } from "../../execution/calls/repetition.ts";
import { Rules } from "../../execution/calls/rules.ts";
import { callPolicyOf, readArgs, vet } from "../../execution/calls/vetting.ts";
import type { Finding } from "../../execution/checks.ts";
import { configScopeOf, configure } from "../../execution/configuration.ts";
import type { Execution } from "../../execution/execution.ts";
import { readAs, scopeOf } from "../../execution/scope.ts";
import { twinsInThread } from "../../execution/thread/writes.ts";
import { consult } from "../../execution/user-code.ts";
import { DEFAULT_ROLE, needsPerson } from "../../run/approval.ts";
import type { Evidence } from "../../run/approval-request.ts";
import type { ProposedCall } from "../../run/events.ts";
import { DENIALS } from "../../run/reasons.ts";
import type { BoundCall, Gate, Need, Ref, Terms } from "../../run/record.ts";
import type { ApprovalOptions, Scope } from "../../run/scope.ts";
import { findTool } from "../../tools/registry.ts";
import type { Acceptance } from "../../workflow/definition.ts";

/** Approving a plan never stands in for someone else's authority, nor lets requesters approve their own writes. */
function isCoveredBy(plan: Gate, call: Gate): boolean {
  const isForAnyRole = call.role === undefined && !call.needsPerson;
  const isSameRole = (call.role ?? DEFAULT_ROLE) === (plan.role ?? DEFAULT_ROLE);
  const isSameReviewer = call.by === plan.by && (isForAnyRole || isSameRole);
  return isSameReviewer && (call.quorum ?? 1) <= (plan.quorum ?? 1) && (needsPerson(plan) || !needsPerson(call));
}

export interface DerivedCalls {
  proposed: ProposedCall[];
  covered: BoundCall[];
  shown: NonNullable<Evidence["calls"]>;
  /** Why some could never run. Such a plan goes back to the model, and not to a person. */
  objections: string[];
  /** How many of those are only that a guardrail gave no answer. */
  unanswered: number;
  /** The plan's own gate, against which its calls were held. */
  rules: Rules;
  gate: Pick<Terms, "gate" | "expiresInMs">;
}

/** The calls that follow from a plan, put through the pipeline before the reviewer sees them. */
export async function deriveCalls(
  execution: Execution,
  { approval }: Acceptance,
  plan: () => Awaitable<unknown>,
): Promise<DerivedCalls | undefined> {
  const { context, definition, payloads } = execution;
  const stage = context.fallback ? undefined : definition.stages[context.outputs.length + 1];
  if (!stage?.list) return undefined;
  const { tools } = await configure(configScopeOf(execution, stage));
  const earlier: Likeness[] = (await CallHistory.of(execution)).turns().flatMap(({ calls }) => calls);
  const rules = new Rules(execution, plan);
  const gate = await rules.gate(approval);
  const derived: DerivedCalls = { proposed: [], covered: [], shown: [], objections: [], unanswered: 0, rules, gate };
  const names: (Need | undefined)[] = [];
  // The calls' rules must answer as they would in the calls' own stage, where the plan is the previous value.
  const scope = async (): Promise<Scope> => ({ ...(await scopeOf(execution)), previous: await plan() });
  for (const call of await plannedCalls(execution, stage, await scope())) {
    const tool = findTool(tools, call.tool);
    const { args, denial, detail, unanswered } = await vet(execution, tool, call);
    if (!tool || args === undefined || denial) {
      derived.objections.push(
        `${call.tool}: ${DENIALS[denial ?? "invalid_call"]} ${detail ? await payloads.get<string>(detail) : ""}`.trim(),
      );
      if (unanswered) derived.unanswered += 1;
      continue;
    }
    const own = new Rules(execution, () => readArgs(execution, tool, args), scope);
    const name = await own.once(tool);
    const taken = await objectionToName(execution, name, { id: "" }, names);
    names.push(name);
    if (taken) derived.objections.push(`${call.tool}: ${DENIALS.duplicate_call} ${taken}`);
    const likeness = { tool: tool.name, args, fingerprint: await fingerprintOf(execution, call.input) };
    // A repeat is asked about by itself, where the reviewer is told that it is one.
    const { original, isPending } = await twinsInThread(execution, { ...call, ...likeness });
    const hasTwin = original !== undefined || isPending || earlier.some((other) => areTwins(other, likeness));
    const isRepeat = tool.gated && !tool.repeatable && hasTwin;
    const isWithinGate = !tool.gated || isCoveredBy(gate.gate, (await own.gate(tool.approval)).gate);
    const covered = !isRepeat && isWithinGate && own.referrals.length === 0;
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
  const rules = derived?.rules ?? new Rules(execution, () => readAs(execution, subject, output));
  const gate = derived?.gate ?? (await rules.gate(approval));
  const evidence: Evidence = {
    ...(rules.referrals.length > 0 && { referrals: rules.referrals }),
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
    ...gate,
  };
}
