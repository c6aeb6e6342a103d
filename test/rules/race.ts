// What the processes of the race share. Free of vitest, so that a child process can import it.

import { appendFileSync } from "node:fs";
import { createHarness, type StoreWithLedger, ToolFailure, tool, workflow } from "pawl";
import { reply, scriptedModel } from "pawl/testing";
import { z } from "zod";
import type { StoreDescription } from "../support/store-description.ts";

export const REFUNDS = Number(process.env.REFUNDS ?? 300);
export const ORDERS = Array.from({ length: 10 }, (_, at) => `A-${at}`);
export const CAP_CENTS = 20_000;

export interface RaceSettings {
  description: StoreDescription;
  /** The payment provider's books: a line for each payment. */
  booksPath: string;
  /** The process kills itself at this one of its steps around a reservation or a payment. */
  fuse?: number;
}

/** The provider declines all but the last tries for each order, so that names and shares are fought over throughout. */
export function refundAt(at: number) {
  const order = (at * 7 + Math.floor(at / 10)) % ORDERS.length;
  return { order: ORDERS[order]!, cents: 3_000 + (at % 1_999), isDeclined: at < 0.09 * REFUNDS * (order + 1) };
}

export function raceHarness(store: StoreWithLedger, { booksPath, fuse = Infinity }: RaceSettings) {
  const burn = (): unknown => --fuse === 0 && process.kill(process.pid, "SIGKILL");
  const burning =
    (call: any) =>
    async (...given: unknown[]) => {
      burn();
      return call(...given).finally(burn);
    };
  const { ledger } = store;
  const input = z.object({ order: z.string(), cents: z.int(), isDeclined: z.boolean() });
  const refund = tool({
    input,
    risk: "write",
    timeoutMs: 2_000,
    once: ({ order }) => order,
    approval: {
      role: "manager",
      auto: {
        when: ({ cents }) => cents < 5_000,
        cap: { per: () => "the customer", amount: ({ cents }) => cents, max: CAP_CENTS, windowMs: 86_400_000 },
      },
    },
    run({ order, cents, isDeclined }, { runId }) {
      if (isDeclined) throw new ToolFailure("Declined");
      burn();
      appendFileSync(booksPath, `${JSON.stringify({ order, cents, runId })}\n`);
      burn();
      return "Paid.";
    },
  });
  const flow = workflow({
    id: "refunds",
    input,
    prompt: (args) => JSON.stringify(args),
    tools: { refund },
    budget: { takeovers: 50, replays: 50 },
  });
  const harness = createHarness({
    workflows: [flow],
    model: scriptedModel(({ prompt, text }) => (prompt.length > 1 ? "Done." : reply.call("refund", JSON.parse(text)))),
    store: { ...store, ledger: { ...ledger, reserve: burning(ledger.reserve), settle: burning(ledger.settle) } } as any,
    approver: () => "pending",
    leaseMs: 1_000,
  });
  return { harness, flow };
}
