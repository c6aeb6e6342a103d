import { ToolFailure, tool, workflow } from "pawl";
import { chatInput } from "pawl/http";
import { z } from "zod";
import { readOrders } from "./database";

const listOrders = tool({
  description: "List the shop's orders, with what was paid and what has been refunded",
  input: z.object({}),
  risk: "read",
  run: readOrders,
});

const refundInput = z.object({ orderId: z.string(), cents: z.int32().positive() });

export type Refund = z.infer<typeof refundInput>;

const refund = tool({
  description: "Refund an order, in full or in part",
  input: refundInput,
  risk: "write",
  approval: { by: "requester" },
  // Both statements commit together with Pawl's receipt, so they happen once wherever the process is ended.
  transactional: true,
  // A write starts only if the request has this much time left.
  timeoutMs: 10_000,
  async run({ orderId, cents }, { tx }) {
    const { rows } = await tx.query(
      "UPDATE orders SET refunded_cents = refunded_cents + $2 WHERE id = $1 AND $2 <= cents - refunded_cents RETURNING id",
      [orderId, cents],
    );
    if (rows.length === 0) throw new ToolFailure("There is no such order, or less than that is left to refund.");
    await tx.query("INSERT INTO refunds (order_id, cents) VALUES ($1, $2)", [orderId, cents]);
    return { orderId, cents };
  },
});

export const support = workflow({
  id: "support",
  input: chatInput,
  instructions: "You help a shop's clerk with orders and refunds. Look orders up before you speak of them. Be brief.",
  prompt: (messages) => messages,
  tools: { listOrders, refund },
});
