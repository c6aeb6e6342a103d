import { Queue as Jobs } from "bullmq";
import type { Cluster, Redis } from "ioredis";
import { z } from "zod";
import { shortHash } from "../../base/digest.ts";
import { PawlError } from "../../base/errors.ts";
import { validate } from "../../base/options.ts";
import type { Queue, WakeUp } from "../ports/queue.ts";
import { type Client, evaluate } from "../redis/client.ts";
import { boundedCall, copyOf, ignore } from "./connection.ts";
import { EXISTING, NEXT_TURN } from "./scripts.ts";
import { type QueueAddress, take } from "./taking.ts";

export type { Queue, TakeOptions, WakeUp } from "../ports/queue.ts";

export interface BullmqQueueOptions {
  /** Starts every key. Each store needs a queue of its own, so give it the store's. Default "pawl". */
  prefix?: string;
  /** How long to wait for Redis to answer. Default 2,000. */
  timeoutMs?: number;
}

const NAME = "wake";

const optionsSchema = z.strictObject({
  prefix: z
    .string()
    .regex(/^[^{}]+$/, "Use text without braces, which Redis Cluster would read as a hash tag")
    .default("pawl"),
  timeoutMs: z.int().min(1).max(3_600_000).default(2_000),
});

// BullMQ refuses an id of digits alone, and keeps jobs beside keys of its own such as "meta".
const jobIdOf = (runId: string): string => `for-${runId}`;

/**
 * Spreads runs over workers through BullMQ. It takes a URL or an ioredis client (plain, Sentinel or Cluster), connects
 * on first use, and opens connections of its own: the client that it is given is left as it is.
 */
export function bullmqQueue(urlOrClient: string | Redis | Cluster, options: BullmqQueueOptions = {}): Queue {
  const { prefix, timeoutMs } = checkArguments(urlOrClient, options);
  let opened: (QueueAddress & { jobs: Jobs<WakeUp> }) | undefined;
  let isClosed = false;

  function open(): NonNullable<typeof opened> {
    if (isClosed) throw new PawlError("store_closed", "This queue is closed. Open a new one.");
    if (opened) return opened;
    const client = copyOf(urlOrClient, timeoutMs);
    const shared = {
      connection: client,
      // One hash tag for all of it, as BullMQ's scripts need on a cluster.
      prefix: `{${keyPrefixOf(urlOrClient)}${prefix}:queue}`,
      // BullMQ never recovers from a check that fails because the server is away.
      skipVersionCheck: true,
      skipWaitingForReady: true,
    };
    const jobs = new Jobs<WakeUp>(NAME, {
      ...shared,
      defaultJobOptions: { removeOnComplete: true, removeOnFail: true },
      // Nothing reads BullMQ's events, and they would keep the ids of runs that have been erased.
      streams: { events: { maxLen: 0 } },
    }).on("error", ignore);
    return (opened = { name: NAME, client, options: shared, timeoutMs, jobs });
  }

  async function call<T>(work: (jobs: Jobs<WakeUp>, client: Client) => Promise<T>): Promise<T> {
    const { jobs, client } = open();
    return boundedCall(client, timeoutMs, () => work(jobs, client));
  }

  return {
    enqueue: ({ runId, tenant }) =>
      call(async (jobs, client) => {
        const jobId = jobIdOf(runId);
        const keys = [jobId, "prioritized", "turns"].map((name) => jobs.toKey(name));
        const priority = Number(await evaluate(client, NEXT_TURN, keys, [shortHash(tenant ?? "")]));
        if (priority > 0) await jobs.add(NAME, { runId, tenant }, { jobId, priority });
      }),
    async missing(runIds) {
      if (runIds.length === 0) return [];
      const found = await call((jobs, client) => {
        const keys = runIds.map((runId) => jobs.toKey(jobIdOf(runId)));
        return evaluate(client, EXISTING, keys, []) as Promise<number[]>;
      });
      return runIds.filter((_, at) => !found[at]);
    },
    async withdraw(runId) {
      await call((jobs) => jobs.remove(jobIdOf(runId)));
    },
    take: (given) => take(open(), given),
    async close() {
      isClosed = true;
      await opened?.jobs.close();
      opened?.client.disconnect();
    },
  };
}

function keyPrefixOf(urlOrClient: string | Client): string {
  return typeof urlOrClient === "string" ? "" : (urlOrClient.options.keyPrefix ?? "");
}

function checkArguments(urlOrClient: unknown, options: unknown): z.infer<typeof optionsSchema> {
  const isUrl = typeof urlOrClient === "string" && /^rediss?:\/\//.test(urlOrClient) && URL.canParse(urlOrClient);
  if (!isUrl && typeof (urlOrClient as Partial<Redis> | null)?.defineCommand !== "function") {
    // Text is left out because it may hold a password.
    const given = urlOrClient === undefined ? "undefined. Is its environment variable set?" : "something else.";
    throw new PawlError(
      "invalid_argument",
      `bullmqQueue needs a redis:// URL or an ioredis client, but was given ${given}`,
    );
  }
  return validate(optionsSchema, options, "The options of bullmqQueue are not valid.", { code: "invalid_argument" });
}
