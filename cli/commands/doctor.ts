import type { Command } from "commander";
import type { Diagnosis, Finding } from "../../runtime/api/doctor.ts";
import { globalsOf, withHarness } from "../config.ts";
import { EXIT } from "../exit-codes.ts";
import { bold, dim, type Line, print, printJson, styled, table } from "../output.ts";

const IDS_SHOWN = 5;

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

function requestsFinding({ open, invalidated }: Diagnosis["requests"]): Finding {
  const message = `${open - invalidated.length} of ${open} open requests could still be approved.`;
  return { ok: invalidated.length === 0, message };
}

interface Trouble {
  title: string;
  message: string;
  id: string;
}

function troublesOf({ runs, requests }: Diagnosis): Trouble[] {
  const stuck = runs.stuck.map(({ problem, workflow, version, message, runId }) => ({
    title: `${problem}: ${workflow}${version === undefined ? "" : `, version ${version}`}`,
    message,
    id: runId,
  }));
  const invalidated = requests.invalidated.map(({ problem, workflow, tool, message, requestId }) => ({
    title: `${problem}: ${workflow}${tool === undefined ? "" : `, tool ${tool}`}`,
    message,
    id: requestId,
  }));
  return [...stuck, ...invalidated];
}

/** The runs of one version, or the requests for one tool, mostly share their trouble, so it is told once. */
function troubleLines(troubles: Trouble[]): Line[] {
  const groups = new Map<string, Trouble[]>();
  for (const trouble of troubles) {
    if (!groups.has(trouble.title)) groups.set(trouble.title, []);
    groups.get(trouble.title)?.push(trouble);
  }
  return [...groups].flatMap(([title, group]) => [
    "",
    bold(`${title} (${group.length})`),
    `  ${group[0]?.message}`,
    ...group.slice(0, IDS_SHOWN).map(({ id }) => `  ${id}`),
    ...(group.length > IDS_SHOWN ? [dim(`  and ${group.length - IDS_SHOWN} more; --json lists them all`)] : []),
  ]);
}

function linesOf(diagnosis: Diagnosis): Line[] {
  const { store, queue, models, requests } = diagnosis;
  const rows = [
    rowOf("store", store),
    ...(queue ? [rowOf("queue", queue)] : []),
    ...models.map((each) => rowOf("model", { ...each, message: `${each.provider} ${each.model}: ${each.message}` })),
    rowOf("runs", runsFinding(diagnosis)),
    ...(requests.open > 0 ? [rowOf("requests", requestsFinding(requests))] : []),
  ];
  return [...table(rows), ...troubleLines(troublesOf(diagnosis))];
}

export function register(program: Command): void {
  program
    .command("doctor")
    .description("Check the store, the models, and that the live runs and open requests would survive this config")
    .option("--no-models", "send no request to the models")
    .action(async ({ models }: { models: boolean }, command: Command) => {
      const diagnosis = await withHarness(command, (harness) => harness.doctor({ models }));
      if (globalsOf(command).json) printJson(diagnosis);
      else print(...linesOf(diagnosis));
      if (!diagnosis.ok) process.exitCode = EXIT.error;
    });
}
