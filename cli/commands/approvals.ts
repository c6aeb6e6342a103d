import type { Command } from "commander";
import type { ApprovalQuery } from "../../runtime/api/approvals.ts";
import { count, shellWord } from "../arguments.ts";
import { globalsOf, withHarness } from "../config.ts";
import { bold, dim, note, print, printJson } from "../output.ts";
import { approveCommand, requestLines } from "../request.ts";

export function register(program: Command): void {
  program
    .command("approvals")
    .description("Show the requests that wait for a person, oldest first")
    .option("--run <id>", "only this run's")
    .option("--tenant <id>", "only this tenant's")
    .option("--role <role>", "only those that this role can decide")
    .option("--limit <n>", "how many, up to 1000", count, 20)
    .option("--after <cursor>", "go on from an earlier page")
    .action(async ({ run: runId, ...query }: ApprovalQuery & { run?: string }, command: Command) => {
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
