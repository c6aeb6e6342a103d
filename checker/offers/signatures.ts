import { BY_RULE, DEFAULT_ROLE } from "../../run/approval.ts";
import type { Call, Grant, OpenRequest } from "../../run/record.ts";

// The chart copies a signature from a decision to a grant, and only ever asks whether two are equal. So the checker's
// own can say who decided, and about what.

const PLAN = "plan ";
const STANDING_POLICY = "policy";
const REQUESTER = "requester";
const ROLE = "role ";

/** Who approved a call. */
export interface CallApproval {
  /** The tool's `auto` rule, people, or the approver's standing policy. */
  by: "rule" | "person" | "policy";
  /** The role that those people hold, or "(computed)" if a function names it. Left out for the requester. */
  role?: string;
  /** How many different people approved. */
  reviewers: number;
  /** What they approved was a plan that lists the call. */
  viaPlan: boolean;
}

type Asked = Pick<OpenRequest, "plan" | "gate">;

/** `seat` tells the reviewers of one request apart. */
export function signatureOf({ plan, gate }: Asked, seat: number): string {
  return `${plan ? PLAN : ""}${seat} ${gate.by ? REQUESTER : ROLE + (gate.role ?? DEFAULT_ROLE)}`;
}

export const standingSignatureOf = ({ plan }: Asked): string => `${plan ? PLAN : ""}${STANDING_POLICY}`;

/** Whether a call runs on its plan's approval, and so needed none of its own. */
export const isPlanned = ({ grant }: Pick<Call, "grant">): boolean => grant?.reviewer?.startsWith(PLAN) === true;

export const isByRule = ({ grant }: Call): boolean => grant?.request === BY_RULE;

export function approvalBehind(grant: Grant): CallApproval {
  if (grant.request === BY_RULE) return { by: "rule", reviewers: 0, viaPlan: false };
  const viaPlan = isPlanned({ grant });
  const signer = grant.reviewer?.slice(viaPlan ? PLAN.length : 0) ?? STANDING_POLICY;
  if (signer === STANDING_POLICY) return { by: "policy", reviewers: 0, viaPlan };
  const roleAt = signer.indexOf(ROLE);
  const reviewers = new Set([...(grant.votes ?? []), grant.reviewer]).size;
  return { by: "person", role: roleAt < 0 ? undefined : signer.slice(roleAt + ROLE.length), reviewers, viaPlan };
}
