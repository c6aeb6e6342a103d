import { reply, type Script } from "pawl/testing";
import { dollars } from "./shop.ts";

/** Plays the model when there is no key. It reads the conversation and counts nothing, so a restart can't confuse it. */
export const script: Script = ({ text }) => {
  const orderId = text.match(/A-\d+/)?.[0];
  const cents = Number(text.match(/"cents":(\d+)/)?.[1]);
  if (!orderId) return "Which order is this about?";
  if (!text.includes("lookUpOrder(")) return reply.call("lookUpOrder", { orderId });
  if (!cents) return `I can't find order ${orderId}.`;
  if (!text.includes("refund(")) return reply.call("refund", { orderId, cents });
  if (text.includes("only once")) return `Order ${orderId} has already been refunded.`;
  if (!text.includes("refundId")) return `I'm sorry, I can't refund order ${orderId}.`;
  if (!text.includes("notifyTeam(")) return reply.call("notifyTeam", { text: `Refunded order ${orderId}.` });
  return `I've refunded ${dollars(cents)} for order ${orderId}.`;
};
