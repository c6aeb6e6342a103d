import { type Command, Option } from "commander";
import { isChatSchema } from "../../run/thread/words.ts";
import type { Workflow } from "../../workflow/definition.ts";
import { collect, count, name } from "../arguments.ts";
import { globalsOf, withHarness, workflowNamed } from "../config.ts";
import { usageError } from "../errors.ts";
import { FORMATS, type Format, formatFor, parseInput, readText, STDIN, sourceName } from "../input.ts";
import { finishWith } from "../outcome.ts";

interface Options {
  file?: string;
  batch?: string;
  as?: Format;
  key?: string;
  thread?: string;
  tenant?: string;
  actor?: string;
  role?: string[];
  concurrency?: number;
  retryFailed?: boolean;
}

const HELP = `
Input is text if the workflow's input schema is a string, and JSON if it can't be one. Otherwise say which, with --as.
With no argument and no --file, it is read from standard input.

A batch has one JSON value on each line. Run it again and it resumes: finished lines are printed, not run again.
With --retry-failed, each line that had failed goes on from where it stopped. Under another --key it starts afresh.

Examples:
  pawl run triage "I was charged twice"
  pawl run invoice --file invoice.json --key inv-2041
  pawl run support "Any news?" --thread c42 --actor u7
  pawl run triage --batch tickets.jsonl --json > results.jsonl`;

async function inputFor(workflow: Workflow, argument: string | undefined, options: Options): Promise<unknown> {
  const format = options.as ?? formatFor(workflow, options.file);
  const isWords = argument !== undefined && argument !== STDIN && !/^\s*[[{]/.test(argument);
  if (isWords && isChatSchema(workflow.definition.options.input))
    throw usageError(`Workflow "${workflow.id}" takes its messages as JSON, such as [{"role":"user","content":"Hi"}].`);
  if (argument !== undefined && argument !== STDIN) return parseInput(argument, format, "The input");
  const path = options.file ?? STDIN;
  return parseInput(await readText(path), format, sourceName(path));
}

async function run(id: string, argument: string | undefined, options: Options, command: Command): Promise<void> {
  const { file, batch, key, thread, tenant, actor, role: roles, concurrency, retryFailed } = options;
  const sources = [argument, file, batch].filter((source) => source !== undefined);
  if (sources.length > 1) throw usageError("Give the input in one way: as an argument, with --file, or with --batch.");
  if (sources.length === 0 && process.stdin.isTTY)
    throw usageError("There is no input. Give it as an argument, with --file or --batch, or through a pipe.");
  if (concurrency !== undefined && batch === undefined) throw usageError("--concurrency goes with --batch.");
  if (retryFailed && batch === undefined)
    throw usageError("--retry-failed goes with --batch. For one run, use `pawl fork`.");
  if (thread !== undefined && (concurrency ?? 1) > 1)
    throw usageError("The lines of a batch on one thread run one at a time, in order. Leave out --concurrency.");
  if (key === "") throw usageError("--key is empty. Give a key, or leave the option out.");

  await withHarness(command, async (harness) => {
    const workflow = workflowNamed(harness, id);
    const caller = { tenant, actor, roles };
    if (batch === undefined)
      return finishWith(
        command,
        await harness.run(id, await inputFor(workflow, argument, options), { ...caller, thread, key }),
      );
    const { runBatch } = await import("../batch.ts");
    process.exitCode = await runBatch(harness, {
      workflow: id,
      path: batch,
      format: options.as ?? "json",
      key,
      caller,
      thread,
      concurrency,
      retryFailed,
      json: globalsOf(command).json,
    });
  });
}

export function register(program: Command): void {
  program
    .command("run")
    .description("Run a workflow on one input, or on a batch")
    .argument("<workflow>", "the workflow's id")
    .argument("[input]", "the input itself")
    .option("-f, --file <path>", "read the input from a file")
    .option("--batch <path>", "run each line of a JSON Lines file (- for standard input)")
    .addOption(new Option("--as <format>", "how to read the input, or each line").choices(FORMATS))
    .option("--key <key>", "the same key gives the same run, or names a batch")
    .option("--thread <id>", "make it the next turn of this thread", name)
    .option("--tenant <id>", "whose run it is")
    .option("--actor <id>", "who asks for it")
    .option("--role <role>", "a role of the actor (repeatable)", collect)
    .option("--concurrency <n>", "lines of a batch that run at once (default: 4)", count)
    .option("--retry-failed", "fork the run of each line of a batch that had failed")
    .addHelpText("after", HELP)
    .action(run);
}
