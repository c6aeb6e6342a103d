import type { Command } from "commander";
import { withHarness } from "../config.ts";
import { finishWith, outcomeLines, refuse } from "../outcome.ts";
import { note } from "../output.ts";

export function register(program: Command): void {
  program
    .command("cancel")
    .description("Cancel a run and its descendants")
    .argument("<run>", "the run's id")
    .option("--note <text>", "why")
    .addHelpText("after", "\nExits with 0 once the run is cancelled, and with 9 if it had ended in another way.")
    .action((runId: string, options: { note?: string }, command: Command) =>
      withHarness(command, async (harness) => {
        const view = await harness.cancel(runId, options);
        if (view.status === "running")
          note("A write is in flight. Waiting for its outcome, so that its receipt is kept.");
        const result = view.status === "running" ? await harness.wait(runId) : view;
        if (result.status !== "cancelled" && result.status !== "waiting")
          return refuse(command, "run_ended", `The run had already ended, as ${result.status}.`);
        finishWith(command, result);
        // The parent hears of it as a failed call, and goes on.
        const [root] = result.ancestors ?? [];
        if (root) note("", "Its root:", ...outcomeLines(await harness.wait(root.runId)));
        if (result.status === "cancelled") process.exitCode = 0;
      }),
    );
}
