import { reply, type Script } from "pawl/testing";

interface Result {
  toolName: string;
  output: { type: string; value: unknown };
}

const dollars = (cents: number): string => `$${(cents / 100).toFixed(2)}`;

function report({ toolName, output }: Result): string {
  if (output.type !== "json") return "I'm sorry, that refund did not go through.";
  if (toolName === "refund") {
    const { orderId, refundedCents } = output.value as { orderId: string; refundedCents: number };
    return `Done. ${dollars(refundedCents)} for order ${orderId} is on its way back to you.`;
  }
  const orders = output.value as { id: string; item: string; cents: number }[];
  return ["Here are your orders:", ...orders.map(({ id, item, cents }) => `${id}: ${item}, ${dollars(cents)}`)].join(
    "\n",
  );
}

/** Stands in for a model when no provider is configured. It goes by keywords. */
export const script: Script = ({ prompt }) => {
  const { role, content = [] } = prompt.at(-1) ?? {};
  if (role === "tool") return report(content[0] as unknown as Result);
  const said = typeof content === "string" ? content : content.map(({ text }) => text).join(" ");
  const [orderId] = /\b[A-Z]-\d+\b/i.exec(said) ?? [];
  if (orderId && /refund/i.test(said)) return reply.call("refund", { orderId: orderId.toUpperCase() });
  if (/order|refund/i.test(said)) return reply.call("listOrders");
  return `You wrote: ${said}\nI can list your orders, or refund one.`;
};
