import type { Command } from "commander";
import { globalsOf, withHarness, workflowNamed } from "../config.ts";
import { block, print, printJson } from "../output.ts";

export function register(program: Command): void {
  program
    .command("spec")
    .description("Write a workflow's control-loop specification, as Markdown")
    .argument("<workflow>", "the workflow's id")
    .action((id: string, _options: unknown, command: Command) =>
      withHarness(command, async (harness) => {
        const { specOf } = await import("../../checker/spec/index.ts");
        const workflow = workflowNamed(harness, id);
        const markdown = await specOf(workflow);
        if (globalsOf(command).json) printJson({ workflow: id, version: workflow.version, markdown });
        else print(...block(markdown.trimEnd()));
      }),
    );
}
