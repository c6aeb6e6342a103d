import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import type { ShopSettings } from "./shop.ts";

const SCRIPT = new URL("worker.ts", import.meta.url);

/** Worker processes. Each is ended by its own id, at the latest when this process exits. */
export async function startWorkers(count: number, settings: ShopSettings, onError: (message: string) => void) {
  const alive = new Set<ChildProcess>();
  const crashes: string[] = [];
  const killAll = () => alive.forEach((child) => child.kill("SIGKILL"));
  process.on("exit", killAll);

  async function start(): Promise<ChildProcess> {
    const child = fork(SCRIPT, [JSON.stringify(settings)], { execArgv: ["--import", "tsx"] });
    alive.add(child);
    child.on("message", ({ error }: { error?: string }) => error && onError(error));
    child.on("exit", (code, signal) => {
      alive.delete(child);
      if (signal !== "SIGKILL") crashes.push(`A worker exited by itself, with ${code ?? signal}.`);
    });
    await Promise.race([once(child, "message"), once(child, "exit")]);
    return child;
  }

  const children = await Promise.all(Array.from({ length: count }, start));
  return {
    count,
    crashes,
    signal: (at: number, signal: NodeJS.Signals) => void children[at]!.kill(signal),
    async replace(at: number) {
      children[at]!.kill("SIGKILL");
      children[at] = await start();
    },
    async stop() {
      const exits = [...alive].map((child) => once(child, "exit"));
      killAll();
      await Promise.all(exits);
      process.off("exit", killAll);
    },
  };
}

export type Workers = Awaited<ReturnType<typeof startWorkers>>;
