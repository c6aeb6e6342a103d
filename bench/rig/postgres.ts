import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chownSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { freePort, until } from "../../test/support/redis.ts";
import { findPostgres } from "./programs.ts";

const NOBODY = 65_534;

export async function startPostgres() {
  const { default: pg } = await import("pg");
  const programs = findPostgres();
  const dir = mkdtempSync(join(tmpdir(), "pawl-postgres-"));
  // Postgres refuses to run as root.
  const user = process.getuid?.() === 0 ? { uid: NOBODY, gid: NOBODY } : undefined;
  if (user) chownSync(dir, user.uid, user.gid);
  const options = { ...user, cwd: dir };
  const setup = ["-D", dir, "-U", "bench", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"];
  execFileSync(join(programs, "initdb"), setup, options);

  const port = await freePort();
  const settings = ["-D", dir, "-h", "127.0.0.1", "-p", String(port), "-k", "", "-c", "log_min_messages=fatal"];
  const server = spawn(join(programs, "postgres"), settings, { ...options, stdio: "ignore" });
  const exited = once(server, "exit");
  process.on("exit", () => server.kill("SIGQUIT"));

  const urlOf = (database: string) => `postgres://bench@127.0.0.1:${port}/${database}`;
  async function query(sql: string, database = "postgres"): Promise<Record<string, string>[]> {
    const client = new pg.Client(urlOf(database));
    await client.connect();
    return (await client.query(sql).finally(() => client.end())).rows;
  }
  await until("Postgres answers", () => query("SELECT 1"));

  return {
    urlOf,
    query,
    async stop() {
      server.kill("SIGQUIT");
      await exited;
      rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
    },
  };
}

export type Postgres = Awaited<ReturnType<typeof startPostgres>>;
