// What is erased is named by a word of its own, never by which options are there. Otherwise a shell variable that
// came out empty would turn the erasure of one run or customer into that of their whole tenant.

import type { Command } from "commander";
import type { Erased } from "../../runtime/api/erasure.ts";
import type { Harness } from "../../runtime/harness.ts";
import { name } from "../arguments.ts";
import { globalsOf, withHarness } from "../config.ts";
import { isPawlError, usageError } from "../errors.ts";
import { EXIT } from "../exit-codes.ts";
import { pawl } from "../hints.ts";
import { refuse } from "../outcome.ts";
import { bold, note, print, printJson } from "../output.ts";
import { agrees, ask, canAsk } from "../terminal.ts";
import { ownerText, plural } from "../wording.ts";

interface Options {
  tenant?: string;
  actor?: string;
  yes?: boolean;
}

interface Target {
  /** Completes "This erases …". */
  description: string;
  confirm?(): Promise<boolean>;
  erase(harness: Harness): Promise<Erased>;
}

const HELP = `
Erasing can't be undone, and takes the audit trail with it. On a terminal the command says what it will erase and asks.
Elsewhere it needs --yes. A run that has not ended is left, and the exit code is then 9.

Examples:
  pawl erase thread c42 --tenant acme --actor u7
  pawl erase actor u7 --tenant acme --yes`;

const aRun = (id: string): Target => ({
  description: `the run ${JSON.stringify(id)}`,
  erase: (harness) =>
    harness.erase(id).catch((error: unknown) => {
      if (isPawlError(error) && error.code === "run_is_live") return { erased: 0, live: [id] };
      throw error;
    }),
});

const aThread = (id: string, { tenant, actor }: Options): Target => ({
  description: `the thread ${JSON.stringify(id)}, with ${ownerText({ tenant, actor })}, and all of its runs`,
  erase: (harness) => harness.threads.erase(id, { tenant, actor }),
});

const anActor = (actor: string, { tenant }: Options): Target => ({
  description: `every run and thread with ${ownerText({ tenant, actor })}`,
  erase: (harness) => harness.erase({ tenant, actor }),
});

const aTenant = (tenant: string): Target => ({
  description: `every run and thread of tenant ${JSON.stringify(tenant)}, for all of its actors`,
  confirm: async () => (await ask("To go on, type the tenant's id: ")) === tenant,
  erase: (harness) => harness.erase({ tenant }),
});

function show({ erased, live }: Erased, { description }: Target): void {
  print(`Erased ${plural(erased, "run")}.`);
  if (erased === 0 && live.length === 0) note(`It looked for ${description}.`);
  if (live.length === 0) return;
  print("Left, because they have not ended. Cancel them, and erase again:");
  for (const runId of live) print(["  ", bold(`${pawl()} cancel ${runId}`)]);
}

async function erase(target: Target, { yes }: Options, command: Command): Promise<void> {
  const warning = `This erases ${target.description}. It can't be undone.`;
  if (!yes && !canAsk()) throw usageError(`${warning}\nThere is no terminal to ask on. If you mean it, add --yes.`);

  await withHarness(command, async (harness) => {
    if (!yes) {
      note(warning);
      const isConfirmed = await (target.confirm?.() ?? agrees("Erase?"));
      if (!isConfirmed) return refuse(command, "not_confirmed", "Nothing was erased.");
    }
    const outcome = await target.erase(harness);
    if (globalsOf(command).json) printJson(outcome);
    else show(outcome, target);
    if (outcome.live.length > 0) process.exitCode = EXIT.refused;
  });
}

export function register(program: Command): void {
  const parent = program
    .command("erase")
    .description("Erase a run, a thread, or all that an actor or a tenant has")
    .addHelpText("after", HELP);
  const add = (kind: string, description: string, targetOf: (id: string, options: Options) => Target): Command =>
    parent
      .command(kind)
      .description(description)
      .argument(`<${kind}>`, `the ${kind}'s id`, name)
      .option("--yes", "don't ask first")
      .addHelpText("after", HELP)
      .action((id: string, options: Options, command: Command) => erase(targetOf(id, options), options, command));

  add("run", "Erase one run", aRun);
  add("thread", "Erase one thread and its runs", aThread)
    .option("--tenant <id>", "the thread's tenant", name)
    .option("--actor <id>", "the thread's actor", name);
  add("actor", "Erase one customer's runs and threads", anActor).option("--tenant <id>", "the actor's tenant", name);
  add("tenant", "Erase all of a tenant's runs and threads", aTenant);
}
