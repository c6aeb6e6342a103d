import type { Command } from "commander";
import { globalsOf, withHarness } from "../config.ts";
import { block, print, printJson } from "../output.ts";

export function register(program: Command): void {
  program
    .command("diagram")
    .description("Draw the statechart, or the path of one run, as Mermaid or SVG")
    .argument("[run]", "the run's id; without one, no config is needed")
    .option("--svg", "print SVG, laid out as in the studio")
    .action(async (runId: string | undefined, { svg = false }: { svg?: boolean }, command: Command) => {
      const { mermaidDiagram, svgDiagram } = await import("../../visualizer/diagram.ts");
      const events = runId === undefined ? undefined : await withHarness(command, (harness) => harness.history(runId));
      const diagram = (svg ? svgDiagram : mermaidDiagram)(events);
      if (globalsOf(command).json) printJson({ format: svg ? "svg" : "mermaid", diagram });
      else print(...block(diagram));
    });
}
