import type { Cluster, Redis } from "ioredis";
import { PawlError } from "../../contract/errors.ts";
import type { StoreWithLedger } from "../../contract/ledger.ts";
import { unknownKey } from "../../contract/options.ts";
import { clientFor } from "./client.ts";
import { Keys } from "./keys.ts";
import { redisLedger } from "./ledger.ts";
import { redisLists } from "./lists.ts";
import { redisRuns } from "./runs.ts";
import { Server } from "./server.ts";

export interface RedisStoreOptions {
  /** Starts every key, so that several stores can share a server. Default "pawl". */
  prefix?: string;
  /** Accepts a server that can't confirm a durable commit. A crash there can lose runs and repeat tool calls. */
  allowVolatile?: boolean;
  /** How long to wait for Redis to answer, or to confirm a commit. Default 5,000. */
  timeoutMs?: number;
}

const LONGEST_TIMEOUT_MS = 3_600_000;

/**
 * Keeps runs in Redis 7 or later, or Valkey. Given a URL, it connects on first use. Given an ioredis client (plain,
 * Sentinel or Cluster), it leaves that client open when it closes.
 */
export function redisStore(urlOrClient: string | Redis | Cluster, options: RedisStoreOptions = {}): StoreWithLedger {
  const { prefix = "pawl", allowVolatile = false, timeoutMs = 5_000 } = options;
  checkArguments(urlOrClient, { prefix, allowVolatile, timeoutMs });
  const stray = unknownKey("redisStore", options, ["prefix", "allowVolatile", "timeoutMs"]);
  if (stray) throw new PawlError("invalid_argument", stray);
  const ownsClient = typeof urlOrClient === "string";
  const client = ownsClient ? clientFor(urlOrClient, timeoutMs) : urlOrClient;
  const server = new Server(client, { ownsClient, allowVolatile, timeoutMs });
  const keys = new Keys(prefix);

  return {
    ...redisRuns(server, keys),
    ...redisLists(server, keys),
    ledger: redisLedger(server, keys),
    verify: () => server.verify(),
    close: () => server.close(),
  };
}

function checkArguments(urlOrClient: unknown, { prefix, allowVolatile, timeoutMs }: Required<RedisStoreOptions>): void {
  const refuse = (message: string): never => {
    throw new PawlError("invalid_argument", message);
  };
  if (typeof urlOrClient !== "string" && typeof (urlOrClient as Partial<Redis> | null)?.defineCommand !== "function") {
    const given = urlOrClient === undefined ? "undefined. Is its environment variable set?" : "something else.";
    refuse(`redisStore needs a redis:// URL or an ioredis client, but was given ${given}`);
  }
  if (typeof prefix !== "string" || !/^[^{}]+$/.test(prefix)) {
    refuse("The prefix option must be text without braces, which Redis Cluster would read as a hash tag.");
  }
  if (typeof allowVolatile !== "boolean") refuse("The allowVolatile option must be true or false.");
  if (!Number.isInteger(timeoutMs) || timeoutMs < 1 || timeoutMs > LONGEST_TIMEOUT_MS) {
    refuse(`The timeoutMs option must be a whole number from 1 to ${LONGEST_TIMEOUT_MS}.`);
  }
}
