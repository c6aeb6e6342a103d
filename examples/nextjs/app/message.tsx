import type { ChatAddToolApproveResponseFunction, UIMessage } from "ai";
import type { ChatData } from "pawl/http";
import { dollars } from "@/lib/money";
import type { Refund } from "@/lib/workflow";

export type DeskMessage = UIMessage<unknown, ChatData, { refund: { input: Refund; output: Refund } }>;

type Write = ChatData["writes"][number];

const OUTCOMES: Record<Write["status"], string> = {
  waiting: "Waiting",
  running: "Under way",
  done: "Refunded",
  refused: "Declined",
  failed: "Failed",
  unknown: "Being checked",
};

/** These come from the run's record, so they are true whatever the model says. */
export function writesIn({ parts }: DeskMessage): Write[] {
  return parts.find((part) => part.type === "data-writes")?.data ?? [];
}

export function Message({ message, respond }: { message: DeskMessage; respond: ChatAddToolApproveResponseFunction }) {
  function show(part: DeskMessage["parts"][number], at: number) {
    // Pawl labels the texts that are not the model's answer. The cards say what its notices do.
    if (part.type === "text" && !part.providerMetadata?.pawl) return <p key={at}>{part.text}</p>;
    if (part.type !== "tool-refund" || !part.input?.cents) return null;
    const status = writesIn(message).find(({ toolCallId }) => toolCallId === part.toolCallId)?.status ?? "waiting";
    return (
      <div key={at} className={`card ${status}`}>
        <strong>
          Refund {dollars(part.input.cents)} of order {part.input.orderId}
        </strong>
        {part.state === "approval-requested" ? (
          <>
            <button onClick={() => void respond({ id: part.approval.id, approved: true })}>Approve</button>
            <button className="plain" onClick={() => void respond({ id: part.approval.id, approved: false })}>
              Decline
            </button>
          </>
        ) : (
          <span role="status">{OUTCOMES[status]}</span>
        )}
      </div>
    );
  }

  return <li className={message.role}>{message.parts.map(show)}</li>;
}
