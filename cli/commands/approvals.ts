import { type Command, Option } from "commander";
import type { ApprovalQuery } from "../../runtime/api/approvals.ts";
import type { InboxQuery } from "../../runtime/api/reports/inbox-summary.ts";
import { count, name, shellWord } from "../arguments.ts";
import { globalsOf, withHarness } from "../config.ts";
import { bold, dim, note, print, printJson, table } from "../output.ts";
import { approveCommand, requestLines } from "../request.ts";
import { figure, moment } from "../wording.ts";

type Options = ApprovalQuery & { run?: string; summary?: boolean };

async function showSummary({ tenant, role }: InboxQuery, command: Command): Promise<void> {
  const summaries = await withHarness(command, (harness) => harness.approvals.summary({ tenant, role }));
  if (globalsOf(command).json) return printJson(summaries);
  if (summaries.length === 0) return note("Nothing waits for approval.");
  const rows = summaries.map(({ workflow, open, oldest }) => [
    workflow,
    figure(open),
    moment(oldest.openedAt),
    oldest.id,
  ]);
  print(...table([["WORKFLOW", "OPEN", "WAITING SINCE", "OLDEST"].map(dim), ...rows]));
}

export function register(program: Command): void {
  program
    .command("approvals")
    .description("Show the requests that wait for a person, oldest first")
    .option("--run <id>", "only those of this run and its descendants", name)
    .option("--tenant <id>", "only this tenant's", name)
    .option("--role <role>", "only those that this role can decide", name)
    .option("--limit <n>", "how many, up to 1000", count, 20)
    .option("--after <cursor>", "go on from an earlier page")
    .addOption(new Option("--summary", "count them by workflow").conflicts(["run", "limit", "after"]))
    .action(async ({ run: runId, summary, ...query }: Options, command: Command) => {
      if (summary) return showSummary(query, command);
      const requests = await withHarness(command, (harness) => harness.approvals.list({ ...query, runId }));
      if (globalsOf(command).json) return printJson(requests);
      const last = requests.at(-1);
      if (!last) return note("Nothing waits for approval.");
      for (const request of requests) {
        for (const line of requestLines(request)) print(line);
        print(["  ", bold("To approve")], `    ${approveCommand(request)} YOUR_ID`, "");
      }
      if (requests.length === query.limit) note(dim(`For more, add --after=${shellWord(last.cursor)}`));
    });
}
