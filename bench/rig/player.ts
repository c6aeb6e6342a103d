import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import type { Entry } from "../entries.ts";
import type { Site } from "./sites.ts";
import type { Batch, Commands } from "./worker.ts";

/** A contestant's process, as the parent sees it. */
export interface Player {
  entry: Entry;
  site: Site;
  ask<Name extends keyof Commands>(name: Name, batch?: Batch): Promise<Awaited<ReturnType<Commands[Name]>>>;
  stop(): Promise<void>;
}

const children: ChildProcess[] = [];

/** Call it before the stores stop, or each process that is left would bury the first error under its own. */
export const killPlayers = () => children.forEach((child) => child.kill("SIGKILL"));

export async function startPlayer(entry: Entry, site: Site, node: string, flags: string[]): Promise<Player> {
  const place = JSON.stringify({ store: entry.store, fsync: entry.fsync, address: site.address });
  const child = fork(fileURLToPath(new URL("worker.ts", import.meta.url)), [entry.library, place], {
    execPath: node,
    execArgv: ["--expose-gc", ...flags],
    // Nothing is inherited, so that no key or setting turns on a library's tracing, and none reports to its makers.
    env: { NODE_ENV: "production", MASTRA_TELEMETRY_DISABLED: "1" },
  });
  children.push(child);
  const exited = once(child, "exit");
  const answer = async () => {
    const message = await Promise.race([once(child, "message"), exited.then(() => undefined)]);
    if (!message) throw new Error(`${entry.id} failed, for the reason above. No results were written.`);
    return message[0][0];
  };
  const ask: Player["ask"] = (name, batch) => {
    child.send([name, batch]);
    return answer();
  };

  await answer();
  return {
    entry,
    site,
    ask,
    async stop() {
      await ask("close");
      child.disconnect();
      await exited;
    },
  };
}
