import { z } from "zod";
import { lazy } from "../base/lazy.ts";
import { MAX_NOTE_CHARACTERS } from "../base/limits.ts";
import type { Ruling } from "../run/approval-request.ts";
import type { Fact } from "../run/events.ts";
import type { OpenRequest, RunContext } from "../run/record.ts";
import { findTool } from "../tools/registry.ts";
import type { Stage } from "../workflow/definition.ts";
import { acceptanceFor } from "./acceptance.ts";
import { areIntact, callPolicyOf } from "./calls/vetting.ts";
import { hingesOnUnanswered, resultOf, runChecks } from "./checks.ts";
import { configScopeOf, configure } from "./configuration.ts";
import type { Execution } from "./execution.ts";

type Decided = Fact<"approval.decided">;

export const rulingSchema = lazy(() => {
  const name = z.string().min(1).max(500);
  return z.object({
    decision: z.enum(["approve", "reject", "revise", "transfer"]),
    reviewer: z.object({ id: name, roles: z.array(z.string()).optional(), tenant: z.string().optional() }),
    note: z.string().max(MAX_NOTE_CHARACTERS).optional(),
    args: z.unknown().optional(),
    value: z.unknown().optional(),
    to: name.optional(),
  });
});

/** Why a well-formed ruling can't be applied to this request, if it can't. */
export function objectionTo(
  { decision, note, args, value, to }: Ruling,
  request: OpenRequest,
  { policy }: RunContext,
): string | undefined {
  if (args !== undefined && (decision !== "revise" || request.kind !== "call"))
    return '`args` goes only with "revise", on a tool call.';
  if (value !== undefined && (decision !== "approve" || request.kind === "call"))
    return '`value` goes only with "approve", on a candidate.';
  if (decision === "revise" && !note && args === undefined) return '"revise" needs a `note`, or new `args`.';
  if (decision === "transfer" && !to && !policy.transfer?.owner)
    return '"transfer" needs `to`, since the workflow names no owner.';
  return undefined;
}

/** A ruling as the chart gets it. An approval counts only once `recheck` has been added. */
export function factOfRuling(
  { payloads }: Pick<Execution, "payloads">,
  request: number,
  digest: string,
  ruling: Partial<Ruling> & Pick<Ruling, "decision">,
): Decided {
  const { decision, reviewer, note, args, to } = ruling;
  const keep = (value: unknown): string | undefined => (value === undefined ? undefined : payloads.put(value));
  return {
    type: "approval.decided",
    request,
    digest,
    decision,
    reviewer,
    to,
    signature: keep(reviewer?.id),
    note: keep(note),
    args: keep(args),
  };
}

/** An approval covers calls only as their tools were defined and guarded when they were shown. */
async function areCallsUnchanged(execution: Execution, { calls }: OpenRequest, stage?: Stage): Promise<boolean> {
  if (calls.length === 0) return true;
  // If the tools can't be had just now, the decision stands: screening holds it against the tool before anything runs.
  const configuration = await configure(configScopeOf(execution, stage)).catch(() => undefined);
  if (!configuration) return true;
  return calls.every(({ tool: name, policy }) => {
    const tool = findTool(configuration.tools, name);
    return tool !== undefined && callPolicyOf(execution, tool) === policy;
  });
}

/** What an approval is held against at the moment it is given: the rules as they are now, and the hard checks. */
export async function recheck(
  execution: Execution,
  request: OpenRequest,
  candidate = request.subject,
): Promise<Pick<Decided, "policy" | "hardFailure" | "checks" | "unanswered">> {
  const { context, definition, payloads } = execution;
  // The caller may have read the request before the run was migrated.
  if (context.requests?.some(({ number, outdated }) => number === request.number && outdated)) return {};
  if (!(await areIntact(execution, [request.subject, request.evidence, request.plan]))) return {};
  if (request.kind === "call") return (await areCallsUnchanged(execution, request)) ? { policy: request.policy } : {};
  const { identity: policy, checks, output } = acceptanceFor(execution);
  if (policy !== request.policy) return { policy };
  if (!(await areCallsUnchanged(execution, request, definition.stages[context.outputs.length + 1]))) return {};
  const hard = checks.filter((check) => check.onFail === "reject");
  const findings = await runChecks(execution, hard, await payloads.text(candidate), output);
  const failed = findings.find(({ status }) => status !== "passed");
  return {
    policy,
    checks: findings.length > 0 ? findings.map(resultOf) : undefined,
    hardFailure: failed && { code: failed.code, detail: payloads.put(failed.message) },
    unanswered: hingesOnUnanswered(findings),
  };
}
