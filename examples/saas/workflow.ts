import { ToolFailure, tool, workflow } from "pawl";
import { chatInput } from "pawl/http";
import { z } from "zod";

/** Stands in for each tenant's shop. */
const ORDERS = [
  { tenant: "acme", id: "A-100", item: "Anvil", cents: 4_900 },
  { tenant: "acme", id: "A-101", item: "Rocket skates", cents: 12_000 },
  { tenant: "globex", id: "G-200", item: "Hammock", cents: 7_500 },
];

// A tool takes its tenant from the run, never from the model's arguments.
const ordersOf = (tenant: string | undefined) => ORDERS.filter((order) => order.tenant === tenant);

const listOrders = tool({
  description: "List the customer's orders",
  input: z.object({}),
  risk: "read",
  run: (_, { tenant }) => ordersOf(tenant).map(({ id, item, cents }) => ({ id, item, cents })),
});

const refund = tool({
  description: "Refund an order in full",
  input: z.object({ orderId: z.string() }),
  risk: "write",
  approval: {
    role: "manager",
    evidence: ({ orderId }, { tenant }) => ordersOf(tenant).find(({ id }) => id === orderId),
  },
  // No money moves here. A real tool would hand the run's idempotencyKey to its payment provider.
  run({ orderId }, { tenant }) {
    const order = ordersOf(tenant).find(({ id }) => id === orderId);
    if (!order) throw new ToolFailure(`There is no order ${orderId}.`);
    return { orderId, refundedCents: order.cents };
  },
});

export const support = workflow({
  id: "support",
  input: chatInput,
  instructions: "You help a shop's customers with their orders. Look orders up before you speak of them. Be brief.",
  prompt: (messages) => messages,
  tools: { listOrders, refund },
  settings: { maxOutputTokens: 2_000 },
  stream: true,
});
