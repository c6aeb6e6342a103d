import { fork } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import type { ApprovalRequest } from "pawl";
import { outcomeText, printEffects, printOrder, takeTicket } from "./desk.ts";
import harness, { description } from "./pawl.config.ts";

console.log(`${description}

The rule: refund under $50 by itself, at most $200 a customer a day, a manager above that,
two above $5,000, and never the same order twice.`);

// The store remembers for good which orders a tenant has refunded, so each showing is a new tenant.
const tenant = `shop-${randomUUID().slice(0, 8)}`;

// One process takes the tickets, and is killed while some of the refunds wait for a manager.
const first = fork(new URL("first-process.ts", import.meta.url), [tenant]);
const exited = once(first, "exit");
const [message] = await Promise.race([once(first, "message"), exited]);
if (message !== "done") process.exit(1);
first.kill("SIGKILL");
await exited;

async function approve({ id, digest, runId, args }: ApprovalRequest, manager: string): Promise<void> {
  const reviewer = { id: manager, roles: ["manager"], tenant };
  const answer = await harness.approvals.decide(id, { digest, reviewer, decision: "approve" });
  const result = await harness.wait(runId);
  const text = answer === "recorded" ? await outcomeText(result) : `✗ not counted: ${answer}`;
  printOrder((args as { orderId: string }).orderId, `${manager} approves  ${text}`);
}

// This one knows only what is in SQLite.
console.log(`\nProcess ${first.pid} is killed. Process ${process.pid} finds the open requests in SQLite.`);
for (const request of await harness.approvals.list({ tenant, role: "manager" })) {
  // Where two managers are needed, the first one tries to count twice.
  const managers = request.quorum ? ["manager-1", "manager-1", "manager-2"] : ["manager-1"];
  for (const manager of managers) await approve(request, manager);
}
printEffects();

console.log("\nTwo customers ask again, and no manager is troubled.");
for (const orderId of ["A-1042", "A-3001"]) await takeTicket(tenant, orderId);
await harness.close();
