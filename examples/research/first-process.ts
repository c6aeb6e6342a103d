import harness from "./pawl.config.ts";
import { printTree } from "./show.ts";
import { lead } from "./workflow.ts";

const question = "Should we open a bakery in Leeds?";
console.log(`\nProcess ${process.pid} asks: ${question}`);

// This returns once every run of the tree has ended or waits.
const { runId } = await harness.run(lead, question);
await printTree(runId);

// Listening keeps this process alive until main.ts kills it.
process.on("disconnect", () => void harness.close());
process.send?.({ runId });
