import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Redis } from "ioredis";
import { findProgram } from "./programs.ts";

const HOST = "127.0.0.1";
const DURABLE = ["--appendonly", "yes", "--appendfsync", "always", "--save", "", "--repl-diskless-sync-delay", "0"];

export interface RedisOptions {
  /** Command-line settings. They come after the durable defaults, and so override them. */
  args?: string[];
  /** A name on PATH or in ./.tools/. Default "redis-server". */
  program?: string;
}

export interface RedisServer {
  url: string;
  port: number;
  /** Sends one command on a connection of its own. */
  call(command: string, ...args: (string | number)[]): Promise<any>;
  signal(signal: NodeJS.Signals): void;
  /** SIGKILL. The data stays for `restart`. */
  kill(): Promise<void>;
  /** Kills the server if it runs, and starts it on the same port and data, with any further settings. */
  restart(args?: string[]): Promise<void>;
  /** Ends the server and removes its data. */
  stop(): Promise<void>;
}

const children = new Set<ChildProcess>();
process.on("exit", () => children.forEach((child) => child.kill("SIGKILL")));

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, HOST);
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

/** Polls for something that only a real server's own time brings about. */
export async function until(what: string, isDone: () => Promise<unknown>, timeoutMs = 60_000): Promise<void> {
  const deadlineAtMs = performance.now() + timeoutMs;
  while (!(await isDone().catch(() => false))) {
    if (performance.now() > deadlineAtMs) throw new Error(`Gave up waiting until ${what}.`);
    await sleep(25);
  }
}

export function startRedis({ args = [], program }: RedisOptions = {}): Promise<RedisServer> {
  return startServer(program, async () => [...DURABLE, ...args]);
}

async function startServer(
  program = "redis-server",
  argsFor: (dir: string) => Promise<string[]>,
): Promise<RedisServer> {
  const path = findProgram(program);
  // Another process can take a free port before the server binds it.
  for (let attempt = 1; ; attempt++) {
    const dir = mkdtempSync(join(tmpdir(), "pawl-redis-"));
    const server = serverAt(path, await freePort(), dir, await argsFor(dir));
    try {
      await server.restart();
      return server;
    } catch (error) {
      await server.stop();
      if (attempt === 3) throw error;
    }
  }
}

function serverAt(path: string, port: number, dir: string, args: string[]): RedisServer {
  let child: ChildProcess | undefined;
  const kill = async () => {
    if (!child || !children.has(child)) return;
    child.kill("SIGKILL");
    await once(child, "exit");
  };
  return {
    url: `redis://${HOST}:${port}`,
    port,
    async call(command, ...rest) {
      const client = new Redis(port, HOST, { retryStrategy: null, protocol: 2 }).on("error", () => {});
      return client.call(command, ...rest).finally(() => client.disconnect());
    },
    signal: (signal) => void child?.kill(signal),
    kill,
    async restart(more = []) {
      await kill();
      const place = ["--port", String(port), "--bind", HOST, "--dir", dir];
      const started = (child = spawn(path, [...args, ...more, ...place], { stdio: ["ignore", "pipe", "pipe"] }));
      children.add(started.once("exit", () => children.delete(started)));
      await isReady(started);
    },
    async stop() {
      await kill();
      // A child that is rewriting the AOF outlives its server for a moment, and only this `rm` looks again for its files.
      await rm(dir, { recursive: true, force: true, maxRetries: 10 });
    },
  };
}

function isReady(child: ChildProcess): Promise<void> {
  return new Promise((resolve, reject) => {
    let log = "";
    const read = (data: Buffer) => {
      log = (log + data.toString()).slice(-8_000);
      if (/Ready to accept connections|\+monitor master/i.test(log)) resolve();
    };
    child.stdout?.on("data", read);
    child.stderr?.on("data", read);
    child.once("error", reject).once("close", () => reject(new Error(`The server didn't start:\n${log}`)));
  });
}

async function stopAll(servers: RedisServer[]): Promise<void> {
  await Promise.all(servers.map((server) => server.stop()));
}

/** Starts a replica of `master`, and waits until it confirms writes. */
export async function startReplica(master: RedisServer, { args = [], program }: RedisOptions = {}) {
  const replica = await startRedis({ program, args: [...args, "--replicaof", HOST, String(master.port)] });
  await untilInStep(master, replica);
  // After its first copy it writes its AOF anew. Killed before that is done, it would come back with nothing.
  await until(
    "the replica has its AOF",
    async () => !/aof_rewrite_(in_progress|scheduled):1/.test(await replica.call("INFO")),
  );
  return replica;
}

