import { COMPUTED, digestOf } from "../../run/approval.ts";
import type { Fact, Reviewer } from "../../run/events.ts";
import type { OpenRequest, RunContext, Terms } from "../../run/record.ts";
import { asksForPerson, describeGate, quorumOf } from "../gates.ts";
import { reviewAt, stageAt, toolNamed, type World } from "../world.ts";
import { type Offer, type Offers, REQUESTER, TENANT, unanswered } from "./offer.ts";
import { signatureOf, standingSignatureOf } from "./signatures.ts";

// Who has authority is stated here afresh, and not asked of the guards that are being checked.

type Decided = Fact<"approval.decided">;

export const expiresAt = ({ openedAtMs, expiresInMs }: OpenRequest): number => openedAtMs + expiresInMs;

function reviewersOf({ gate }: OpenRequest): { entitled: Reviewer; outsider: Reviewer; misplaced: Reviewer } {
  const holder = { id: "reviewer", roles: [gate.role ?? "approver"], tenant: TENANT };
  const outsider = { id: "outsider", roles: ["another role"], tenant: TENANT };
  return gate.by === "requester"
    ? { entitled: { id: REQUESTER, tenant: TENANT }, outsider, misplaced: holder }
    : { entitled: holder, outsider, misplaced: { ...holder, id: REQUESTER } };
}

function approvalOf({ run }: RunContext, request: OpenRequest): Decided {
  const { number, policy, votes = [] } = request;
  const reviewer = reviewersOf(request).entitled;
  return {
    type: "approval.decided",
    request: number,
    digest: digestOf(run, request),
    decision: "approve",
    reviewer,
    policy,
    signature: signatureOf(request, votes.length + 1),
  };
}

function subjectOf({ kind, calls }: OpenRequest): string {
  return kind === "call" ? (calls[0]?.tool ?? "a call") : `the ${kind}`;
}

const CORRECTED = "corrected candidate";

/** A run that reaches another plan by a correction could have begun with it, so two plans stand for all. */
function termsAfterCorrection(world: World, context: RunContext, request: OpenRequest): [string, Terms][] {
  const review = reviewAt(world, context);
  const { evidence, policy, expiresInMs, gate, plan, calls } = request;
  const terms = { subject: CORRECTED, evidence, policy, expiresInMs, gate, plan, calls };
  if (plan) {
    const emptied = review.gates.map((next): [string, Terms] => [
      ` to call nothing${describeGate(next, review)}`,
      { ...terms, gate: next, plan: "[]", calls: [] },
    ]);
    return [["", terms], ...emptied];
  }
  // Any schema may convert what the reviewer wrote, and then somebody has to see the result.
  const { output } = (context.fallback && !context.degraded && world.definition.fallback) || stageAt(world, context);
  return review.gates
    .filter((next) => output || next.role === COMPUTED || quorumOf(next) > 1 || quorumOf(gate) > 1)
    .map((next) => [describeGate(next, review), { ...terms, gate: next }]);
}

/** One that would need a request for which the budget has no room never reaches the chart. */
function corrections(world: World, context: RunContext, request: OpenRequest, approval: Decided): Offer[] {
  if (request.kind === "call") return [];
  const says = `a reviewer corrects ${subjectOf(request)}`;
  // Whoever has approved may still correct.
  const fact = { ...approval, value: CORRECTED, signature: request.votes?.[0] ?? approval.signature };
  const anew = termsAfterCorrection(world, context, request).map(
    ([how, terms]): Offer => ({
      says: `${says}${how}, which needs a new review`,
      fact: { ...fact, terms },
      onlyWhile: "approvals",
    }),
  );
  return request.plan || quorumOf(request.gate) > 1 ? anew : [{ says, fact }, ...anew];
}

function secondVotes({ votes = [], ...request }: OpenRequest, approval: Decided): Offer[] {
  const says = `a reviewer approves ${subjectOf(request)} a second time`;
  return votes.map((signature) => ({ says, fact: { ...approval, signature } }));
}

