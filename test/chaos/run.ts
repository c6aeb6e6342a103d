// npm run chaos [-- --runs 10000 --batch 100 --chats 2 --projects 2 --minutes 45 --store cluster|sqlite|postgres|pgbouncer]

import { parseArgs } from "node:util";
import { z } from "zod";
import { clusterChaos } from "./cluster.ts";
import { postgresChaos } from "./postgres.ts";
import { sqliteChaos } from "./sqlite.ts";
import type { TrialSize } from "./trial.ts";

const TRIALS = {
  cluster: clusterChaos,
  sqlite: sqliteChaos,
  postgres: (size: TrialSize) => postgresChaos(size, "postgres"),
  pgbouncer: (size: TrialSize) => postgresChaos(size, "pgbouncer"),
};

const text = { type: "string" } as const;
const { values } = parseArgs({
  options: { runs: text, batch: text, chats: text, projects: text, minutes: text, store: text },
});
const count = (most: number, usual: number) => z.coerce.number().int().min(1).max(most).default(usual);
const { runs, batch, chats, projects, minutes, store } = z
  .object({
    runs: count(100_000, 10_000),
    batch: count(250, 100),
    chats: z.coerce.number().int().min(0).max(20).default(2),
    projects: z.coerce.number().int().min(0).max(20).default(2),
    minutes: count(600, 45),
    store: z.enum(["cluster", "sqlite", "postgres", "pgbouncer"]).default("cluster"),
  })
  .parse(values);

// Exiting is what ends the workers and the servers.
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => process.exit(1));

const seconds = () => Math.round(performance.now() / 1_000);
const { faults, counts, struck } = await TRIALS[store]({
  runs,
  batch,
  chats,
  projects,
  timeoutMs: minutes * 60_000,
  onProgress: (started) => started % (10 * batch) === 0 && console.log(`${started} runs started in ${seconds()} s`),
});

console.table({ ...counts, ...struck, seconds: seconds() });
console.log(
  faults.slice(0, 50).join("\n") ||
    "No run or turn was lost or stuck, no write ran twice unseen, no child outlived its parent, and the ledger balances.",
);
if (faults.length > 0) console.log(`${faults.length} faults in all.`);
process.exitCode = faults.length > 0 ? 1 : 0;
