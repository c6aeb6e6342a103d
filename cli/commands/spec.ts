import type { Command } from "commander";
import { Catalogue } from "../../runtime/catalogue.ts";
import { globalsOf, withHarness } from "../config.ts";
import { block, print, printJson } from "../output.ts";

export function register(program: Command): void {
  program
    .command("spec")
    .description("Write a workflow's control-loop specification, as Markdown")
    .argument("<workflow>", "the workflow's id")
    .action((id: string, _options: unknown, command: Command) =>
      withHarness(command, async ({ workflows }) => {
        const { specOf } = await import("../../checker/spec/index.ts");
        const definition = new Catalogue(workflows).require(id);
        const markdown = await specOf({ definition });
        if (globalsOf(command).json) printJson({ workflow: id, version: definition.version, markdown });
        else print(...block(markdown.trimEnd()));
      }),
    );
}
