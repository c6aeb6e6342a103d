import { type Command, InvalidArgumentError, Option } from "commander";
import { readRecording } from "../../../integrations/replay/exporting.ts";
import {
  type Recording,
  type ReplayOptions,
  type ReplaySummary,
  replay,
  replayAll,
  type Selection,
} from "../../../integrations/replay/index.ts";
import { RUN_STATUSES } from "../../../run/states.ts";
import type { Harness } from "../../../runtime/harness.ts";
import { assertSpan, collect, count, name, time } from "../../arguments.ts";
import { costUnitOf, globalsOf, withHarness } from "../../config.ts";
import { usageError } from "../../errors.ts";
import { EXIT } from "../../exit-codes.ts";
import { note, print, printJson } from "../../output.ts";
import { type Progress, startBar } from "../../progress.ts";
import { stopSignal } from "../../signals.ts";
import { registerExport } from "./export.ts";
import { reportLines, summaryLines, tallyText } from "./report.ts";

interface Options extends Selection, Pick<ReplayOptions, "newest" | "live" | "fresh"> {
  file?: string[];
  maxCalls?: number;
  maxTokens?: number;
  maxCost?: number;
  concurrency?: number;
}

const HELP = `
A replay runs the config's workflows on what was recorded. It runs no tool and changes nothing in the store. It exits
with 0 if every run is the same, 10 if any changed, and otherwise 11 if any diverged.

Examples:
  pawl replay --workflow triage --since 2026-03-01
  pawl replay --workflow triage --status failed --reason total_mismatch --live --max-cost 2.50
  pawl replay --file test/runs/double-refund.json`;

function amount(text: string): number {
  if (/^\d{1,12}(?:\.\d{1,6})?$/.test(text) && Number(text) > 0) return Number(text);
  throw new InvalidArgumentError("Give a number above zero, such as 2.50.");
}

function optionsFor(harness: Harness, options: Options): ReplayOptions {
  const { newest, live, fresh, maxCalls: modelCalls, maxTokens: tokens, maxCost } = options;
  const cost = maxCost && (harness.pricing?.unit ? Math.round(maxCost * 1e6) : maxCost);
  return { newest, live, fresh, limit: { modelCalls, tokens, cost } };
}

function assertUsable(
  hasRuns: boolean,
  selection: Selection,
  { live, fresh, maxCalls, maxTokens, maxCost }: Options,
): void {
  assertSpan(selection);
  const hasLimit = (maxCalls ?? maxTokens ?? maxCost) !== undefined;
  if (hasRuns && Object.values(selection).some((filter) => filter !== undefined))
    throw usageError("Either name runs and files, or select runs with filters. Nothing was replayed.");
  if (live && !hasLimit)
    throw usageError("--live needs a limit: --max-cost, --max-tokens or --max-calls. Nothing was replayed.");
  if (!live && (hasLimit || fresh))
    throw usageError("--fresh and the limits go with --live. Without it no model is called.");
}

/** Nothing replayed is no success, or a mistyped filter would pass in CI. So is a named run that was skipped. */
function exitCodeOf({ verdicts, isPartial }: ReplaySummary, areNamed: boolean): number {
  if (isPartial) return EXIT.interrupted;
  if (verdicts.changed > 0) return EXIT.changed;
  if (verdicts.diverged > 0) return EXIT.diverged;
  return verdicts.same === 0 || (areNamed && verdicts.skipped > 0) ? EXIT.error : 0;
}

async function replayOne(command: Command, run: string | Recording, options: Options): Promise<number> {
  const report = await withHarness(command, (harness) => replay(harness, run, optionsFor(harness, options)));
  const costUnit = costUnitOf(command);
  if (globalsOf(command).json) printJson({ ...report, costUnit });
  else print(...reportLines(report, costUnit));
  return report.verdict === "same" ? 0 : EXIT[report.verdict];
}

async function replayMany(
  command: Command,
  runs: Selection | (string | Recording)[],
  options: Options,
): Promise<number> {
  const verdicts: ReplaySummary["verdicts"] = { same: 0, changed: 0, diverged: 0, skipped: 0 };
  let bar: Promise<Progress> | undefined;
  const summary = await withHarness(command, (harness) =>
    replayAll(harness, runs, {
      ...optionsFor(harness, options),
      signal: stopSignal("Stopping the replays."),
      concurrency: options.concurrency,
      onReport({ verdict }, { total }) {
        verdicts[verdict] += 1;
        bar ??= startBar(() => total);
        const tally = tallyText(verdicts);
        void bar.then((progress) => progress.advance(tally, () => {}));
      },
    }),
  ).finally(async () => (await bar)?.stop());
  if (!bar && !summary.isPartial) throw usageError("No run matches, so nothing was replayed.");
  const costUnit = costUnitOf(command);
  if (globalsOf(command).json) printJson({ ...summary, costUnit });
  else for (const line of summaryLines(summary, costUnit)) print(line);
  if (summary.isPartial) note("Stopped early, so this is only a part of the runs.");
  return exitCodeOf(summary, Array.isArray(runs));
}

export function register(program: Command): void {
  program
    .command("replay")
    .description("Try the config's workflows on stored or exported runs, and say what changes")
    .argument("[runs...]", "the runs' ids; without any, or --file, the filters select them")
    .option("--file <path>", "a file that `pawl export` wrote; can be repeated", collect)
    .option("--workflow <id>", "only this workflow's runs", name)
    .addOption(new Option("--status <status>", "only those that stand so").choices(RUN_STATUSES))
    .option("--reason <code>", "only those that ended for this reason", name)
    .option("--tenant <id>", "only this tenant's", name)
    .option("--actor <id>", "only this actor's", name)
    .option("--since <time>", "only those started on this day (UTC) or at this time, or later", time)
    .option("--until <time>", "only those started before it", time)
    .option("--limit <n>", "only the newest so many", count)
    .option("--newest", "try each workflow's newest version, even if the run's own is still registered")
    .option("--live", "send the requests that were not recorded to the config's models")
    .option("--fresh", "with --live: send the recorded ones too")
    .option("--max-cost <amount>", "the most to spend in all: dollars under list prices, or else credits", amount)
    .option("--max-tokens <n>", "the most tokens to use in all", count)
    .option("--max-calls <n>", "the most live calls to make in all", count)
    .option("--concurrency <n>", "how many runs at once (default: 4)", count)
    .addHelpText("after", HELP)
    .action(async (runIds: string[], options: Options, command: Command) => {
      const { workflow, status, reason, tenant, actor, since, until, limit, file = [] } = options;
      const selection = { workflow, status, reason, tenant, actor, since, until, limit };
      assertUsable(runIds.length + file.length > 0, selection, options);
      const runs: (string | Recording)[] = [];
      // No run's id has a dot or a slash, so a shell's `runs/*.json` needs no option.
      for (const given of runIds) runs.push(/[./\\]/.test(given) ? await readRecording(given) : given);
      for (const path of file) runs.push(await readRecording(path));
      const [only] = runs;
      process.exitCode =
        only !== undefined && runs.length === 1
          ? await replayOne(command, only, options)
          : await replayMany(command, runs.length > 0 ? runs : selection, options);
    });
  registerExport(program);
}
