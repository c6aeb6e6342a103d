import { Console } from "node:console";
import { createRequire } from "node:module";
import { Command } from "commander";
import { CONFIG_FILE, globalsOf } from "./config.ts";
import { EXIT_HELP } from "./exit-codes.ts";
import { block, note } from "./output.ts";

const COMMANDS: { register(program: Command): void }[] = [];

export function createProgram(): Command {
  const { version }: { version: string } = createRequire(import.meta.url)("pawl/package.json");
  const program = new Command("pawl")
    .description("Run the workflows of a Pawl harness, and look after their runs.")
    .version(version)
    .option("-c, --config <path>", `the file that exports the harness (default: ${CONFIG_FILE})`)
    .option("--json", "print JSON, for programs")
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({ outputError: (message) => note(...block(message.trimEnd().replace(/^error:/, "pawl:"))) })
    .addHelpText("afterAll", EXIT_HELP)
    .exitOverride()
    .hook("preAction", (command) => {
      // What the user's own code logs must not land among the JSON.
      if (globalsOf(command).json) globalThis.console = new Console(process.stderr);
    });
  for (const command of COMMANDS) command.register(program);
  return program;
}
