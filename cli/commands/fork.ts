import type { Command } from "commander";
import { withHarness } from "../config.ts";
import { usageError } from "../errors.ts";
import { finishWith } from "../outcome.ts";

const HELP = `
The fork is a new run with a new budget. It knows what the first run wrote, and inherits no approval.

Example:
  pawl fork run_4f1c --key after-the-outage`;

export function register(program: Command): void {
  program
    .command("fork")
    .description("Carry on from where an ended run stopped, as a new run")
    .argument("<run>", "the run's id")
    .option("--key <key>", "the same key gives the same fork")
    .addHelpText("after", HELP)
    .action((originId: string, options: { key?: string }, command: Command) => {
      if (options.key === "") throw usageError("--key is empty. Give a key, or leave the option out.");
      return withHarness(command, async (harness) => {
        const { runId } = await harness.fork(originId, options);
        finishWith(command, await harness.wait(runId));
      });
    });
}
