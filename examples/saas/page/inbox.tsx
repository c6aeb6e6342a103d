import type { ApprovalRequest } from "pawl";
import { useState } from "react";
import { dollars } from "../money.ts";
import type { Order } from "../shop.ts";
import type { Refund } from "../workflow.ts";
import { api, usePolled } from "./api.ts";

type RefundRequest = ApprovalRequest & { args: Refund; evidence?: Order };

/**
 * A request keeps its place when it closes, and new ones join at the end. If the list closed up, the second half of a
 * double click would approve the request that had moved under the pointer.
 */
export function Inbox() {
  const open = usePolled<{ approvals: RefundRequest[] }>("/pawl/approvals").data?.approvals;
  const [shown, setShown] = useState<RefundRequest[]>([]);
  if (!open) return <main />;
  const added = open.filter((request) => !shown.some(({ id }) => id === request.id));
  if (added.length > 0) setShown([...shown, ...added]);

  return (
    <main className="inbox">
      <header>
        <h2>{open.length > 0 ? `${open.length} waiting` : "Nothing is waiting"}</h2>
        <button type="button" className="plain" disabled={shown.length === open.length} onClick={() => setShown(open)}>
          Clear decided
        </button>
      </header>
      <ol aria-label="Requests">
        {shown.map((request) => (
          <RequestCard key={request.id} request={request} isOpen={open.some(({ id }) => id === request.id)} />
        ))}
      </ol>
    </main>
  );
}

function RequestCard({ request, isOpen }: { request: RefundRequest; isOpen: boolean }) {
  const { id, digest, args, evidence: order, requester } = request;
  const [note, setNote] = useState("");
  const [progress, setProgress] = useState<"Sending…" | "Approved" | "Rejected">();
  const [problem, setProblem] = useState<string>();

  async function decide(decision: "approve" | "reject") {
    setProgress("Sending…");
    try {
      // The digest binds the decision to what this card shows.
      await api(`/pawl/approvals/${id}/decision`, { digest, decision, note: note.trim() || undefined });
      setProgress(decision === "approve" ? "Approved" : "Rejected");
    } catch (error) {
      setProgress(undefined);
      setProblem((error as Error).message);
    }
  }

  return (
    <li>
      <h3>
        Refund {dollars(args.cents)} for order {args.orderId}
      </h3>
      <p>
        {order ? `${order.item}, bought for ${dollars(order.cents)}` : "There is no such order"}. Asked by {requester}.
      </p>
      <fieldset disabled={!isOpen || progress !== undefined}>
        <input
          aria-label="Note"
          placeholder="If you reject, say why"
          value={note}
          onChange={(event) => setNote(event.target.value)}
        />
        <button type="button" className="plain" onClick={() => decide("reject")}>
          Reject
        </button>
        <button type="button" onClick={() => decide("approve")}>
          Approve
        </button>
      </fieldset>
      <output>{progress ?? (isOpen ? problem : "No longer waiting")}</output>
    </li>
  );
}
