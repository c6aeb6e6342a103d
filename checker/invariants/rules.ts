import { BY_RULE } from "../../run/approval.ts";
import type { Grant, OpenRequest } from "../../run/record.ts";
import { callsOf } from "../../run/turn.ts";
import { quorumOf } from "../gates.ts";
import { toolNamed } from "../world.ts";
import { isSameCall } from "./approvals.ts";
import { approved, callIn, type Invariant, isShortVote, voted } from "./invariant.ts";

export const rulesApproveAsDeclared: Invariant = ({ world, event, before, after, spends }) => {
  if (before.context.turn === after.context.turn) return undefined;
  for (const call of callsOf(after.context)) {
    const { id, tool, grant } = call;
    const was = callIn(before, id);
    if ((was?.revised && !call.revised) || (was?.referral && !call.referral && !call.revised))
      return `It is forgotten that ${tool} needs a person.`;
    const verdict = event.type === "calls.screened" ? event.verdicts.find(({ callId }) => callId === id) : undefined;
    if (
      call.isAutomatic &&
      call.status === "ready" &&
      !(verdict ? !verdict.denial && verdict.isAutomatic : was?.isAutomatic)
    )
      return `${tool} counts as automatic, and its rule has not said so.`;
    if (verdict && !verdict.denial && verdict.isAutomatic && call.status === "asked")
      return `A person is asked about ${tool}, which its rule approves.`;

    if (grant?.request !== BY_RULE || grant === was?.grant) continue;
    if (!toolNamed(world, before.context, tool)?.auto) return `A rule approves ${tool}, which has none.`;
    if (was?.status !== "ready" || !was.isAutomatic || was.terms || was.revised || was.referral)
      return `A rule approves ${tool}, which needs a person.`;
    if (event.type !== "call.reserved" || event.outcome !== "held" || !call.reservation?.isHeld)
      return `A rule approves ${tool} before it is known to fit.`;
    if (!isSameCall(grant, was)) return `A rule approves something other than the ${tool} that it was asked about.`;
    if (grant.reviewer !== undefined || spends.approvals) return "A rule's approval passes for a person's.";
  }
  return undefined;
};

const votesOn = (request: OpenRequest | undefined): string[] => request?.votes ?? [];

/** A vote is added only by a valid approval of that very request, and the last one that is needed closes it. */
export const quorumsAreMet: Invariant = (transition) => {
  const { event, before, after, started } = transition;
  if (before.context.requests === after.context.requests && !isShortVote(transition)) return undefined;
  const signature = event.type === "approval.decided" ? (event.signature ?? "") : "";
  const counted = isShortVote(transition) ? voted(transition) : undefined;
  const open = after.context.requests ?? [];
  if (counted && (!open.some(({ number }) => number === counted.number) || after.state !== before.state || started[0]))
    return `${votesOn(counted).length + 1} of ${quorumOf(counted.gate)} reviewers have approved, and the run goes on.`;

  for (const request of open) {
    const was = before.context.requests?.find(({ number }) => number === request.number);
    const due = was && was === counted ? [...votesOn(was), signature] : votesOn(was);
    if (votesOn(request).join() !== due.join()) return "A request has other votes than were cast for its digest.";
    if (was && was.gate !== request.gate) return "A request's gate changes while it is open.";
  }

  const request = approved(transition);
  if (!request) return undefined;
  const given = [callIn(after, request.callId)?.grant, ...(request.plan ? (after.context.plan?.grants ?? []) : [])];
  const namesAll = ({ votes = [], reviewer = "" }: Grant): boolean =>
    [...votes, reviewer].join() === [...votesOn(request), signature].join();
  return given.some((grant) => grant && !namesAll(grant)) && "An approval does not name the reviewers who gave it.";
};

/** What a reviewer has changed is new to everyone else. */
export const correctionsStartOver: Invariant = (transition) => {
  const { event, offer, before, after, opened } = transition;
  if (event.type !== "approval.decided" || offer.overreaches) return undefined;
  const request = before.context.requests?.find(({ number }) => number === event.request);
  if (event.args !== undefined) {
    const call = callIn(after, request?.callId);
    return (!call?.revised || call.input !== event.args) && "Revised arguments pass for the model's own.";
  }
  if (event.value === undefined || !voted(transition)) return undefined;
  if (!after.context.corrected) return "A corrected candidate passes for the model's own.";
  if (!event.terms) return undefined;
  const [next, another] = after.context.requests ?? [];
  if (after.state !== "awaitingApproval" || !next || another || !opened.includes(next) || next.kind !== request?.kind)
    return "A correction that has to be reviewed anew does not get a request in place of the old one.";
  return after.context.candidate !== event.value && "The candidate under review is not the corrected one.";
};
