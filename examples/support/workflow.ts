import { type Approver, ToolFailure, tool, workflow } from "pawl";
import { mcpTools } from "pawl/mcp";
import { z } from "zod";
import { orders, payBack } from "./shop.ts";
import { teamChat } from "./team-chat.ts";

const DAY_MS = 86_400_000;

function findOrder(orderId: string) {
  const order = orders.get(orderId);
  if (!order) throw new ToolFailure(`There is no order ${orderId}.`);
  return order;
}

const lookUpOrder = tool({
  description: "Look up an order",
  input: z.object({ orderId: z.string() }),
  risk: "read",
  run: ({ orderId }) => findOrder(orderId),
});

const refund = tool({
  description: "Refund an order, in part or in full",
  input: z.object({ orderId: z.string(), cents: z.int().positive() }),
  risk: "write",
  once: ({ orderId }) => orderId,
  approval: {
    auto: {
      when: ({ cents }) => cents < 5_000,
      // The customer comes from the order. As an argument, the model could name another and get a new $200.
      cap: {
        per: ({ orderId }) => findOrder(orderId).customer,
        amount: ({ cents }) => cents,
        max: 20_000,
        windowMs: DAY_MS,
      },
    },
    role: "manager",
    quorum: ({ cents }) => (cents > 500_000 ? 2 : 1),
    evidence: ({ orderId }) => orders.get(orderId),
  },
  run: ({ orderId, cents }) => {
    if (cents > findOrder(orderId).cents) throw new ToolFailure("That is more than the customer paid.");
    return payBack(orderId, cents);
  },
});

export const support = workflow({
  id: "support",
  input: z.string(),
  instructions:
    "You are a shop's support agent. Look the order up, refund it if it is faulty, then notify the team. Answer the customer in one sentence.",
  prompt: (ticket) => ticket,
  tools: { lookUpOrder, refund },
  dynamicTools: async ({ signal }) => mcpTools(await teamChat(), { risks: { notifyTeam: "external" }, signal }),
});

/** A message to the team is approved by policy. A refund that its rule did not approve waits for a person. */
export const approver: Approver = (request) => (request.tool === "notifyTeam" ? "approve" : "pending");
