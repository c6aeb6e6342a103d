import { type Cluster, Command, Redis } from "ioredis";
import { messageOf, PawlError } from "../../base/errors.ts";
import type { Script } from "./scripts/script.ts";
import { lengthOf } from "./sizes.ts";

const MOST_JOINED = 64 * 1024 * 1024;

export type Client = Redis | Cluster;

// Not `instanceof`: the user's client may come from another copy of ioredis.
export const isCluster = (client: Client): client is Cluster => client.isCluster;

export function clientFor(url: string, timeoutMs: number): Redis {
  if (!isRedisUrl(url)) {
    // The text is left out because it may hold a password.
    throw new PawlError(
      "invalid_argument",
      "redisStore was given text that is not a Redis URL. Write redis://[user:password@]host:port, or rediss:// for TLS, and percent-encode the password.",
    );
  }
  return new Redis(url, {
    lazyConnect: true,
    connectTimeout: timeoutMs,
    // Replaces a connection whose other end has vanished without a word.
    socketTimeout: 6 * timeoutMs,
    retryStrategy: (attempt) => Math.min(50 * attempt, 500),
    // After a failover behind one address, the old master stays connected as a replica.
    reconnectOnError: (error) => /READONLY|readonly replica/.test(error.message),
    // Else `close` keeps the process alive for two seconds when the server is down.
    disconnectTimeout: 100,
  });
}

function isRedisUrl(text: string): boolean {
  try {
    const { username, password } = new URL(text);
    // Throws on a "%" that starts no escape, as the driver would.
    decodeURIComponent(`${username}:${password}`);
    return /^rediss?:\/\//.test(text);
  } catch {
    return false;
  }
}

export function evaluate(client: Client, script: Script, keys: string[], args: string[]): Promise<unknown> {
  const commands = client as unknown as Record<string, ((args: unknown[]) => Promise<unknown>) | undefined>;
  if (!commands[script.name]) client.defineCommand(script.name, { lua: script.lua });
  // The driver joins text arguments into one string, and a string can't be longer than 512 MB.
  const values = lengthOf(args) > MOST_JOINED ? args.map((arg) => Buffer.from(arg)) : args;
  return commands[script.name]!([keys.length, ...keys, ...values]);
}

export async function mastersOf(client: Client): Promise<Redis[]> {
  if (!isCluster(client)) return [client];
  // Until it has answered something, a cluster client knows only the nodes that it was given.
  await client.ping();
  return client.nodes("master");
}

export async function masterOf(client: Client, key: string, timeoutMs: number): Promise<Redis> {
  if (!isCluster(client)) return client;
  const slot = new Command("get", [(client.options.keyPrefix ?? "") + key]).getSlot()!;
  const find = () => client.nodes("master").find((node) => addressOf(node) === client.slots[slot]?.[0]);
  // The client drops a node whose connection has ended, until it next asks the cluster for its layout.
  if (!find()) await within(timeoutMs, new Promise((resolve) => client.refreshSlotsCache(resolve)));
  const master = find();
  if (!master) throw new Error(`no master is known for slot ${slot}`);
  return master;
}

export function addressOf(client: Client): string {
  if (isCluster(client)) return "the cluster";
  const { sentinels, name, path, host, port } = client.options;
  return sentinels ? `Sentinel's master "${name}"` : (path ?? `${host}:${port}`);
}

/** A driver's error in words that are safe to show. The error itself carries the command: prompts, or a password. */
export function describeFailure(client: Client, error: unknown): string {
  const { password } = (isCluster(client) ? client.options.redisOptions : client.options) ?? {};
  const code = error instanceof Error && "code" in error ? String(error.code) : "unknown error";
  const words = (messageOf(error) || code).replace(/, with args beginning with.*/s, "").replace(/\.$/, "");
  return typeof password === "string" && password !== "" ? words.replaceAll(password, "***") : words;
}

/** Rejects if `work` takes too long. It can't be called off, so it may still happen. */
export function within<T>(timeoutMs: number, work: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    // If it was this process that stalled, the reply is waiting to be read, and that comes before an immediate.
    const expire = (): void => void setImmediate(() => reject(new Error(`no answer in ${Math.round(timeoutMs)} ms`)));
    const timer = setTimeout(expire, timeoutMs);
    work.then(
      (result) => {
        clearTimeout(timer);
        resolve(result);
      },
      (error: unknown) => {
        clearTimeout(timer);
        reject(error);
      },
    );
  });
}
