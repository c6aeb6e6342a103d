import harness, { description } from "./pawl.config.ts";
import { cleanUp } from "./workflow.ts";

const servers = [
  { name: "staging-2", idleDays: 45, production: false },
  { name: "ci-runner", idleDays: 1, production: false },
  { name: "billing-standby", idleDays: 200, production: true },
  { name: "old-demo", idleDays: 90, production: false },
];

console.log(description);
console.log(`Planning a clean-up of ${servers.length} servers.`);
const { runId, status, usage } = await harness.run(cleanUp, servers);
console.log(`  run       ${status}, model calls: ${usage.modelCalls}`);

for (const { id, digest, calls = [] } of await harness.approvals.list({ runId })) {
  for (const { tool, args } of calls) console.log(`  to review ${tool} ${JSON.stringify(args)}`);
  const reviewer = { id: "engineer", roles: ["on-call"] };
  console.log(`  approve   ${await harness.approvals.decide(id, { digest, reviewer, decision: "approve" })}`);
}

const result = await harness.wait(runId);
console.log(`  run       ${result.status}, model calls: ${result.usage.modelCalls}, writes: ${result.receipts.length}`);
await harness.close();
