import { z } from "zod";
import type { Ruling } from "../contract/approval-request.ts";
import type { Fact } from "../contract/events.ts";
import { lazy } from "../contract/lazy.ts";
import { MAX_NOTE_CHARACTERS } from "../contract/limits.ts";
import type { OpenRequest, RunContext } from "../contract/record.ts";
import { findTool } from "../tools/registry.ts";
import { acceptanceFor } from "./acceptance.ts";
import { configure, placeOf } from "./configuration.ts";
import type { Job } from "./job.ts";
import { areIntact, callPolicyOf } from "./pipeline.ts";
import { runChecks } from "./validation.ts";

type Decided = Fact<"approval.decided">;

export const rulingSchema = lazy(() => {
  const name = z.string().min(1).max(500);
  return z.object({
    decision: z.enum(["approve", "reject", "revise", "transfer"]),
    reviewer: z.object({ id: name, roles: z.array(z.string()).optional(), tenant: z.string().optional() }),
    note: z.string().max(MAX_NOTE_CHARACTERS).optional(),
    args: z.unknown().optional(),
    to: name.optional(),
  });
});

export function rulingMistake(
  { decision, note, args, to }: Ruling,
  request: OpenRequest,
  { policy }: RunContext,
): string | undefined {
  if (args !== undefined && (decision !== "revise" || request.kind !== "call"))
    return '`args` goes only with "revise", on a tool call.';
  if (decision === "revise" && !note && args === undefined) return '"revise" needs a `note`, or new `args`.';
  return decision === "transfer" && !to && !policy.transfer?.owner
    ? '"transfer" needs `to`, since the workflow names no owner.'
    : undefined;
}

/** A ruling as the chart gets it. An approval counts only once `recheck` has been added. */
export function factOfRuling(
  { payloads }: Pick<Job, "payloads">,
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

async function recheckCall(job: Job, request: OpenRequest): Promise<Pick<Decided, "policy">> {
  // If the tools can't be had just now, the decision stands: screening holds it against the tool before anything runs.
  const configuration = await configure(placeOf(job)).catch(() => undefined);
  if (!configuration) return { policy: request.policy };
  const tool = findTool(configuration.tools, request.calls[0]?.tool ?? "");
  return { policy: tool && callPolicyOf(job, tool) };
}

/** What an approval is held against at the moment it is given: the rules as they are now, and the hard checks. */
export async function recheck(job: Job, request: OpenRequest): Promise<Pick<Decided, "policy" | "hardFailure">> {
  if (!(await areIntact(job, [request.subject, request.evidence, request.plan]))) return {};
  if (request.kind === "call") return recheckCall(job, request);
  const { identity: policy, checks, output } = acceptanceFor(job);
  if (policy !== request.policy) return { policy };
  const hard = checks.filter((check) => check.onFail === "reject");
  const failed = (await runChecks(job, hard, await job.payloads.text(request.subject), output)).find(
    ({ status }) => status !== "passed",
  );
  return { policy, hardFailure: failed && { code: failed.code, detail: job.payloads.put(failed.message) } };
}
