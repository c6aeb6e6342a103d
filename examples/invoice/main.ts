import { readdirSync, readFileSync } from "node:fs";
import harness, { description } from "./pawl.config.ts";
import { show } from "./show.ts";
import { invoice } from "./workflow.ts";

const folder = new URL("invoices/", import.meta.url);
console.log(`${description}\n`);

for (const file of readdirSync(folder).sort()) {
  let result = await harness.run(invoice, readFileSync(new URL(file, folder), "utf8"));

  // The run is stored, and could wait for days. Here the example plays the controller, and approves at once.
  for (const { id, digest } of await harness.approvals.list({ runId: result.runId })) {
    const reviewer = { id: "example-controller", roles: ["controller"] };
    await harness.approvals.decide(id, { digest, reviewer, decision: "approve" });
    result = await harness.wait(result.runId);
  }

  show(file, result, await harness.history(result.runId));
}

console.log("For the whole story of a run:\n  npm run -s pawl -- --config examples/invoice/pawl.config.ts explain RUN");
await harness.close();
