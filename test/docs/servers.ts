import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { startProviderServer } from "../support/provider-server.ts";
import { startCluster, startRedis, startSentinel } from "../support/redis.ts";
import { mentions, type Page } from "./pages.ts";
import { answer } from "./provider.ts";
import { write } from "./scratch.ts";

/** Starts the servers that a page names, for the length of the test, and gives the variables that lead to them. */
export async function serversFor(page: Page, home: string, databaseUrl: string): Promise<Record<string, string>> {
  const env: Record<string, string> = { OPEN_PORTS: join(home, "ports") };
  mkdirSync(env.OPEN_PORTS!);
  const open = (...servers: { port: number | string }[]) =>
    servers.forEach(({ port }) => write(join(env.OPEN_PORTS!, String(port)), ""));
  const kept = <Server extends { stop(): Promise<void> }>(server: Server) => {
    onTestFinished(() => server.stop());
    return server;
  };

  const { baseURL } = kept(await startProviderServer(answer));
  open(new URL(baseURL));
  for (const provider of ["OPENAI", "ANTHROPIC"]) {
    env[`${provider}_BASE_URL`] = baseURL;
    env[`${provider}_API_KEY`] = "test";
  }
  if (databaseUrl) {
    open(new URL(databaseUrl));
    env.DATABASE_URL = databaseUrl;
  }
  if (mentions(page, "REDIS_URL")) {
    const redis = kept(await startRedis());
    open(redis);
    env.REDIS_URL = redis.url;
  }
  if (mentions(page, "REDIS_CLUSTER_URL")) {
    const { servers } = kept(await startCluster());
    open(...servers);
    env.REDIS_CLUSTER_URL = servers[0]!.url;
  }
  if (mentions(page, "SENTINEL_PORT")) {
    const { sentinel, master, replica } = kept(await startSentinel());
    open(sentinel, master, replica);
    Object.assign(env, { SENTINEL_HOST: "127.0.0.1", SENTINEL_PORT: String(sentinel.port) });
  }
  return env;
}
