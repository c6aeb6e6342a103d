import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { Errand } from "./errands.ts";
import type { ShopSettings } from "./shop.ts";

const SCRIPT = new URL("worker.ts", import.meta.url);

/** Worker processes. Each is ended by its own id, at the latest when this process exits. */
export async function startWorkers(count: number, settings: ShopSettings, onError: (message: string) => void) {
  const alive = new Set<ChildProcess>();
  const crashes: string[] = [];
  /** By a request's id: who is to answer it, and who waits for that. */
  const asked = new Map<number, { child: ChildProcess; answer(result?: string): void }>();
  let lastId = 0;
  const killAll = () => alive.forEach((child) => child.kill("SIGKILL"));
  process.on("exit", killAll);

  async function start(): Promise<ChildProcess> {
    const child = fork(SCRIPT, [JSON.stringify(settings)], { execArgv: ["--import", "tsx"] });
    alive.add(child);
    child.on("message", ({ error, id = 0, result }: { error?: string; id?: number; result?: string }) => {
      if (error) onError(error);
      asked.get(id)?.answer(result);
    });
    child.on("exit", (code, signal) => {
      alive.delete(child);
      for (const request of asked.values()) if (request.child === child) request.answer();
      if (signal !== "SIGKILL") crashes.push(`A worker exited by itself, with ${code ?? signal}.`);
    });
    await Promise.race([once(child, "message"), once(child, "exit")]);
    return child;
  }

  const children = await Promise.all(Array.from({ length: count }, start));

  /** It gives nothing if the worker died or failed, with the errand done or not. */
  function send(at: number, errand: Errand): Promise<string | undefined> {
    const [id, child] = [++lastId, children[at % count]!];
    return new Promise<string | undefined>((answer) => {
      asked.set(id, { child, answer });
      child.send({ id, errand }, (error) => error && answer(undefined));
    }).finally(() => asked.delete(id));
  }

  return {
    count,
    crashes,
    signal: (at: number, signal: NodeJS.Signals) => void children[at]!.kill(signal),
    /** Asks that worker, and then the next, until one has answered or time is up. */
    async insist(first: number, errand: Errand, timeUp: AbortSignal): Promise<string | undefined> {
      for (let at = first; !timeUp.aborted; at++) {
        const result = await send(at, errand);
        if (result) return result;
        await sleep(200);
      }
      return undefined;
    },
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
