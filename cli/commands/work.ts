import { once } from "node:events";
import { type Command, Option } from "commander";
import type { Harness } from "../../runtime/harness.ts";
import type { WorkOptions } from "../../runtime/worker/worker.ts";
import { count } from "../arguments.ts";
import { globalsOf, withHarness } from "../config.ts";
import { EXIT } from "../exit-codes.ts";
import { print, printJson } from "../output.ts";
import { stopSignal } from "../signals.ts";
import { plural } from "../wording.ts";

type Tell = (text: string, fact: object) => void;

async function workOnce(harness: Harness, options: WorkOptions, tell: Tell): Promise<void> {
  // Closing is what makes a sweep take no more runs.
  stopSignal().addEventListener("abort", () => void harness.close().catch(() => {}));
  const report = await harness.work({ ...options, once: true });
  const skipped = report.skipped > 0 ? `, and could not move ${report.skipped}` : "";
  tell(`Woke ${plural(report.woken, "run")}${skipped}.`, report);
  if (report.skipped > 0) process.exitCode = EXIT.error;
}

async function workUntilStopped(harness: Harness, options: WorkOptions, tell: Tell): Promise<void> {
  const stopped = once(stopSignal(), "abort");
  harness.work(options);
  const workflows = [...new Set(harness.workflows.map(({ id }) => id))];
  tell(`Working on ${workflows.join(", ")}. Stop with Ctrl-C.`, { worker: "started", workflows });
  await stopped;
  await harness.close();
  tell("Stopped.", { worker: "stopped" });
}

export function register(program: Command): void {
  program
    .command("work")
    .description("Fire deadlines, and drive runs that nobody holds")
    .option("--concurrency <n>", "runs to drive at once (default: 16)", count)
    .option("--per-tenant <n>", "the most of one tenant's runs at once; needs a queue", count)
    .addOption(new Option("--once", "do what is due now, and exit").conflicts("perTenant"))
    .addHelpText("after", "\nSIGINT and SIGTERM finish the calls in flight, then exit. A second signal exits at once.")
    .action(({ once: isOnce, ...options }: WorkOptions & { once?: true }, command: Command) => {
      const tell: Tell = (text, fact) => (globalsOf(command).json ? printJson(fact) : print(text));
      return withHarness(command, (harness) => (isOnce ? workOnce : workUntilStopped)(harness, options, tell));
    });
}
