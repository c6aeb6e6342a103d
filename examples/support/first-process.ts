import harness from "./pawl.config.ts";
import { support } from "./workflow.ts";

const ticket = "My kettle from order A-1042 leaks. Can I have my money back?";
console.log(`Process ${process.pid} takes a ticket: "${ticket}"`);
const { runId, status } = await harness.run(support, ticket, { actor: "customer" });
console.log(`  run       ${status}`);

// Listening keeps this process alive until main.ts kills it.
process.on("disconnect", () => void harness.close());
process.send?.(runId);
