import { reply, type Script, type ScriptedCall } from "pawl/testing";
import { dollars } from "./money.ts";
import type { Order } from "./shop.ts";

// Stands in for a model when no provider is configured. It goes by keywords, and like a model it knows only its prompt.

type Message = ScriptedCall["prompt"][number];

/** How Pawl tells a model what became of a call that was pending while the chat went on. */
const NOTICE = "Notice from the system";

const partsOf = ({ content }: Message) => (typeof content === "string" ? [] : content);
const textOf = (message: Message): string =>
  partsOf(message)
    .map(({ text }) => text)
    .join(" ");
const isNotice = (message: Message): boolean => message.role === "user" && textOf(message).startsWith(NOTICE);

/** The outputs that a tool has given in this chat, oldest first. */
function outputsOf(prompt: Message[], tool: string): unknown[] {
  const results = prompt.flatMap(partsOf).filter(({ type, toolName }) => type === "tool-result" && toolName === tool);
  return results.map(({ output }) => (output as { value: unknown }).value);
}

function describe(outcome: string): string {
  const [, orderId, cents] = /{"orderId":"([^"]+)","refundedCents":(\d+)}/.exec(outcome) ?? [];
  if (orderId) return `${dollars(Number(cents))} for order ${orderId} is on its way back to you.`;
  if (outcome.includes("duplicate_call")) return "You have already asked for that refund.";
  if (outcome.includes("Pending:")) return "A manager has yet to look at your refund.";
  return "I'm sorry, that refund did not go through.";
}

/** The last that was heard of a refund, as a result or as a notice. */
function latestNews(prompt: Message[]): string {
  const heard = prompt.flatMap((message) =>
    isNotice(message) ? textOf(message) : outputsOf([message], "refund").map((output) => JSON.stringify(output)),
  );
  const latest = heard.at(-1);
  return latest ? describe(latest) : "You have asked for no refund in this chat.";
}

export const script: Script = ({ prompt }) => {
  const last = prompt.slice(-1);
  if (last.some(isNotice) || outputsOf(last, "refund").length > 0) return latestNews(last);

  const said =
    prompt
      .filter((message) => message.role === "user" && !isNotice(message))
      .map(textOf)
      .at(-1) ?? "";
  if (/news|status/i.test(said)) return latestNews(prompt);
  if (!/order|refund/i.test(said)) return `You wrote: ${said}\nI can list your orders, or refund one.`;

  // The thread keeps tool results, so the orders are looked up once in a chat.
  const orders = outputsOf(prompt, "listOrders").findLast(Array.isArray) as Order[] | undefined;
  if (!orders) return reply.call("listOrders");
  const order = orders.find(({ id }) => said.toUpperCase().includes(id));
  if (order && /refund/i.test(said)) return reply.call("refund", { orderId: order.id, cents: order.cents });
  return ["Here are your orders:", ...orders.map(({ id, item, cents }) => `${id}: ${item}, ${dollars(cents)}`)].join(
    "\n",
  );
};
