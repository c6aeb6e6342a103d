import type { Awaitable } from "../base/awaitable.ts";
import { DEFAULT_ROLE, digestOf, expiryOf, requestIdOf } from "./approval.ts";
import type { Reviewer } from "./events.ts";
import type { OpenRequest, RunIdentity } from "./record.ts";
import type { Ancestor, ToolCall } from "./result.ts";
import { display } from "./stored/parsed-value.ts";
import { type Payloads, refOf } from "./stored/payloads.ts";

/** Why a person is asked where the gate's rules should have settled it. */
export interface Referral {
  code: "over_cap" | "cap_unavailable" | "rule_failed";
  message: string;
}

export interface Evidence {
  referrals?: Referral[];
  /** The checks that did not pass. */
  findings?: { code: string; message: string }[];
  /** For a plan: the calls that follow from it. Those not `covered` will ask for an approval of their own. */
  calls?: { tool: string; args: unknown; covered: boolean }[];
  /** What the gate's `evidence` function gave. */
  evidence?: unknown;
}

/** All that a reviewer decides on. Where all tools are known, comparing `tool` narrows `args`. */
export type ApprovalRequest<Call = ToolCall> = RequestFacts & SubjectOf<Call>;

type SubjectOf<Call> = Call extends { tool: infer Name; args: infer Args }
  ? string extends Name
    ? unknown
    : { kind: "call"; tool: Name; args: Args } | NoCall
  : unknown;

export interface NoCall {
  kind: Exclude<OpenRequest["kind"], "call">;
  tool?: undefined;
  args?: undefined;
}

export interface RequestFacts extends Evidence {
  id: string;
  /** Hand it back with the decision, to say that this is what was reviewed. */
  digest: string;
  runId: string;
  workflow: string;
  tenant?: string;
  requester?: string;
  /** Of a child run's request: the runs above it, from the root down. */
  ancestors?: Ancestor[];
  kind: OpenRequest["kind"];
  role?: string;
  by?: "requester";
  /** Where more than one reviewer is needed: how many, and the ids of those who have approved so far. */
  quorum?: number;
  approvedBy?: string[];
  tool?: string;
  toolCallId?: string;
  args?: unknown;
  /** The id of an identical write that has already run. */
  duplicateOf?: string;
  candidate?: unknown;
  openedAt: string;
  expiresAt: string;
}

export interface Ruling {
  decision: "approve" | "reject" | "revise" | "transfer";
  reviewer: Reviewer;
  /** The model is shown it. */
  note?: string;
  /** With "revise", for a tool call: arguments to use instead. They need an approval of their own. */
  args?: unknown;
  /** With "approve", for a candidate: the whole value to accept instead, in the form that its schema takes. */
  value?: unknown;
  /** With "transfer": the new owner. Default: the workflow's. */
  to?: string;
}

export type ApproverAnswer = "approve" | "deny" | "pending" | "unavailable" | Ruling;

/** `Answer` is there for inference: without it, TypeScript widens an async function's lone "pending" to `string`. */
export type Approver<Answer extends ApproverAnswer = ApproverAnswer, Call = ToolCall> = (
  request: ApprovalRequest<Call>,
  options: { signal: AbortSignal },
) => Awaitable<Answer>;

/** A request with the text of its payloads, as the inbox holds it. */
export interface InboxBody {
  run: Pick<RunIdentity, "id" | "workflow" | "tenant" | "actor" | "salt" | "ancestors">;
  request: OpenRequest;
  subject: string;
  evidence?: string;
  approvedBy?: string[];
}

export async function toInboxBody(run: RunIdentity, request: OpenRequest, payloads: Payloads): Promise<InboxBody> {
  const { id, workflow, tenant, actor, salt, ancestors } = run;
  const evidence = request.evidence === undefined ? undefined : await payloads.text(request.evidence);
  return {
    run: { id, workflow, tenant, actor, salt, ancestors },
    request,
    subject: await payloads.text(request.subject),
    evidence,
    approvedBy: request.votes && (await Promise.all(request.votes.map(async (vote) => payloads.get<string>(vote)))),
  };
}

/** The digest is taken from the very text that is shown, so an inbox that was tampered with yields a stale one. */
export function fromInboxBody({ run, request, subject, evidence, approvedBy = [] }: InboxBody): ApprovalRequest {
  const shown = { ...request, subject: refOf(run.salt, subject), evidence: evidence && refOf(run.salt, evidence) };
  const { kind, gate, toolCallId, duplicateOf, calls } = request;
  return {
    id: requestIdOf(run.id, request.number),
    digest: digestOf(run, shown),
    runId: run.id,
    workflow: run.workflow,
    tenant: run.tenant,
    requester: run.actor,
    ...(run.ancestors && { ancestors: run.ancestors }),
    kind,
    ...(gate.by ? { by: gate.by } : { role: gate.role ?? DEFAULT_ROLE }),
    ...(gate.quorum && { quorum: gate.quorum, approvedBy }),
    ...(kind === "call"
      ? { tool: calls[0]?.tool, toolCallId, args: display(subject), duplicateOf }
      : { candidate: display(subject) }),
    ...(evidence === undefined ? {} : (display(evidence) as Evidence)),
    openedAt: new Date(request.openedAtMs).toISOString(),
    expiresAt: new Date(expiryOf(request)).toISOString(),
  };
}
