import { chmod, mkdir, stat, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import type { Command } from "commander";
import { messageOf } from "../../../base/errors.ts";
import { exportRun } from "../../../integrations/replay/index.ts";
import { name, shellWord } from "../../arguments.ts";
import { globalsOf, withHarness } from "../../config.ts";
import { usageError } from "../../errors.ts";
import { next } from "../../outcome.ts";
import { note, print, printJson } from "../../output.ts";

interface Options {
  out?: string;
  force?: boolean;
}

const HELP = `
The file holds the run's text, unredacted: its input, context, prompts, replies and tool results, and the earlier turns
of its thread. Erasing the run does not reach it. No token of a deferred call can be had from it.`;

async function write(path: string, text: string, force = false): Promise<void> {
  try {
    await mkdir(dirname(path), { recursive: true });
    // A file that is replaced would keep its mode.
    if (force && (await stat(path).catch(() => undefined))?.isFile()) await chmod(path, 0o600);
    await writeFile(path, text, { flag: force ? "w" : "wx", mode: 0o600 });
  } catch (error) {
    const { code, syscall } = error as NodeJS.ErrnoException;
    const isTaken = code === "EEXIST" && syscall === "open";
    throw usageError(
      isTaken
        ? `${path} exists, and is unchanged. Name another file with --out, or replace it with --force.`
        : `${path} can't be written: ${messageOf(error)}`,
    );
  }
}

export function registerExport(program: Command): void {
  program
    .command("export")
    .description("Write a run, with its text, to one file that can be replayed anywhere")
    .argument("<run>", "the run's id", name)
    .option("--out <path>", "where to write it, or - for standard output (default: RUN.json)", name)
    .option("--force", "replace the file if it exists")
    .addHelpText("after", HELP)
    .action(async (runId: string, { out = `${runId}.json`, force }: Options, command: Command) => {
      const recording = await withHarness(command, (harness) => exportRun(harness, runId));
      if (out === "-") printJson(recording);
      else {
        await write(out, `${JSON.stringify(recording, null, 2)}\n`, force);
        if (globalsOf(command).json) printJson({ runId, path: out });
        else print(`Wrote ${out}.`, next(`replay --file ${shellWord(out)}`));
      }
      note(recording.notice);
    });
}
