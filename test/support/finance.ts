// Workflows with approval rules and a model of their own, for the tests of HTTP, the command line and the studio.

import { tool, workflow } from "pawl";
import { reply, scriptedModel } from "pawl/testing";
import { z } from "zod";

const refund = tool({
  input: z.object({ order: z.string(), cents: z.int().positive() }),
  risk: "write",
  once: ({ order }) => order,
  approval: {
    role: "manager",
    quorum: ({ cents }) => (cents > 5_000 ? 2 : 1),
    auto: { when: ({ cents }) => cents < 50, cap: { amount: ({ cents }) => cents, max: 60, windowMs: 86_400_000 } },
  },
  run: ({ order }) => {
    if (order === "lost") throw new Error("The connection dropped.");
    return { refunded: order };
  },
});

/** Its input is an order and an amount, such as "A1 40". */
export const refunds = workflow({
  id: "refunds",
  input: z.string(),
  prompt: (text) => text,
  tools: { refund },
  model: scriptedModel(({ text, prompt }) => {
    const [order, cents] = text.split(" ");
    return prompt.length === 1 ? reply.call("refund", { order, cents: Number(cents) }) : "Done.";
  }),
});

export const BILL = { number: "1042", lines: [{ cents: 700 }, { cents: 200 }] };

/** Always extracts `BILL`, for a manager to review. A first line above 5,000 is for a director. */
export const bills = workflow({
  id: "bills",
  input: z.string(),
  output: z.object({ number: z.string(), lines: z.array(z.object({ cents: z.int() })) }),
  prompt: (text) => text,
  checks: (check) => [
    check.policy("negative", ({ lines }) => lines.every(({ cents }) => cents >= 0) || "A line is <b>negative</b>."),
    check.policy("unseen", () => "Someone has to see it.", { onFail: "review" }),
  ],
  approval: { role: ({ lines }) => ((lines[0]?.cents ?? 0) > 5_000 ? "director" : "manager") },
  model: scriptedModel(() => reply.json(BILL)),
});