export function untilInStep(master: RedisServer, replica: RedisServer): Promise<void> {
  return until("the replica is in step", async () => {
    // A master streams to a new replica only after its first acknowledgement, so wait for something to get through.
    await master.call("EVAL", "redis.call('SET', KEYS[1], '') redis.call('DEL', KEYS[1])", 1, await keyOn(master));
    return new RegExp(`port=${replica.port},state=online,offset=[1-9]`).test(await master.call("INFO", "replication"));
  });
}

/** A key that this master may write, whether it is alone or in a cluster. */
async function keyOn(master: RedisServer): Promise<string> {
  for (let number = 0; ; number++) {
    const refusal = await master.call("EXISTS", `ping${number}`).then(() => "", String);
    if (!refusal.includes("MOVED")) return `ping${number}`;
  }
}

/** Keeps a replica running but away from its master, by giving it a password that the master doesn't have. */
export async function cutLink(replica: RedisServer): Promise<{ mend(): Promise<void> }> {
  await replica.call("CONFIG", "SET", "masterauth", "cut");
  await replica.call("CLIENT", "KILL", "TYPE", "master");
  return { mend: () => replica.call("CONFIG", "SET", "masterauth", "") };
}

/** Three masters, which are the `servers`, and if asked a replica of each. Connect with `new Cluster(nodes)`. */
export async function startCluster({ args = [], program, replicated }: RedisOptions & { replicated?: boolean } = {}) {
  const start = () =>
    startServer(program, async () => [
      ...DURABLE,
      "--cluster-enabled",
      "yes",
      "--cluster-port",
      `${await freePort()}`,
      ...args,
    ]);
  const all = await Promise.all(Array.from({ length: replicated ? 6 : 3 }, start));
  const [servers, replicas] = [all.slice(0, 3), all.slice(3)];
  for (const [at, server] of servers.entries()) {
    const [first, next] = [at, at + 1].map((share) => Math.round((16_384 * share) / servers.length));
    await server.call("CLUSTER", "ADDSLOTSRANGE", first!, next! - 1);
  }
  for (const [at, server] of all.entries()) await server.call("CLUSTER", "SET-CONFIG-EPOCH", at + 1);
  for (const [at, server] of all.entries()) {
    const [, busPort] = await server.call("CONFIG", "GET", "cluster-port");
    for (const other of all.slice(0, at)) await other.call("CLUSTER", "MEET", HOST, server.port, busPort);
  }
  for (const server of all) {
    await until("the cluster is up", async () => (await server.call("CLUSTER", "INFO")).includes("cluster_state:ok"));
  }
  for (const [at, replica] of replicas.entries()) {
    await replica.call("CLUSTER", "REPLICATE", await servers[at]!.call("CLUSTER", "MYID"));
    await untilInStep(servers[at]!, replica);
  }
  for (const server of all) {
    const known = async () => (await server.call("CLUSTER", "NODES")).match(/slave/g)?.length ?? 0;
    await until("each node knows the replicas", async () => (await known()) === replicas.length);
  }
  return {
    servers,
    replicas,
    nodes: servers.map(({ port }) => ({ host: HOST, port })),
    stop: () => stopAll(all),
  };
}

/** Starts a master that has been replaced as a replica of its successor, as Sentinel would in its own time. */
export async function rejoin(former: RedisServer, master: RedisServer): Promise<void> {
  await former.restart(["--replicaof", HOST, String(master.port)]);
  await untilInStep(master, former);
}

/** A master, its replica and one Sentinel. Connect with `new Redis({ sentinels, name })`. */
export async function startSentinel(options: RedisOptions = {}) {
  const name = "pawl";
  const master = await startRedis(options);
  const replica = await startReplica(master, options);
  const sentinel = await startServer(options.program, async (dir) => {
    const settings = [
      `monitor ${name} ${HOST} ${master.port} 1`,
      `down-after-milliseconds ${name} 2000`,
      `failover-timeout ${name} 5000`,
    ];
    writeFileSync(join(dir, "sentinel.conf"), settings.map((line) => `sentinel ${line}\n`).join(""));
    return [join(dir, "sentinel.conf"), "--sentinel"];
  });
  await until("Sentinel knows the replica", async () => {
    const [fields] = await sentinel.call("SENTINEL", "REPLICAS", name);
    return fields[fields.indexOf("master-link-status") + 1] === "ok";
  });
  return {
    master,
    replica,
    sentinel,
    name,
    sentinels: [{ host: HOST, port: sentinel.port }],
    stop: () => stopAll([sentinel, replica, master]),
  };
}
