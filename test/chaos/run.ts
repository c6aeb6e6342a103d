// npm run chaos [-- --runs 10000 --batch 100 --minutes 45]

import { parseArgs } from "node:util";
import { z } from "zod";
import { clusterChaos } from "./cluster.ts";

const { values } = parseArgs({
  options: { runs: { type: "string" }, batch: { type: "string" }, minutes: { type: "string" } },
});
const count = (most: number, usual: number) => z.coerce.number().int().min(1).max(most).default(usual);
const { runs, batch, minutes } = z
  .object({ runs: count(100_000, 10_000), batch: count(250, 100), minutes: count(600, 45) })
  .parse(values);

// Exiting is what ends the workers and the servers.
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => process.exit(1));

const seconds = () => Math.round(performance.now() / 1_000);
const { faults, counts, struck } = await clusterChaos({
  runs,
  batch,
  timeoutMs: minutes * 60_000,
  onProgress: (started) => started % (10 * batch) === 0 && console.log(`${started} runs started in ${seconds()} s`),
});

console.table({ ...counts, ...struck, seconds: seconds() });
console.log(faults.slice(0, 50).join("\n") || "No run was lost or stuck, no write ran twice, and the ledger balances.");
if (faults.length > 0) console.log(`${faults.length} faults in all.`);
process.exitCode = faults.length > 0 ? 1 : 0;
