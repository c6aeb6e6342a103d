import { workflow } from "pawl";
import { z } from "zod";

export const apology = workflow({
  id: "apology",
  input: z.object({ orderId: z.string(), daysLate: z.int() }),
  instructions: "Write two plain sentences to a customer.",
  prompt: ({ orderId, daysLate }) => `Apologise that order ${orderId} is ${daysLate} days late.`,
  checks: (check) => [check.review("customer_facing")],
  approval: { role: "editor" },
});
