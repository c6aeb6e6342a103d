import { ToolFailure, tool, workflow } from "pawl";
import { chatInput } from "pawl/http";
import { z } from "zod";
import { findOrder, ordersOf } from "./shop.ts";

// A tool takes its tenant from the run, never from the model's arguments.

const listOrders = tool({
  description: "List the customer's orders",
  input: z.object({}),
  risk: "read",
  run: (_, { tenant }) => ordersOf(tenant),
});

const refundInput = z.object({ orderId: z.string(), cents: z.int().positive() });

export type Refund = z.infer<typeof refundInput>;

const refund = tool({
  description: "Refund an order, in full or in part, once",
  input: refundInput,
  risk: "write",
  once: ({ orderId }) => orderId,
  approval: { role: "manager", evidence: ({ orderId }, { tenant }) => findOrder(tenant, orderId) },
  // No money moves here. A real tool would hand the run's idempotencyKey to its payment provider.
  run({ orderId, cents }, { tenant }) {
    const order = findOrder(tenant, orderId);
    if (!order) throw new ToolFailure(`There is no order ${orderId}.`);
    if (cents > order.cents) throw new ToolFailure(`That is more than was paid for ${orderId}.`);
    return { orderId, refundedCents: cents };
  },
});

export const support = workflow({
  id: "support",
  input: chatInput,
  instructions: "You help a shop's customers with their orders. Look orders up before you speak of them. Be brief.",
  prompt: (messages) => messages,
  tools: { listOrders, refund },
  settings: { maxOutputTokens: 2_000 },
});
