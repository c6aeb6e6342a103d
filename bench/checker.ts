// How long the model checker takes: npx tsx bench/checker.ts
// It reports CPU time, the compiler's and the collector's threads included, so that a busy machine matters less.
import { checkWorkflow } from "../checker/index.ts";
import { EXAMPLES } from "../test/checker/examples.ts";
import { tools } from "../test/checker/workflows.ts";

const MOST_SECONDS = 10;
const MOST_MEGABYTES = 1_024;

const rows = [];
for (const [name, workflow] of Object.entries({ "four tools": tools, ...EXAMPLES })) {
  const [cpuBefore, startedAtMs] = [process.cpuUsage(), performance.now()];
  const { ok, states, steps, worstCase } = await checkWorkflow(workflow);
  const { user, system } = process.cpuUsage(cpuBefore);
  rows.push({
    workflow: name,
    ok,
    states,
    steps,
    modelCalls: worstCase.modelCalls,
    toolCalls: worstCase.toolCalls,
    cpuSeconds: Math.round((user + system) / 1e5) / 10,
    wallSeconds: Math.round((performance.now() - startedAtMs) / 100) / 10,
    peakMegabytes: Math.round(process.resourceUsage().maxRSS / 1_024),
  });
}
console.table(rows);
if (
  rows.some(({ ok, cpuSeconds, peakMegabytes }) => !ok || cpuSeconds >= MOST_SECONDS || peakMegabytes >= MOST_MEGABYTES)
) {
  console.error(`A check failed, or took ${MOST_SECONDS} s or ${MOST_MEGABYTES} MB.`);
  process.exitCode = 1;
}
