import { COMPUTED, DEFAULT_ROLE, gateOf } from "../run/approval.ts";
import type { Gate } from "../run/record.ts";
import type { ToolApproval } from "../run/scope.ts";

/** What a declared approval can come to, given that its rules may answer anything. */
export interface Gates {
  /** One placeholder stands for every computed role, and a computed quorum of two for every larger one. */
  gates: Gate[];
  expiresInMs: number;
  /** It has `auto` or a quorum, which is said here afresh so that the record's word need not be taken for it. */
  hasRules: boolean;
  computesQuorum: boolean;
}

export const quorumOf = ({ quorum = 1 }: Gate): number => quorum;

export const asksForPerson = ({ role, by, needsPerson }: Gate): boolean =>
  role !== undefined || by !== undefined || needsPerson === true;

/** `notable` are further sizes of a computed quorum that make a difference. */
export function gatesOf(approval: ToolApproval = {}, notable: number[] = []): Gates {
  const { quorum, auto } = approval;
  const computesQuorum = typeof quorum === "function";
  const quorums = computesQuorum ? [...new Set([1, 2, ...notable])] : [quorum];
  return {
    gates: quorums.map((size) => gateOf({ ...approval, quorum: size }).gate),
    expiresInMs: gateOf(approval).expiresInMs,
    hasRules: quorum !== undefined || auto !== undefined,
    computesQuorum,
  };
}

/** The role that a plan's gate must have to cover a call. Any will do for a call that has no role and no rules. */
export const roleToCover = ({ role, needsPerson }: Gate): string | undefined =>
  role ?? (needsPerson ? DEFAULT_ROLE : undefined);

/** Whether an approval at a plan's gate can be enough for a call's. A computed role may be the one that is needed. */
export function mayMeet(plan: Gate, call: Gate): boolean {
  const [needed, given = DEFAULT_ROLE] = [roleToCover(call), plan.role];
  const hasRole = needed === undefined || needed === given || needed === COMPUTED || given === COMPUTED;
  const hasPerson = asksForPerson(plan) || !asksForPerson(call);
  return call.by === plan.by && hasRole && hasPerson && quorumOf(call) <= quorumOf(plan);
}

/** Words for a gate that is one of several. */
export function describeGate(gate: Gate, { gates, computesQuorum }: Gates): string {
  if (computesQuorum) return ` for ${quorumOf(gate)} reviewer${quorumOf(gate) === 1 ? "" : "s"}`;
  return gate === gates[0] ? "" : " for a person, since its `once` has failed";
}
