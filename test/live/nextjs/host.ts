// Plays the harshest serverless host: each request gets a new process, which is killed once it has answered and the
// promises that it gave to `waitUntil` have settled.

import { type ChildProcess, spawn } from "node:child_process";
import { on, once } from "node:events";
import { createReadStream, readFileSync, writeFileSync } from "node:fs";
import { createServer, type IncomingMessage, request, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { extname, join } from "node:path";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { transformSync } from "esbuild";

const HOST = "127.0.0.1";
const TYPES: Record<string, string> = { ".js": "text/javascript", ".css": "text/css" };
const PRELOAD = transformSync(readFileSync(new URL("preload.ts", import.meta.url), "utf8"), { loader: "ts" }).code;

/** Resolves on the process's reply, or when it has gone. */
async function tell(child: ChildProcess, order: object | string, reply: string): Promise<void> {
  if (!child.connected) return;
  const gone = new AbortController();
  child.once("exit", () => gone.abort());
  child.send(order, () => {});
  try {
    for await (const [message] of on(child, "message", { signal: gone.signal })) if (message === reply) return;
  } catch (error) {
    if (!gone.signal.aborted) throw error;
  }
}

function portOf(child: ChildProcess): Promise<number> {
  return new Promise((resolve, reject) => {
    let printed = "";
    child.stdout!.on("data", (chunk) => {
      const port = /127\.0\.0\.1:(\d+)[^]*Ready/.exec((printed += chunk))?.[1];
      if (port) resolve(Number(port));
    });
    child.once("exit", () => reject(new Error(`The app did not start:\n${printed}`)));
  });
}

/** Serves the built app in `folder`. Its processes get `env`, and none of this one's variables. */
export async function startHost(folder: string, env: Record<string, string | undefined>) {
  writeFileSync(join(folder, "preload.mjs"), PRELOAD);
  const running = new Map<ChildProcess, Promise<unknown>>();
  const endings: (string | null)[] = [];
  let aheadMs = 0;
  let errors = "";

  async function invoke(incoming: IncomingMessage, outgoing: ServerResponse): Promise<void> {
    // Read first, since a request whose caller hangs up while the process starts can't be read any more.
    const body = await buffer(incoming);
    const args = ["--import", "./preload.mjs", "node_modules/next/dist/bin/next", "start", "-H", HOST, "-p", "0"];
    const child = spawn(process.execPath, args, {
      cwd: folder,
      env: { ...env, NEXT_TELEMETRY_DISABLED: "1", CLOCK_AHEAD_MS: String(aheadMs) },
      stdio: ["ignore", "pipe", "pipe", "ipc"],
    });
    child.stderr!.on("data", (chunk) => (errors += chunk));
    const exit = once(child, "exit").then(([, signal]) => {
      endings.push(signal);
      running.delete(child);
    });
    running.set(child, exit);
    try {
      const { method, url: path, headers } = incoming;
      const forwarded = request({ host: HOST, port: await portOf(child), method, path, headers, agent: false });
      const [answer] = await once(forwarded.end(body), "response");
      await pipeline(answer, outgoing.writeHead(answer.statusCode, answer.headers));
    } finally {
      await tell(child, "settle", "settled");
      child.kill("SIGKILL");
    }
  }

  /** A host serves these from its CDN. */
  async function sendAsset(path: string, outgoing: ServerResponse): Promise<void> {
    outgoing.setHeader("content-type", TYPES[extname(path)] ?? "application/octet-stream");
    await pipeline(createReadStream(join(folder, path.replace("_next", ".next"))), outgoing);
  }

  const server = createServer((incoming, outgoing) => {
    const { pathname } = new URL(incoming.url!, `http://${HOST}`);
    const served = pathname.startsWith("/_next/static/") ? sendAsset(pathname, outgoing) : invoke(incoming, outgoing);
    served.catch(() => outgoing.destroy());
  });
  await once(server.listen(0, HOST), "listening");

  const idle = () => Promise.all(running.values());
  async function killAll(): Promise<void> {
    for (const child of running.keys()) child.kill("SIGKILL");
    await idle();
  }

  return {
    url: `http://${HOST}:${(server.address() as AddressInfo).port}`,
    /** The signal that ended each process so far. */
    endings,
    /** What the processes wrote to standard error. */
    errors: () => errors,
    /** Resolves when the processes that are running now have been ended. */
    idle,
    killAll,
    /** Moves `Date.now()` on, in the running processes and in all later ones. */
    async advance(ms: number): Promise<void> {
      aheadMs += ms;
      await Promise.all([...running.keys()].map((child) => tell(child, { aheadMs }, "moved")));
    },
    async stop(): Promise<void> {
      server.close();
      server.closeAllConnections();
      await killAll();
    },
  };
}
