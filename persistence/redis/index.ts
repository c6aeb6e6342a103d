import type { Cluster, Redis } from "ioredis";
import { z } from "zod";
import { PawlError } from "../../base/errors.ts";
import { lazy } from "../../base/lazy.ts";
import { flag, optionsOf, validate, wholeNumber } from "../../base/options.ts";
import type { StoreWithLedger } from "../ports/ledger.ts";
import { clientFor } from "./client.ts";
import { Keys } from "./keys.ts";
import { redisLedger } from "./ledger.ts";
import { redisLists } from "./lists.ts";
import { redisRuns } from "./runs.ts";
import { Server } from "./server.ts";
import { redisThreads } from "./threads.ts";

export interface RedisStoreOptions {
  /** Starts every key, so that several stores can share a server. Default "pawl". */
  prefix?: string;
  /**
   * Accepts a server without an AOF, as many managed ones are, and goes on writing while a replica is away. A restart
   * or a failover can then lose runs, and make a write tool run twice.
   */
  allowDataLoss?: boolean;
  /** @deprecated The former name of `allowDataLoss`. */
  allowVolatile?: boolean;
  /** How long to wait for Redis to answer, or to confirm a commit. Default 5,000. */
  timeoutMs?: number;
}

const LONGEST_TIMEOUT_MS = 3_600_000;

const optionsSchema = lazy(() =>
  optionsOf<RedisStoreOptions>({
    prefix: z
      .string("must be text without braces, which Redis Cluster would read as a hash tag.")
      .regex(/^[^{}]+$/)
      .optional(),
    allowDataLoss: flag(),
    allowVolatile: flag(),
    timeoutMs: wholeNumber(1, LONGEST_TIMEOUT_MS),
  }),
);

/**
 * Keeps runs in Redis 7 or later, or Valkey. Given a URL, it connects on first use. Given an ioredis client (plain,
 * Sentinel or Cluster), it leaves that client open when it closes.
 */
export function redisStore(urlOrClient: string | Redis | Cluster, options: RedisStoreOptions = {}): StoreWithLedger {
  checkTarget(urlOrClient);
  validate(optionsSchema(), options, "The call to redisStore is not valid.", { code: "invalid_argument" });
  const { prefix = "pawl", allowVolatile = false, allowDataLoss = allowVolatile, timeoutMs = 5_000 } = options;
  const ownsClient = typeof urlOrClient === "string";
  const client = ownsClient ? clientFor(urlOrClient, timeoutMs) : urlOrClient;
  const keys = new Keys(prefix);
  const server = new Server(client, { ownsClient, allowDataLoss, timeoutMs, countKey: keys.replicas });

  return {
    ...redisRuns(server, keys),
    ...redisLists(server, keys),
    threads: redisThreads(server, keys),
    ledger: redisLedger(server, keys),
    verify: () => server.verify(keys.shards.map((shard) => shard.index)),
    close: () => server.close(),
  };
}

function checkTarget(urlOrClient: string | Redis | Cluster): void {
  if (typeof urlOrClient === "string" || typeof urlOrClient?.defineCommand === "function") return;
  const given = urlOrClient === undefined ? "undefined. Is its environment variable set?" : "something else.";
  throw new PawlError(
    "invalid_argument",
    `redisStore needs a redis:// URL or an ioredis client, but was given ${given}`,
  );
}
