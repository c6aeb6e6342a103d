import { useState } from "preact/hooks";
import type { Refusal } from "../../../guards/standing.ts";
import type { DecisionOutcome } from "../../../integrations/deciding.ts";
import type { ApprovalRequest } from "../../../run/approval-request.ts";
import { Editor, readDraft } from "./editor.tsx";
import { refresh } from "../loading.ts";
import { Problem } from "../parts.tsx";
import { ask, useSending } from "../requests.ts";
import { type PageState, store } from "../store.ts";

type Verb = "approve" | "reject" | "revise" | "transfer";

function refusalText(answer: Refusal, { by, role, requester, tenant, quorum }: ApprovalRequest): string {
  const who = by
    ? `Only its requester, ${requester}, may decide it`
    : `It needs the role ${role}${requester ? `, held by someone other than ${requester}` : ""}`;
  const needs = `${who}, ${tenant ? `in the tenant ${tenant}` : "with no tenant"}.`;
  return {
    forbidden: `This reviewer may not decide the request. ${needs}`,
    not_found: `This reviewer has no such request. ${needs}`,
    already_decided: quorum
      ? "This reviewer has already approved and counts once, or others have decided the request."
      : "The request has already been decided.",
    expired: "The request has expired.",
    stale: "The request is no longer what you were shown, so it was not approved.",
  }[answer];
}

export function DecisionForm({ request, reviewer }: { request: ApprovalRequest; reviewer: PageState["reviewer"] }) {
  const isCall = request.kind === "call";
  const subject = isCall ? request.args : request.candidate;
  const [note, setNote] = useState("");
  const [draft, setDraft] = useState<string>();
  const [owner, setOwner] = useState("");
  const { isSending, problem, send } = useSending();
  const isEdited = draft !== undefined;
  /** Other arguments are sent back for a new approval, while a corrected candidate is approved. */
  const correctingVerb: Verb = isCall ? "revise" : "approve";

  async function submit(decision: Verb): Promise<void> {
    const { id, runId, digest } = request;
    if (!reviewer.id.trim()) throw new Error("Say who is deciding: fill in the reviewer.");
    if (decision === "revise" && !note && !isEdited) throw new Error("Say what should change: write a note first.");
    const roles = reviewer.roles.split(",").flatMap((role) => role.trim() || []);
    const corrected = isEdited && decision === correctingVerb ? readDraft(subject, draft) : undefined;
    const outcome = await ask<DecisionOutcome>(`approvals/${encodeURIComponent(id)}`, {
      decision,
      digest,
      reviewer: { id: reviewer.id.trim(), roles, tenant: reviewer.tenant.trim() || undefined },
      note: note || undefined,
      to: (decision === "transfer" && owner.trim()) || undefined,
      [isCall ? "args" : "value"]: corrected,
    });
    if (outcome.answer === "invalid")
      throw new Error(`The correction does not fit, and the request stays open.\n${outcome.defect}`);
    if (outcome.answer !== "recorded") throw new Error(refusalText(outcome.answer, request));
    store.trigger.decided({ decided: { id, runId, decision, stillOpen: outcome.stillOpen } });
    void refresh();
  }

  const isBarred = (verb: Verb): boolean => isSending || (isEdited && verb !== correctingVerb);

  const decide = (decision: Verb) => (click: MouseEvent) => send(click, () => submit(decision));

  const field = (label: string, name: keyof typeof reviewer) => (
    <label>
      {label}
      <input
        value={reviewer[name]}
        onInput={(event) => store.trigger.reviewerChanged({ change: { [name]: event.currentTarget.value } })}
      />
    </label>
  );

  return (
    <div class="decision">
      <div class="fields">
        {field("Reviewer", "id")}
        {field("Roles", "roles")}
        {field("Tenant", "tenant")}
      </div>
      <label>
        Note (the model may be shown it)
        <textarea rows={2} value={note} onInput={(event) => setNote(event.currentTarget.value)} />
      </label>
      <Editor isCall={isCall} subject={subject} draft={draft} onDraft={setDraft} />
      <details>
        <summary>Hand the run over</summary>
        <div class="fields handover">
          <label>
            New owner (default: the workflow's)
            <input value={owner} onInput={(event) => setOwner(event.currentTarget.value)} />
          </label>
          <button type="button" disabled={isSending} onClick={decide("transfer")}>
            Transfer
          </button>
        </div>
      </details>
      <Problem of={problem} />
      <div class="buttons">
        <button type="button" class="primary" disabled={isBarred("approve")} onClick={decide("approve")}>
          {isEdited && !isCall ? "Approve as corrected" : "Approve"}
        </button>
        <button type="button" disabled={isBarred("revise")} onClick={decide("revise")}>
          Revise
        </button>
        <button type="button" class="danger" disabled={isSending} onClick={decide("reject")}>
          Reject
        </button>
        {isEdited && isCall && (
          <span class="muted small">Other arguments need an approval of their own, after Revise.</span>
        )}
      </div>
    </div>
  );
}
