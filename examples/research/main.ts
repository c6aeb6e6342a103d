import { fork } from "node:child_process";
import { once } from "node:events";
import { openCluster } from "./cluster.ts";
import { listen } from "./listen.ts";
import harness, { description } from "./pawl.config.ts";
import { purchases } from "./publisher.ts";
import { printTree } from "./show.ts";
import { webhook } from "./webhook.ts";

console.log(description);
const cluster = await openCluster();
process.env.CLUSTER_URL = cluster.url;

// One process starts the research, and is killed while both children wait.
const first = fork(new URL("first-process.ts", import.meta.url));
const exited = once(first, "exit");
const [message] = await Promise.race([once(first, "message"), exited]);
const runId: string = message?.runId ?? process.exit(1);
first.kill("SIGKILL");
await exited;

// This one knows only what is in SQLite.
console.log(`\nProcess ${first.pid} is killed. Process ${process.pid} carries on from SQLite.`);
const hook = await listen(webhook(harness));

console.log("\nThe forecast is done, and the cluster calls the webhook twice.");
for (const job of [...cluster.jobs, ...cluster.jobs]) console.log(`  ${await cluster.deliver(job, hook.url)}`);
await harness.wait(runId);
await printTree(runId);

// A run's requests include those of its descendants.
for (const { id, digest, workflow, ancestors = [], tool, args } of await harness.approvals.list({ runId })) {
  const path = [...ancestors.map((above) => above.workflow), workflow].join(" › ");
  console.log(`\nA manager approves ${tool} ${JSON.stringify(args)} for ${path}.`);
  await harness.approvals.decide(id, {
    digest,
    decision: "approve",
    reviewer: { id: "manager-1", roles: ["manager"] },
  });
}
const result = await harness.wait<string>(runId);
await printTree(runId);

console.log(`\n${result.status === "accepted" ? result.value : `The run is ${result.status}.`}`);
console.log(
  `In all: ${result.usage.modelCalls} model calls, ${cluster.jobs.length} job, ${purchases.length} purchase.`,
);

hook.close();
cluster.close();
await harness.close();
