import { once } from "node:events";
import { type Command, InvalidArgumentError } from "commander";
import { messageOf } from "../../base/errors.ts";
import { collect } from "../arguments.ts";
import { globalsOf, withHarness } from "../config.ts";
import { block, bold, dim, note, print, printJson } from "../output.ts";
import { stopSignal } from "../signals.ts";

interface Options {
  port?: number;
  reviewer?: string;
  role?: string[];
  tenant?: string;
}

function portNumber(text: string): number {
  if (!/^\d{1,5}$/.test(text) || Number(text) > 65_535) throw new InvalidArgumentError("Give a port, up to 65535.");
  return Number(text);
}

export function register(program: Command): void {
  program
    .command("studio")
    .description("See runs on the statechart, and decide requests, in a local web page")
    .option("--port <n>", "the port on 127.0.0.1 (default: any that is free)", portNumber)
    .option("--reviewer <id>", "who decides requests; the page can change it")
    .option("--role <role>", "a role that the reviewer holds (repeatable)", collect)
    .option("--tenant <id>", "the reviewer's tenant")
    .action(async ({ port, reviewer: id, role: roles, tenant }: Options, command: Command) => {
      const { startStudio } = await import("../../visualizer/server.ts");
      await withHarness(command, async (harness) => {
        const onError = (error: unknown): void => note(...block(messageOf(error)));
        const studio = await startStudio(harness, { port, reviewer: { id, roles, tenant }, onError });
        const stopped = once(stopSignal(), "abort");
        if (globalsOf(command).json) printJson({ url: studio.url });
        else print(bold(studio.url), dim("Whoever has this link can read every run, and decide. Stop with Ctrl-C."));
        await stopped;
        await studio.close();
      });
    });
}
