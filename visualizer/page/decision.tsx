import { useState } from "preact/hooks";
import type { ApprovalRequest } from "../../run/approval-request.ts";
import type { DecisionAnswer } from "../../runtime/api/approvals.ts";
import { refresh } from "./loading.ts";
import { editableJson, Message } from "./parts.tsx";
import { ask } from "./requests.ts";
import { type PageState, store } from "./store.ts";

type Verb = "approve" | "reject" | "revise";

function refusalText(
  answer: Exclude<DecisionAnswer, "recorded">,
  { by, role, requester, tenant }: ApprovalRequest,
): string {
  const who = by
    ? `Only its requester, ${requester}, may decide it`
    : `It needs the role ${role}${requester ? `, held by someone other than ${requester}` : ""}`;
  const needs = `${who}, ${tenant ? `in the tenant ${tenant}` : "with no tenant"}.`;
  return {
    forbidden: `This reviewer may not decide the request. ${needs}`,
    not_found: `This reviewer has no such request. ${needs}`,
    already_decided: "The request has already been decided.",
    expired: "The request has expired.",
    stale: "The request is no longer what you were shown, so it was not approved.",
  }[answer];
}

function parsed(args: string): unknown {
  try {
    return JSON.parse(args);
  } catch (error) {
    throw new Error(`The arguments are not JSON, so nothing was sent. ${(error as Error).message}`);
  }
}

export function DecisionForm({ request, reviewer }: { request: ApprovalRequest; reviewer: PageState["reviewer"] }) {
  const original = editableJson(request.args);
  const [note, setNote] = useState("");
  const [args, setArgs] = useState(original);
  const [problem, setProblem] = useState<string>();
  const [isSending, setSending] = useState(false);
  const isEdited = args !== original;

  async function send(decision: Verb): Promise<void> {
    const { id, runId, digest } = request;
    if (!reviewer.id.trim()) throw new Error("Say who is deciding: fill in the reviewer.");
    if (decision === "revise" && !note && !isEdited) throw new Error("Say what should change: write a note first.");
    const roles = reviewer.roles.split(",").flatMap((role) => role.trim() || []);
    const { answer } = await ask<{ answer: DecisionAnswer }>(`approvals/${encodeURIComponent(id)}`, {
      decision,
      digest,
      reviewer: { id: reviewer.id.trim(), roles, tenant: reviewer.tenant.trim() || undefined },
      note: note || undefined,
      args: decision === "revise" && isEdited ? parsed(args) : undefined,
    });
    if (answer !== "recorded") throw new Error(refusalText(answer, request));
    store.trigger.decided({ id, runId, decision });
    void refresh();
  }

  function decide(decision: Verb): void {
    setSending(true);
    void send(decision)
      .catch((error: Error) => setProblem(error.message))
      .finally(() => setSending(false));
  }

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
      {request.kind === "call" && (
        <details>
          <summary>Revise with other arguments</summary>
          <textarea
            aria-label="Other arguments"
            class="code"
            rows={6}
            spellcheck={false}
            value={args}
            onInput={(event) => setArgs(event.currentTarget.value)}
          />
        </details>
      )}
      {problem && (
        <p role="alert" class="notice tone-failed">
          <Message of={problem} />
        </p>
      )}
      <div class="buttons">
        <button type="button" class="primary" disabled={isSending || isEdited} onClick={() => decide("approve")}>
          Approve
        </button>
        <button type="button" disabled={isSending} onClick={() => decide("revise")}>
          Revise
        </button>
        <button type="button" class="danger" disabled={isSending} onClick={() => decide("reject")}>
          Reject
        </button>
        {isEdited && <span class="muted small">Other arguments need an approval of their own, after Revise.</span>}
      </div>
    </div>
  );
}
