import { sha256 } from "../base/digest.ts";
import { HOUR_MS } from "./budget.ts";
import type { Fact } from "./events.ts";
import type { Gate, OpenRequest, RunIdentity, Terms } from "./record.ts";
import type { ApprovalOptions } from "./scope.ts";

export const DEFAULT_ROLE = "approver";

export function requestIdOf(runId: string, number: number): string {
  return `${runId}.${number}`;
}

export function parseRequestId(id: string): { runId: string; number: number } | undefined {
  const [, runId, number] = /^([\w-]{1,128})\.([1-9]\d{0,8})$/.exec(id) ?? [];
  return runId === undefined ? undefined : { runId, number: Number(number) };
}

export function expiryOf(request: OpenRequest): number {
  return request.openedAtMs + request.expiresInMs;
}

/** Covers all that a reviewer is shown and all that their approval will let run. Refs stand for their content. */
export function digestOf(
  run: Pick<RunIdentity, "id" | "workflow" | "tenant" | "actor" | "salt">,
  request: OpenRequest,
): string {
  const { number, version, kind, subject, evidence, policy, gate, calls, plan, duplicateOf } = request;
  const covered = calls.map((call) => [call.tool, call.args, call.policy]);
  const terms = [kind, subject, evidence, covered, plan, duplicateOf, policy, gate.role, gate.by, expiryOf(request)];
  return sha256(JSON.stringify([run.salt, run.tenant, run.actor, run.workflow, run.id, number, version, terms]));
}

/** The reviewer agreed to something that is no longer what would run. */
export function isOutdatedApproval({ decision, policy }: Fact<"approval.decided">, request?: OpenRequest): boolean {
  return decision === "approve" && (policy !== request?.policy || request?.outdated === true);
}

export function audienceOf(gate: Gate, requester: string | undefined): string {
  return gate.by === "requester" ? `actor:${requester ?? ""}` : `role:${gate.role ?? DEFAULT_ROLE}`;
}

/** The gate and the patience that a user's options come to. */
export function gateOf({
  role,
  by,
  expiresInMs = 72 * HOUR_MS,
}: ApprovalOptions = {}): Pick<Terms, "gate" | "expiresInMs"> {
  return { gate: { role, by }, expiresInMs };
}
