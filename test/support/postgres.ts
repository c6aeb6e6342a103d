import { type ChildProcess, execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { chownSync, mkdtempSync, realpathSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import pg from "pg";
import { findProgram } from "./programs.ts";
import { freePort, until } from "./redis.ts";

const HOST = "127.0.0.1";
const NOBODY = 65_534;

/** Neither program runs as root. */
const AS_USER = process.getuid?.() === 0 ? { uid: NOBODY, gid: NOBODY } : {};

export interface PostgresServer {
  url: string;
  port: number;
  /** Sends SQL on a connection of its own, and gives the rows. */
  query(sql: string, values?: unknown[]): Promise<any[]>;
  /** SIGKILL, to the server and all its processes. The data stays for `restart`. */
  kill(): Promise<void>;
  /** Kills the server if it runs, and starts it on the same port and data. */
  restart(): Promise<void>;
  /** Ends the server and removes its data. */
  stop(): Promise<void>;
}

const children = new Set<ChildProcess>();
// On SIGQUIT, Postgres ends its other processes too.
process.on("exit", () => children.forEach((child) => child.kill("SIGQUIT")));

function scratch(): string {
  const dir = mkdtempSync(join(tmpdir(), "pawl-postgres-"));
  if (AS_USER.uid) chownSync(dir, NOBODY, NOBODY);
  return dir;
}

async function queryAt(url: string, sql: string, values?: unknown[]): Promise<any[]> {
  const client = new pg.Client(url).on("error", () => {});
  await client.connect();
  return (await client.query(sql, values).finally(() => client.end())).rows;
}

function serverOf(
  port: number,
  dir: string,
  program: string,
  args: string[],
  killAll: (child: ChildProcess) => Promise<void>,
): PostgresServer {
  const url = `postgres://pawl@${HOST}:${port}/postgres`;
  let child: ChildProcess | undefined;
  const kill = async () => {
    if (child && children.has(child)) await Promise.all([once(child, "exit"), killAll(child)]);
  };
  return {
    url,
    port,
    query: (sql, values) => queryAt(url, sql, values),
    kill,
    async restart() {
      await kill();
      let log = "";
      const started = (child = spawn(program, args, { ...AS_USER, cwd: dir, stdio: ["ignore", "ignore", "pipe"] }));
      started.stderr!.on("data", (chunk) => (log = (log + chunk).slice(-2_000)));
      children.add(started.once("exit", () => children.delete(started)));
      await until(`${program} answers`, async () => !children.has(started) || queryAt(url, "SELECT 1"));
      if (!children.has(started)) throw new Error(`${program} did not start:\n${log}`);
    },
    async stop() {
      await kill();
      await rm(dir, { recursive: true, force: true, maxRetries: 10 });
    },
  };
}

/** Each of the server's processes has a session of its own, so they are found by their parent and killed one by one. */
async function killFamily(server: ChildProcess): Promise<void> {
  server.kill("SIGSTOP");
  const { stdout } = await promisify(execFile)("ps", ["-A", "-o", "pid=,ppid="]);
  const pairs = stdout.split("\n").map((line) => line.trim().split(/\s+/).map(Number));
  for (const [pid, parent] of pairs) if (parent === server.pid) process.kill(pid!, "SIGKILL");
  server.kill("SIGKILL");
}

/** A real server on loopback, with Postgres's own defaults unless `settings` say otherwise. */
export async function startPostgres(settings: Record<string, string> = {}): Promise<PostgresServer> {
  const program = realpathSync(findProgram("postgres"));
  const [dir, port] = [scratch(), await freePort()];
  const init = ["-D", dir, "-U", "pawl", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"];
  await promisify(execFile)(join(dirname(program), "initdb"), init, { ...AS_USER, cwd: dir });
  const all = { port, listen_addresses: HOST, unix_socket_directories: "", max_connections: 300, ...settings };
  const args = ["-D", dir, ...Object.entries(all).map(([name, value]) => `--${name}=${value}`)];
  const server = serverOf(port, dir, program, args, killFamily);
  await server.restart();
  return server;
}

/** pgbouncer in transaction mode. It takes its few connections in turn, so that state left in a session would show. */
export async function startPgbouncer(behind: PostgresServer): Promise<PostgresServer> {
  const [dir, port] = [scratch(), await freePort()];
  const lines = [
    "[databases]",
    `postgres = host=${HOST} port=${behind.port} user=pawl`,
    "[pgbouncer]",
    `listen_addr = ${HOST}`,
    `listen_port = ${port}`,
    "unix_socket_dir =",
    "auth_type = any",
    "pool_mode = transaction",
    "default_pool_size = 5",
    "max_client_conn = 500",
    "server_round_robin = 1",
    "server_login_retry = 1",
  ];
  writeFileSync(join(dir, "pgbouncer.ini"), lines.join("\n"));
  const server = serverOf(
    port,
    dir,
    findProgram("pgbouncer"),
    ["pgbouncer.ini"],
    async (child) => void child.kill("SIGKILL"),
  );
  await server.restart();
  return server;
}
