// The application under test. Each run is one order: a scripted model proposes a refund, a manager decides, a write
// tool pays, and the model answers. Beside the orders, customers chat and have projects: see chat-shop.ts and project-shop.ts.

import { setTimeout as sleep } from "node:timers/promises";
import { createHarness, tool, workflow } from "pawl";
import { creditLedger } from "pawl/credits";
import { reply, scriptedModel } from "pawl/testing";
import { z } from "zod";
import { openQueue } from "../fleet/queue-description.ts";
import { openStore, type StoreDescription } from "../support/store-description.ts";
import { chatReply, chatWorkflow } from "./chat-shop.ts";
import { logEffect } from "./effects.ts";
import { projectReply, projectWorkflow } from "./project-shop.ts";

export interface ShopSettings {
  where: StoreDescription;
  effectsDir: string;
}

export const LEASE_MS = 3_000;
export const TENANTS = ["north", "south", "east", "west", "centre"];

export const tenantOf = (order: number): string => TENANTS[order % TENANTS.length]!;
export const isRefused = (order: number): boolean => order % 7 === 6;
/** The bank behind this tool drops a repeat of a key. The other tool pays each time that it is called. */
export const isIdempotent = (order: number): boolean => order % 3 === 2;

const PAID = /Payment sent/;
const USAGE = { inputTokens: 10, outputTokens: 5 };
export const price = (usage: typeof USAGE): number => usage.inputTokens + 3 * usage.outputTokens;
export const CALL_PRICE = price(USAGE);

/** Long enough that a fault often finds calls in flight. */
const latency = (): Promise<void> => sleep(10 + Math.random() * 60);

export function openShop({ where, effectsDir }: ShopSettings, report: (message: string) => void) {
  const refundTool = (idempotent: boolean) =>
    tool({
      input: z.object({ order: z.int() }),
      risk: "write",
      approval: { role: "manager" },
      idempotent,
      timeoutMs: 15_000,
      async run({ order }, { idempotencyKey: key }) {
        await latency();
        logEffect(effectsDir, { kind: "write", order, key });
        await latency();
        return "Payment sent";
      },
    });

  const refund = workflow({
    id: "refund",
    input: z.int(),
    prompt: (order) => `Refund order ${order}`,
    tools: { pay: refundTool(false), payOnce: refundTool(true) },
    // So that no run ends only because it met many faults.
    budget: { replays: 30, takeovers: 30, modelCalls: 60 },
  });

  const chat = chatWorkflow(effectsDir, latency);

  const model = scriptedModel(
    async (call) => {
      const { text, prompt } = call;
      const said = chatReply(effectsDir, prompt) ?? projectReply(effectsDir, call);
      if (said) return latency().then(() => Object.assign(said, { usage: USAGE }));
      const order = Number(/order (\d+)/.exec(text)![1]);
      logEffect(effectsDir, { kind: "model", order });
      await latency();
      // Told that a payment didn't happen, it proposes it once more. If that was untrue, the order is paid twice.
      const results = prompt.filter(({ role }) => role === "tool").length;
      const isOver = results >= (isRefused(order) || PAID.test(text) ? 1 : 2);
      if (isOver) return reply.text(`Dealt with order ${order}`, { usage: USAGE });
      return Object.assign(reply.call(isIdempotent(order) ? "payOnce" : "pay", { order }), { usage: USAGE });
    },
    { record: false },
  );

  const store = openStore(where);
  const ledger = creditLedger(store, { price });
  const harness = createHarness({
    workflows: [refund, chat, projectWorkflow(effectsDir, latency)],
    model,
    store,
    queue: where.kind === "sqlite" ? undefined : openQueue(where, store),
    meter: ledger,
    approver: () => "pending",
    leaseMs: LEASE_MS,
    transport: { timeoutMs: 15_000 },
    onError: (error) => report(`${"code" in error ? error.code : error.name}: ${error.message}`),
  });
  return { harness, store, ledger, refund };
}

export type Shop = ReturnType<typeof openShop>;
