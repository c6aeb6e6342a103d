import type { Command } from "commander";
import type { Diagnosis, Finding, StuckRun } from "../../runtime/doctor.ts";
import { globalsOf, withHarness } from "../config.ts";
import { EXIT } from "../exit-codes.ts";
import { bold, dim, type Line, print, printJson, styled, table } from "../output.ts";

const RUNS_SHOWN = 5;

const rowOf = (name: string, { ok, message }: Finding): Line[] => [
  ok ? styled("green", "ok") : styled("red", "FAIL"),
  name,
  message,
];

function runsFinding({ store, runs: { live, migrating, stuck } }: Diagnosis): Finding {
  if (!store.ok && live === 0) return { ok: false, message: "None was looked at." };
  const byMigration = migrating > 0 ? `, ${migrating} by a migration` : "";
  const message = `${live - stuck.length} of ${live} live runs would resume${byMigration}.`;
  return { ok: stuck.length === 0, message };
}

/** Runs of one version mostly share their trouble, so it is told once. */
function stuckLines(stuck: StuckRun[]): Line[] {
  const groups = new Map<string, StuckRun[]>();
  for (const run of stuck) {
    const title = `${run.problem}: ${run.workflow}${run.version === undefined ? "" : `, version ${run.version}`}`;
    if (!groups.has(title)) groups.set(title, []);
    groups.get(title)?.push(run);
  }
  return [...groups].flatMap(([title, runs]) => [
    "",
    bold(`${title} (${runs.length})`),
    `  ${runs[0]?.message}`,
    ...runs.slice(0, RUNS_SHOWN).map(({ runId }) => `  ${runId}`),
    ...(runs.length > RUNS_SHOWN ? [dim(`  and ${runs.length - RUNS_SHOWN} more; --json lists them all`)] : []),
  ]);
}

function linesOf(diagnosis: Diagnosis): Line[] {
  const { store, queue, models, runs } = diagnosis;
  const rows = [
    rowOf("store", store),
    ...(queue ? [rowOf("queue", queue)] : []),
    ...models.map((each) => rowOf("model", { ...each, message: `${each.provider} ${each.model}: ${each.message}` })),
    rowOf("runs", runsFinding(diagnosis)),
  ];
  return [...table(rows), ...stuckLines(runs.stuck)];
}

export function register(program: Command): void {
  program
    .command("doctor")
    .description("Check the store, the models, and that every live run would resume under this config")
    .option("--no-models", "send no request to the models")
    .action(async ({ models }: { models: boolean }, command: Command) => {
      const diagnosis = await withHarness(command, (harness) => harness.doctor({ models }));
      if (globalsOf(command).json) printJson(diagnosis);
      else print(...linesOf(diagnosis));
      if (!diagnosis.ok) process.exitCode = EXIT.error;
    });
}
