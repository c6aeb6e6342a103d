// A process of the benchmark, which does one command at a time for its parent.

import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";

type Handlers = Record<string, (argument: never) => unknown>;

export interface Child<Commands extends Handlers> {
  ask<Name extends keyof Commands>(
    name: Name,
    ...argument: Parameters<Commands[Name]>
  ): Promise<Awaited<ReturnType<Commands[Name]>>>;
  /** Ends the process, whatever it still has in flight. */
  stop(): Promise<void>;
}

export interface Launch {
  node: string;
  flags: string[];
}

const children: ChildProcess[] = [];

/** Call it before the stores stop, or each process that is left would bury the first error under its own. */
export const killChildren = () => children.forEach((child) => child.kill("SIGKILL"));

/** Runs a file of this folder that calls `serve`. */
export async function startChild<Commands extends Handlers>(
  file: string,
  args: string[],
  { node, flags }: Launch,
): Promise<Child<Commands>> {
  const child = fork(fileURLToPath(new URL(file, import.meta.url)), args, {
    execPath: node,
    execArgv: ["--expose-gc", ...flags],
    // Nothing is inherited, so that no key or setting turns on a library's tracing, and none reports to its makers.
    env: { NODE_ENV: "production", MASTRA_TELEMETRY_DISABLED: "1" },
  });
  children.push(child);
  const exited = once(child, "exit");
  const answer = async () => {
    const message = await Promise.race([once(child, "message"), exited.then(() => undefined)]);
    if (!message)
      throw new Error(`${[file, ...args].join(" ")} failed, for the reason above. No results were written.`);
    return message[0][0];
  };

  await answer();
  return {
    ask(name, ...argument) {
      child.send([name, ...argument]);
      return answer();
    },
    async stop() {
      child.disconnect();
      await exited;
    },
  };
}

/** The child's side. A rejection in a command ends the process, which the parent reports. */
export function serve(commands: Handlers): void {
  process.on("message", async ([name, argument]: [string, never]) => process.send!([await commands[name]!(argument)]));
  process.on("disconnect", () => process.exit());
  process.send!([]);
}
