// What both processes do: take a ticket, and print what became of it.

import type { ApprovalRequest, Result } from "pawl";
import harness from "./pawl.config.ts";
import { dollars, orders, payments } from "./shop.ts";
import { posts } from "./team-chat.ts";
import { support } from "./workflow.ts";

function waitText({ role, quorum = 1, approvedBy = [], referrals = [] }: ApprovalRequest): string {
  const missing = quorum - approvedBy.length;
  const who = missing > 1 ? `${missing} ${role}s` : `${approvedBy.length > 0 ? "one more" : "a"} ${role}`;
  return `waits for ${who}${referrals.some(({ code }) => code === "over_cap") ? ": over the day's cap" : ""}`;
}

/** Told from the run's receipts and denials, and not from what the model says that it did. */
export async function outcomeText({ runId, status, receipts, denials }: Result): Promise<string> {
  const [request] = await harness.approvals.list({ runId });
  if (request) return `… ${waitText(request)}`;
  const refund = receipts.find(({ tool }) => tool === "refund");
  if (refund) return refund.byRule ? "✓ refunded by the rule" : "✓ refunded";
  if (denials.some(({ code }) => code === "duplicate_call")) return "✗ denied: this order was already refunded";
  return `✗ not refunded, and the run is ${status}`;
}

export function printOrder(orderId: string, text: string): void {
  const { customer = "", item = "", cents = 0 } = orders.get(orderId) ?? {};
  console.log(`  ${orderId}  ${customer}  ${item.padEnd(8)} ${dollars(cents).padStart(10)}   ${text}`);
}

export async function takeTicket(tenant: string, orderId: string): Promise<void> {
  const { customer, item } = orders.get(orderId) ?? {};
  const ticket = `The ${item} from order ${orderId} is faulty. Can I have my money back?`;
  const result = await harness.run(support, ticket, { tenant, actor: customer });
  printOrder(orderId, await outcomeText(result));
}

export function printEffects(): void {
  const total = dollars(payments.reduce((sum, { cents }) => sum + cents, 0));
  console.log(`  It made ${payments.length} payments, ${total} in all, and told the team ${posts.length} times.`);
}
