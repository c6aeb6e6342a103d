import type { Command } from "commander";
import type { AnswerOutcome } from "../../runtime/api/interventions.ts";
import { carryOn } from "../../visualizer/root.ts";
import { count } from "../arguments.ts";
import { withHarness } from "../config.ts";
import { finishWith, refuse } from "../outcome.ts";

const REFUSALS: Record<Exclude<AnswerOutcome, "recorded">, string> = {
  not_waiting: "The run is not waiting for an answer.",
  expired: "The question has expired.",
  stale:
    "The run already has this answer, or is asking another question. See it with `pawl explain`, and name it with --question.",
};

export function register(program: Command): void {
  program
    .command("answer")
    .description("Answer a run's question, and carry the run on")
    .argument("<run>", "the run's id")
    .argument("<answer>", "the answer, as text")
    .option("--question <n>", "the question's number, so that the answer can't be taken for a later one's", count)
    .action((runId: string, answer: string, { question }: { question?: number }, command: Command) =>
      withHarness(command, async (harness) => {
        const outcome = await harness.answer(runId, answer, { questionNumber: question });
        if (outcome === "recorded") finishWith(command, await carryOn(harness, runId));
        else refuse(command, outcome, REFUSALS[outcome]);
      }),
    );
}
