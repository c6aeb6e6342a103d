import type { UIMessage } from "ai";
import type { ChatData } from "pawl/http";
import { dollars } from "../money.ts";
import type { Refund } from "../workflow.ts";

export type DeskMessage = UIMessage<unknown, ChatData, { refund: { input: Refund; output: unknown } }>;

type Write = ChatData["writes"][number];

const STATUSES: Record<Write["status"], string> = {
  waiting: "Waiting for a manager",
  running: "Under way",
  done: "Refunded",
  refused: "Not refunded",
  failed: "Not refunded",
  unknown: "Being checked",
};

/** From the run's record, so it is true whatever the model says, and also if the model never answers. */
function RefundCard({ refund, write }: { refund: Partial<Refund>; write: Write }) {
  return (
    <div className={`refund ${write.status}`}>
      <strong>{write.code === "duplicate_call" ? "Already asked for" : STATUSES[write.status]}</strong>
      {refund.cents && refund.orderId ? `${dollars(refund.cents)} for order ${refund.orderId}` : null}
      {write.droppedFrom && "in a reply that was replaced"}
      {write.note && <q>{write.note}</q>}
    </div>
  );
}

export function Message({ message: { role, parts }, isUnsent }: { message: DeskMessage; isUnsent: boolean }) {
  const writes = parts.find((part) => part.type === "data-writes")?.data;

  function show(part: DeskMessage["parts"][number], at: number) {
    // Pawl labels the texts that are not the model's answer. The cards say what its notices do.
    if (part.type === "text" && !part.providerMetadata?.pawl) return <p key={at}>{part.text}</p>;
    if (part.type === "data-run" && part.data.reason)
      return (
        <p key={at} className="problem">
          {part.data.reason.message}
        </p>
      );
    if (part.type !== "tool-refund") return null;
    const write = writes?.find(({ toolCallId }) => toolCallId === part.toolCallId);
    return write && <RefundCard key={at} refund={part.input ?? {}} write={write} />;
  }

  return (
    <li className={role}>
      {writes?.map((write, at) => write.droppedFrom && <RefundCard key={at} refund={{}} write={write} />)}
      {parts.map(show)}
      {isUnsent && <small>Not sent yet. It will go when the connection is back.</small>}
    </li>
  );
}
