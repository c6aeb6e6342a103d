import { type Command, Option } from "commander";
import { RUN_STATUSES } from "../../run/states.ts";
import { isChildId } from "../../run/thread/ids.ts";
import type { RunQuery, RunSummary } from "../../runtime/api/records.ts";
import { assertSpan, count, name, shellWord, time } from "../arguments.ts";
import { globalsOf, withHarness } from "../config.ts";
import { statusPart } from "../outcome.ts";
import { dim, type Line, note, print, printJson, table } from "../output.ts";
import { duration, moment } from "../wording.ts";

function runLines(runs: RunSummary[]): Line[] {
  const callers = (["tenant", "actor"] as const).filter((field) => runs.some((run) => run[field] !== undefined));
  const titles = ["run", "workflow", "status", "started", "took", ...callers];
  const rows = runs.map((run) => [
    run.runId,
    isChildId(run.runId) ? [run.workflow, dim(" (child)")] : run.workflow,
    statusPart(run.status),
    moment(run.createdAt),
    run.endedAt ? duration(Date.parse(run.endedAt) - Date.parse(run.createdAt)) : "",
    ...callers.map((field) => run[field] ?? ""),
  ]);
  return table([titles.map((title) => dim(title.toUpperCase())), ...rows]);
}

export function register(program: Command): void {
  program
    .command("runs")
    .description("List runs, newest first")
    .option("--workflow <id>", "only this workflow's", name)
    .addOption(new Option("--status <status>", "only those that stand so").choices(RUN_STATUSES))
    .option("--tenant <id>", "only this tenant's", name)
    .option("--actor <id>", "only this actor's", name)
    .option("--correlation-id <id>", "only those started with this id", name)
    .option("--since <time>", "only those started on this day (UTC) or at this time, or later", time)
    .option("--until <time>", "only those started before it", time)
    .option("--limit <n>", "how many, up to 1000", count, 20)
    .option("--after <cursor>", "go on from an earlier page")
    .action(async (query: RunQuery, command: Command) => {
      assertSpan(query);
      const runs = await withHarness(command, (harness) => harness.runs.list(query));
      if (globalsOf(command).json) return printJson(runs);
      const last = runs.at(-1);
      if (!last) return note("No runs.");
      print(...runLines(runs));
      if (runs.length === query.limit) note(dim(`For older runs, add --after=${shellWord(last.cursor)}`));
    });
}
