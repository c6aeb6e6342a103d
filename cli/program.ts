import { Console } from "node:console";
import { createRequire } from "node:module";
import { Command, CommanderError } from "commander";
import * as answer from "./commands/answer.ts";
import * as approvals from "./commands/approvals.ts";
import * as cancel from "./commands/cancel.ts";
import * as check from "./commands/check.ts";
import * as complete from "./commands/complete.ts";
import * as decide from "./commands/decide/index.ts";
import * as diagram from "./commands/diagram.ts";
import * as doctor from "./commands/doctor.ts";
import * as erase from "./commands/erase.ts";
import * as explain from "./commands/explain.ts";
import * as fork from "./commands/fork.ts";
import * as init from "./commands/init.ts";
import * as once from "./commands/once.ts";
import * as reconcile from "./commands/reconcile.ts";
import * as replay from "./commands/replay/index.ts";
import * as run from "./commands/run.ts";
import * as runs from "./commands/runs.ts";
import * as spec from "./commands/spec.ts";
import * as sql from "./commands/sql.ts";
import * as steer from "./commands/steer.ts";
import * as studio from "./commands/studio.ts";
import * as threads from "./commands/threads.ts";
import * as usage from "./commands/usage/index.ts";
import * as work from "./commands/work.ts";
import { CONFIG_FILE, globalsOf } from "./config.ts";
import { reportError } from "./errors.ts";
import { EXIT, EXIT_HELP } from "./exit-codes.ts";
import { rememberConfig } from "./hints.ts";
import { block, note } from "./output.ts";

/** In the order of the help. */
const COMMANDS = [
  init,
  run,
  fork,
  runs,
  threads,
  explain,
  replay,
  usage,
  approvals,
  decide,
  answer,
  complete,
  steer,
  reconcile,
  once,
  cancel,
  erase,
  work,
  check,
  spec,
  diagram,
  sql,
  doctor,
  studio,
];

function createProgram(): Command {
  const { version }: { version: string } = createRequire(import.meta.url)("pawl/package.json");
  const program = new Command("pawl")
    .description("Run the workflows of a Pawl harness, and look after their runs.")
    // No short flags here: they would be picked out of a digest that starts with a dash.
    .version(version, "--version")
    .option("--config <path>", `the file that exports the harness (default: ${CONFIG_FILE})`)
    .option("--json", "print JSON, for programs")
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({ outputError: (message) => note(...block(message.trimEnd().replace(/^error:/, "pawl:"))) })
    .addHelpText("afterAll", EXIT_HELP)
    .exitOverride()
    .hook("preAction", (command) => {
      rememberConfig(command.opts<{ config?: string }>().config);
      // What the user's own code logs must not land among the JSON.
      if (globalsOf(command).json) globalThis.console = new Console(process.stderr);
    });
  for (const command of COMMANDS) command.register(program);
  return program;
}

/** Runs one command, and leaves its outcome in `process.exitCode`. */
export async function runProgram(args: string[]): Promise<void> {
  const program = createProgram();
  try {
    await program.parseAsync(args, { from: "user" });
  } catch (error) {
    if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : EXIT.usage;
    else process.exitCode = reportError(error, globalsOf(program).json);
  }
}
