import { sha256 } from "../base/digest.ts";
import { HOUR_MS } from "./budget.ts";
import type { Fact } from "./events.ts";
import type { Gate, OpenRequest, RunIdentity, Terms } from "./record.ts";
import type { Rule, ToolApproval } from "./scope.ts";

export const DEFAULT_ROLE = "approver";
export const ADMIN_ROLE = "admin";

/** In a grant, in place of a request's number: a rule gave it, and nobody was asked. */
export const BY_RULE = 0;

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
  // Only where there are rules, so that a request from format 1 keeps its digest.
  if (gate.needsPerson) terms.push(gate.quorum ?? 1);
  return sha256(JSON.stringify([run.salt, run.tenant, run.actor, run.workflow, run.id, number, version, terms]));
}

/** The reviewer agreed to something that is no longer what would run. */
export function isOutdatedApproval({ decision, policy }: Fact<"approval.decided">, request?: OpenRequest): boolean {
  return decision === "approve" && (policy !== request?.policy || request?.outdated === true);
}

export function audienceOf(gate: Gate, requester: string | undefined): string {
  return gate.by === "requester" ? `actor:${requester ?? ""}` : `role:${gate.role ?? DEFAULT_ROLE}`;
}

/** How a role or a quorum is named where it is a function, and there is no subject to ask it about. */
export const COMPUTED = "(computed)";

export function asDeclared<T>(setting: T | Rule<T>): T | typeof COMPUTED {
  return typeof setting === "function" ? COMPUTED : (setting as T);
}

/** The gate and the patience that a user's options come to. A quorum that is still a function is left out. */
export function gateOf({
  role,
  by,
  quorum,
  auto,
  expiresInMs = 72 * HOUR_MS,
}: ToolApproval = {}): Pick<Terms, "gate" | "expiresInMs"> {
  const gate: Gate = { role: asDeclared(role), by };
  if (typeof quorum === "number" && quorum > 1) gate.quorum = quorum;
  if (quorum !== undefined || auto !== undefined) gate.needsPerson = true;
  return { gate, expiresInMs };
}

export function needsPerson({ role, by, needsPerson: hasRules }: Gate): boolean {
  return role !== undefined || by !== undefined || hasRules === true;
}
