import { lstatSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import type { Command } from "commander";
import { globalsOf } from "../config.ts";
import { usageError } from "../errors.ts";
import { pawl } from "../hints.ts";
import { bold, print, printJson } from "../output.ts";
import { STARTER_CONFIG, STARTER_WORKFLOW, WORKFLOW_FILE } from "../starter.ts";

function init(_options: unknown, command: Command): void {
  const { config, json } = globalsOf(command);
  const files = { [config]: STARTER_CONFIG, [join(dirname(config), WORKFLOW_FILE)]: STARTER_WORKFLOW };
  const paths = Object.keys(files).map((path) => relative(".", path));
  const taken = paths.find((path) => lstatSync(path, { throwIfNoEntry: false }));
  if (taken) throw usageError(`${taken} already exists, so nothing was written. Move it, or use another folder.`);

  mkdirSync(dirname(config), { recursive: true });
  for (const [path, text] of Object.entries(files)) writeFileSync(path, text, { flag: "wx" });

  if (json) return printJson({ written: paths, model: "scripted" });
  print(
    `Wrote ${paths.join(" and ")}.`,
    "The model is scripted, so it runs with no key. The config shows how to put a real one in its place.",
    "Runs are kept in pawl.db, beside the config. Add pawl.db* to your .gitignore.",
    "",
    ["Try: ", bold(`${pawl()} run triage "I was charged twice"`)],
  );
}

export function register(program: Command): void {
  program.command("init").description("Write a starter config and workflow, overwriting nothing").action(init);
}
