import type { Command } from "commander";
import type { OnceHolder, OnceName } from "../../runtime/api/once.ts";
import type { Harness } from "../../runtime/harness.ts";
import { name } from "../arguments.ts";
import { globalsOf, withHarness } from "../config.ts";
import { isPawlError, usageError } from "../errors.ts";
import { refuse } from "../outcome.ts";
import { note, print, printJson } from "../output.ts";
import { agrees, canAsk } from "../terminal.ts";
import { inline, moment } from "../wording.ts";

interface Options {
  tenant?: string;
  free?: boolean;
  yes?: boolean;
}

const HELP = `
Names are kept for each tenant and tool, so give the --tenant that the run had.

Examples:
  pawl once refund A-1042 --tenant acme
  pawl once refund A-1042 --tenant acme --free`;

const STATUS_WORDS: Record<OnceHolder["status"], string> = {
  started: "is being done, or waits to be reconciled",
  succeeded: "was done",
  unknown: "may have been done",
};

/** Says when there is no tenant too, since a forgotten one looks just like a thing that was never done. */
function thingText({ tool, name: named, tenant }: OnceName): string {
  return `${tool} ${inline(named)}, ${tenant === undefined ? "with no tenant" : `in tenant ${inline(tenant)}`},`;
}

function standingText(thing: OnceName, holder: OnceHolder | undefined): string {
  if (!holder) return `${thingText(thing)} is not held by any run.`;
  return `${thingText(thing)} ${STATUS_WORDS[holder.status]}: ${holder.runId}, ${moment(holder.at)}.`;
}

async function free(harness: Harness, thing: OnceName, isSure: boolean, command: Command): Promise<void> {
  const holder = await harness.once.get(thing);
  if (holder && !isSure) {
    note(standingText(thing, holder));
    if (!(await agrees("Let it be done again?"))) return refuse(command, "not_confirmed", "Nothing was freed.");
  }
  try {
    const outcome = holder ? await harness.once.free(thing) : "not_found";
    if (outcome === "not_found") refuse(command, outcome, standingText(thing, undefined));
    else if (globalsOf(command).json) printJson({ outcome });
    else print(`${thingText(thing)} can be done once more.`);
  } catch (error) {
    if (!isPawlError(error) || error.code !== "run_is_live") throw error;
    refuse(command, error.code, error.message);
  }
}

async function once(tool: string, named: string, options: Options, command: Command): Promise<void> {
  const thing = { tool, name: named, tenant: options.tenant };
  const isSure = options.yes === true;
  if (isSure && !options.free) throw usageError("--yes goes with --free.");
  if (options.free && !isSure && !canAsk())
    throw usageError("There is no terminal to ask on, so nothing was freed. Add --yes.");
  if (options.free) return withHarness(command, (harness) => free(harness, thing, isSure, command));
  const holder = await withHarness(command, (harness) => harness.once.get(thing));
  if (globalsOf(command).json) printJson(holder ?? null);
  else print(standingText(thing, holder));
}

export function register(program: Command): void {
  program
    .command("once")
    .description("Find the run that did a thing which may be done only once, or free its name")
    .argument("<tool>", "the tool's name", name)
    .argument("<name>", "what the tool's `once` gives for the thing", name)
    .option("--tenant <id>", "whose name it is", name)
    .option("--free", "let it be done once more")
    .option("--yes", "free it without asking")
    .addHelpText("after", HELP)
    .action(once);
}
