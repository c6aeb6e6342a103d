import { fork } from "node:child_process";
import { once } from "node:events";
import harness, { description } from "./pawl.config.ts";

console.log(description);

// One process takes the ticket, and is killed while the refund waits for a manager.
const first = fork(new URL("first-process.ts", import.meta.url));
const exited = once(first, "exit");
const [runId] = await Promise.race([once(first, "message"), exited]);
if (typeof runId !== "string") process.exit(1);
first.kill("SIGKILL");
await exited;

// This one knows only what is in SQLite.
console.log(`Process ${first.pid} is killed. Process ${process.pid} carries on from SQLite.`);
for (const { id, digest, tool, args, role } of await harness.approvals.list({ runId })) {
  console.log(`  inbox     ${tool} ${JSON.stringify(args)} needs a ${role}`);
  for (const attempt of ["approve  ", "and again"]) {
    const reviewer = { id: "duty-manager", roles: ["manager"] };
    console.log(`  ${attempt} ${await harness.approvals.decide(id, { digest, reviewer, decision: "approve" })}`);
    await harness.wait(runId);
  }
}

const result = await harness.wait<string>(runId);
const refunds = result.receipts.filter(({ tool }) => tool === "refund");
console.log(`  run       ${result.status}, refunds made: ${refunds.length}`);
if (result.status === "accepted") console.log(`  answer    ${JSON.stringify(result.value)}`);
await harness.close();
