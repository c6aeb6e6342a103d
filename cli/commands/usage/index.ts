import { type Command, InvalidArgumentError, Option } from "commander";
import { GROUPINGS, type Grouping, type UsageQuery } from "../../../runtime/api/reports/usage.ts";
import { assertSpan, name, time } from "../../arguments.ts";
import { costUnitOf, globalsOf, withHarness } from "../../config.ts";
import { EXIT } from "../../exit-codes.ts";
import { dim, note, print, printJson } from "../../output.ts";
import { plural } from "../../wording.ts";
import { usageLines } from "./table.ts";

const HELP = `
Examples:
  pawl usage --since 2026-03-01 --until 2026-04-01 --by tenant,model
  pawl usage --tenant acme --by day`;

const isGrouping = (word: string): word is Grouping => GROUPINGS.some((grouping) => grouping === word);

function groupings(text: string): Grouping[] {
  const words = [...new Set(text.split(",").map((word) => word.trim()))];
  if (words.every(isGrouping)) return words;
  throw new InvalidArgumentError(`Give one or more of ${GROUPINGS.join(", ")}, with commas between them.`);
}

export function register(program: Command): void {
  program
    .command("usage")
    .description("Add up model calls, their tokens and their cost")
    .addOption(
      new Option("--by <fields>", `what to group by: any of ${GROUPINGS.join(",")}`)
        .argParser(groupings)
        .default(["model"], "model"),
    )
    .option("--since <time>", "only calls made on this day (UTC) or at this time, or later", time)
    .option("--until <time>", "only calls made before it", time)
    .option("--tenant <id>", "only this tenant's", name)
    .option("--workflow <id>", "only this workflow's", name)
    .addHelpText("after", HELP)
    .action(async (query: UsageQuery & { by: Grouping[] }, command: Command) => {
      assertSpan(query);
      const report = await withHarness(command, (harness) => harness.usage(query));
      const costUnit = costUnitOf(command);
      // A script that bills from this must not take a part for the whole.
      if (report.unreadable > 0) process.exitCode = EXIT.error;
      if (globalsOf(command).json) return printJson({ ...report, costUnit });
      if (report.groups.length === 0) note("No model calls.");
      else for (const line of usageLines(report, query.by, costUnit)) print(line);
      if (report.total.estimated) note(dim("Some calls reported no tokens, so those are estimated."));
      if (report.unreadable > 0) note(`This leaves out ${plural(report.unreadable, "run")} that can't be read.`);
    });
}