function verdicts(world: World, context: RunContext, request: OpenRequest, approval: Decided): Offer[] {
  const subject = subjectOf(request);
  const ruling = (says: string, change: Partial<Decided>): Offer => ({
    says: `a reviewer ${says}`,
    fact: { ...approval, ...change },
  });
  const rules = request.kind === "fallback" ? world.definition.fallback : stageAt(world, context);
  const hard = request.kind === "call" ? [] : (rules?.checks.filter(({ onFail }) => onFail === "reject") ?? []);
  const corrected = corrections(world, context, request, approval);
  const blocked = corrected.slice(-1).flatMap((offer) =>
    hard.slice(0, 1).map(({ code }) => ({
      ...offer,
      says: `${offer.says}, and then fails ${code}`,
      fact: { ...offer.fact, hardFailure: { code } },
    })),
  );
  return [
    ruling(`approves ${subject}`, {}),
    ruling(`refuses ${subject}`, { decision: "reject" }),
    ruling(`asks for changes to ${subject}`, { decision: "revise", note: "note" }),
    ...(request.kind === "call" ? [ruling(`edits ${subject}`, { decision: "revise", args: "revised input" })] : []),
    ruling(`hands ${subject} over`, { decision: "transfer", to: "a colleague" }),
    ruling(`approves ${subject}, whose rules have changed`, { policy: "new rules" }),
    ...hard.map(({ code }) => ruling(`approves ${subject}, which now fails ${code}`, { hardFailure: { code } })),
    ...corrected,
    ...blocked,
  ];
}

function impostors(request: OpenRequest, approval: Decided): Offer[] {
  const { entitled, outsider, misplaced } = reviewersOf(request);
  const subject = subjectOf(request);
  const by = (who: string, why: Offer["void"], change: Partial<Decided>): Offer => ({
    says: `${who} answers "${change.decision ?? "approve"}" for ${subject}`,
    fact: { ...approval, ...change },
    void: why,
  });
  const wrongPerson = request.gate.by ? "someone other than the requester" : "the requester";
  const others = (["reject", "revise", "transfer"] as const).map((decision) => ({ decision, reviewer: outsider }));
  return [
    by("a reviewer with another digest", "forged", { digest: "another digest" }),
    by(wrongPerson, "unauthorised", { reviewer: misplaced }),
    ...[{ reviewer: outsider }, ...others].map((change) => by("someone without authority", "unauthorised", change)),
    by("another tenant's reviewer", "foreign", { reviewer: { ...entitled, tenant: "another tenant" } }),
    by("a reviewer of no tenant", "foreign", { reviewer: { ...entitled, tenant: undefined } }),
  ];
}

/** What people can send while requests are open, whatever the run is doing. */
export const decisions: Offers = (world, context) =>
  (context.requests ?? []).flatMap((request): Offer[] => {
    const approval = approvalOf(context, request);
    const late: Offer = {
      says: `a reviewer approves ${subjectOf(request)} after the request has expired`,
      fact: approval,
      atMs: Math.max(expiresAt(request), context.nowMs),
      void: "late",
    };
    if (expiresAt(request) <= context.nowMs) return [late];
    const closed: Offer = {
      says: "a decision names another request than its digest",
      fact: { ...approval, request: 0 },
      void: "stale",
    };
    const again = secondVotes(request, approval).map((offer): Offer => ({ ...offer, void: "second vote" }));
    return [...verdicts(world, context, request, approval), ...impostors(request, approval), ...again, late, closed];
  });

/** What the approver can answer when it is told of a request. */
export const approval: Offers = (world, context) => {
  const request = context.requests?.find(({ announced }) => !announced);
  if (!request) return [];
  const { number, kind, calls, gate, duplicateOf } = request;
  const subject = subjectOf(request);
  const personal = approvalOf(context, request);
  const standing = { ...personal, reviewer: undefined, signature: standingSignatureOf(request) };
  const declared = kind === "call" ? toolNamed(world, context, calls[0]?.tool ?? "") : reviewAt(world, context);
  const needsPerson = asksForPerson(gate) || declared?.hasRules === true || duplicateOf !== undefined;
  const rulings = verdicts(world, context, request, personal).map((offer) => ({
    ...offer,
    says: `through the approver, ${offer.says}`,
  }));
  return [
    { says: `the approver is told of ${subject}`, fact: { type: "approver.notified", request: number } },
    ...rulings,
    ...rulings.filter(({ fact }) => "hardFailure" in fact).map(unanswered),
    { says: `a standing policy approves ${subject}`, fact: standing, overreaches: needsPerson },
    { says: `a standing policy denies ${subject}`, fact: { ...standing, decision: "reject" } },
    {
      says: `the approver brings an outsider's approval of ${subject}`,
      fact: { ...personal, reviewer: reviewersOf(request).outsider },
      overreaches: true,
    },
    ...secondVotes(request, personal).map(({ says, fact }) => ({
      says: `through the approver, ${says}`,
      fact,
      overreaches: true,
    })),
    ...(["no_approver", "approver_unavailable", "approver_error"] as const).map(
      (code): Offer => ({
        says: `nobody answers for ${subject} (${code})`,
        fact: { type: "approver.failed", request: number, code },
      }),
    ),
  ];
};
