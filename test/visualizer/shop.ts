// A small shop on a scripted model, for the studio's tests, pictures and benchmark.

import { createHarness, type HarnessOptions, memoryStore, tool, workflow } from "pawl";
import { reply, type Script, scriptedModel } from "pawl/testing";
import { z } from "zod";

export const MANAGER = { id: "manager-1", roles: ["manager"] };

const orderOf = (orderId: string) => ({ orderId, item: "Kettle", cents: 4900, status: "delivered" });

export const shopScript: Script = ({ text, prompt }) => {
  if (text.includes("Extract the invoice")) {
    const [, first = 0, second = 0] = /(\d+) \+ (\d+)/.exec(text)?.map(Number) ?? [];
    const isWrong = text.includes("smudged") || (text.includes("discount") && prompt.length <= 2);
    if (text.includes("forged")) return reply.refusal();
    return reply.json({ lines: [first, second], totalCents: first + second + (isWrong ? 500 : 0) });
  }
  const orderId = /A-\d+/.exec(text)?.[0];
  if (!orderId) return "Which order is this about?";
  if (!text.includes("lookUpOrder(")) return reply.call("lookUpOrder", { orderId });
  const reason = /because (.*)/.exec(text)?.[1];
  if (!reason) return `Order ${orderId} was delivered.`;
  if (!text.includes("refund(")) return reply.call("refund", { orderId, cents: 4900, reason });
  return text.includes("refundId") ? `I've refunded order ${orderId}, because ${reason}` : "I can't refund this order.";
};

type ShopOptions = { script?: Script } & Partial<Pick<HarnessOptions, "store" | "price">>;

export function openShop({ script = shopScript, store = memoryStore(), price }: ShopOptions = {}) {
  const refunds: unknown[] = [];
  const lookUpOrder = tool({
    description: "Look up an order",
    input: z.object({ orderId: z.string() }),
    risk: "read",
    run: ({ orderId }) => orderOf(orderId),
  });
  const refund = tool({
    description: "Refund an order",
    input: z.object({ orderId: z.string(), cents: z.int(), reason: z.string() }),
    risk: "write",
    approval: { role: "manager", evidence: ({ orderId }) => orderOf(orderId) },
    run: (args) => ({ refundId: `R-${refunds.push(args)}` }),
  });
  const support = workflow({
    id: "support",
    input: z.string(),
    instructions: "Look the order up, and refund it if it is faulty.",
    prompt: (ticket) => ticket,
    tools: { lookUpOrder, refund },
  });
  const research = workflow({
    id: "research",
    input: z.string(),
    prompt: (question) => question,
    tools: { lookUpOrder },
    budget: { modelCalls: 500, toolCalls: 500, tokens: 50_000_000 },
  });
  const invoice = workflow({
    id: "invoice",
    input: z.string(),
    output: z.object({ lines: z.array(z.int()), totalCents: z.int() }),
    instructions: "Extract the invoice.",
    prompt: (text) => text,
    checks: (check) => [
      check.constraint("total_mismatch", ({ lines, totalCents }) => {
        const sum = lines.reduce((total, cents) => total + cents, 0);
        return sum === totalCents || `The lines add up to ${sum} cents, but the total is ${totalCents}.`;
      }),
      check.policy("large_amount", ({ totalCents }) => totalCents < 500_000 || "It is 5,000.00 or more.", {
        onFail: "review",
      }),
    ],
    approval: { role: "manager" },
    transfer: { owner: "accounts" },
  });
  const model = scriptedModel(script, { record: false });
  const harness = createHarness({
    workflows: [support, invoice, research],
    model,
    store,
    price,
    approver: () => "pending",
  });
  return { harness, refunds };
}

const CASES = [
  ["invoice", "Paper and toner: 1200 + 8400"],
  ["support", "Where is order A-1043?"],
  ["invoice", "Printing, with a discount: 15000 + 4200"],
  ["invoice", "A smudged scan: 900 + 310"],
  ["support", "Refund order A-1042, because the kettle leaks."],
  ["invoice", "Servers, with a discount: 640000 + 89000"],
  ["invoice", "A forged stamp: 100 + 100"],
] as const;

/** Runs of every kind in turn. Some are left waiting for approval. */
export async function fillShop({ harness }: ReturnType<typeof openShop>, count: number = CASES.length) {
  const results = [];
  for (let at = 0; at < count; at++) {
    const [id, input] = CASES[at % CASES.length]!;
    results.push(await harness.run(id, input, { actor: `customer-${(at % 5) + 1}` }));
  }
  return results;
}
