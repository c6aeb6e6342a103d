import { type Command, Option } from "commander";
import { parseToken } from "../../run/token.ts";
import type { Completion, CompletionAnswer } from "../../runtime/api/completions.ts";
import { carryOn } from "../../visualizer/root.ts";
import { name } from "../arguments.ts";
import { withHarness } from "../config.ts";
import { usageError } from "../errors.ts";
import { EXIT } from "../exit-codes.ts";
import { parseJson, readText, STDIN, sourceName } from "../input.ts";
import { finishWith, refuse } from "../outcome.ts";
import { note } from "../output.ts";

interface Options {
  output?: string;
  file?: string;
  error?: string;
}

const TOKEN_VARIABLE = "PAWL_TOKEN";

// No message repeats the token, since these end up in logs.
const REFUSALS: Record<Exclude<CompletionAnswer, "recorded">, [message: string, exitCode: number]> = {
  invalid: ["The outcome does not fit the tool, and the call is still pending.", EXIT.usage],
  not_found: ["No call has this token. Check that it is whole, and that the config names its run's store.", EXIT.error],
  already_completed: ["The call already has its outcome, and keeps it.", EXIT.refused],
  expired: [
    "The run no longer waits for this call: it expired, or the run has ended. See which with `pawl explain`.",
    EXIT.refused,
  ],
};

const HELP = `
Other users of a machine can see a command's arguments. To keep the token from them, leave it out and set
${TOKEN_VARIABLE}, or give - and send it on standard input. With no --output, --file or --error, the output is read from
standard input.

The run is then carried on, and its outcome is the exit code. Otherwise the code is 2 for an output that does not fit,
1 for an unknown token, and 9 for a call that is already completed or has expired.

Examples:
  pawl complete TOKEN --output '{"url":"https://example.com/1.mp4"}'
  pawl complete TOKEN --error "The scene has no camera."
  ${TOKEN_VARIABLE}=… pawl complete < result.json`;

/** The file that holds the output, unless an option holds the outcome itself. */
function outputPathOf({ output, file, error }: Options): string | undefined {
  return output === undefined && error === undefined ? (file ?? STDIN) : undefined;
}

async function tokenFrom(argument: string | undefined): Promise<string> {
  const token = argument === STDIN ? await readText(STDIN) : (argument ?? process.env[TOKEN_VARIABLE]);
  if (token) return token.trim();
  throw usageError(`There is no token. Give it as an argument, in ${TOKEN_VARIABLE}, or with - on standard input.`);
}

async function completionFrom(options: Options): Promise<Completion> {
  const path = outputPathOf(options);
  if (path !== undefined) return { output: parseJson(await readText(path), sourceName(path)) };
  return options.error === undefined
    ? { output: parseJson(options.output ?? "", "--output") }
    : { error: options.error };
}

async function complete(argument: string | undefined, options: Options, command: Command): Promise<void> {
  if (outputPathOf(options) === STDIN && argument === STDIN)
    throw usageError("Standard input can't hold both the token and the output. Give --output, --error or --file PATH.");
  if (outputPathOf(options) === STDIN && options.file === undefined && process.stdin.isTTY)
    throw usageError("There is no outcome. Give it with --output, --file or --error, or through a pipe.");
  const token = await tokenFrom(argument);
  const completion = await completionFrom(options);

  await withHarness(command, async (harness) => {
    const answer = await harness.complete(token, completion);
    if (answer === "recorded") {
      note("The outcome is stored.");
      return finishWith(command, await carryOn(harness, parseToken(token)?.runId ?? ""));
    }
    const [message, exitCode] = REFUSALS[answer];
    const defect = answer === "invalid" ? await harness.defectInCompletion(token, completion) : undefined;
    refuse(command, answer, message, defect);
    process.exitCode = exitCode;
  });
}

export function register(program: Command): void {
  program
    .command("complete")
    .description("Give a deferred call its outcome, and carry its run on")
    .argument("[token]", `the call's token, or - for standard input (default: $${TOKEN_VARIABLE})`)
    .addOption(new Option("--output <json>", "what the tool gave").conflicts(["file", "error"]))
    .addOption(new Option("--file <path>", "the same from a file, or - for standard input").conflicts("error"))
    .option("--error <text>", "why it surely had no effect; the model is shown it", name)
    .addHelpText("after", HELP)
    .action(complete);
}
