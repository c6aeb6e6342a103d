import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import type { ChatTurn } from "./chat-shop.ts";
import type { ShopSettings } from "./shop.ts";

const SCRIPT = new URL("worker.ts", import.meta.url);

/** Worker processes. Each is ended by its own id, at the latest when this process exits. */
export async function startWorkers(count: number, settings: ShopSettings, onError: (message: string) => void) {
  const alive = new Set<ChildProcess>();
  const crashes: string[] = [];
  /** By a request's id: who is to answer it, and who waits for that. */
  const asked = new Map<number, { child: ChildProcess; answer(runId?: string): void }>();
  let lastId = 0;
  const killAll = () => alive.forEach((child) => child.kill("SIGKILL"));
  process.on("exit", killAll);

  async function start(): Promise<ChildProcess> {
    const child = fork(SCRIPT, [JSON.stringify(settings)], { execArgv: ["--import", "tsx"] });
    alive.add(child);
    child.on("message", ({ error, id = 0, runId }: { error?: string; id?: number; runId?: string }) => {
      if (error) onError(error);
      asked.get(id)?.answer(runId);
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
  return {
    count,
    crashes,
    signal: (at: number, signal: NodeJS.Signals) => void children[at]!.kill(signal),
    /** Has that worker start a turn. It gives no id if the worker died or failed, with the turn stored or not. */
    send(at: number, turn: ChatTurn): Promise<string | undefined> {
      const [id, child] = [++lastId, children[at % count]!];
      return new Promise<string | undefined>((answer) => {
        asked.set(id, { child, answer });
        child.send({ id, turn }, (error) => error && answer(undefined));
      }).finally(() => asked.delete(id));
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
