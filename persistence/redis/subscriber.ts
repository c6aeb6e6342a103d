// `watch` for Redis. The scripts that change a run publish an empty message on a channel named after the run's key, and
// so in its slot. A subscription takes a connection of its own, so there is one more for each master, opened on first use.

import type { Redis } from "ioredis";
import { type Client, masterOf, within } from "./client.ts";

type Listener = (isLive: boolean) => void;

const RETRY_MS = 2_000;
/** So that a connection which a firewall has dropped in silence is found out. */
const KEEP_ALIVE_MS = 10_000;

interface Channel {
  key: string;
  listeners: Set<Listener>;
  /** Set from when the subscription is asked for until it is lost. */
  connection?: Redis;
  isLive: boolean;
}

export class Subscriber {
  readonly #client: Client;
  readonly #timeoutMs: number;
  readonly #channels = new Map<string, Channel>();
  /** By master. */
  readonly #connections = new Map<Redis, Redis>();
  /** While it is set, something has failed, and nothing is subscribed to until it fires. */
  #retry: NodeJS.Timeout | undefined;
  #isClosed = false;

  constructor(client: Client, timeoutMs: number) {
    this.#client = client;
    this.#timeoutMs = timeoutMs;
  }

  listen(key: string, topic: string, listener: Listener): () => void {
    const name = `${this.#client.options.keyPrefix ?? ""}${key}:${topic}`;
    const known = this.#channels.get(name);
    const channel = known ?? { key, listeners: new Set<Listener>(), isLive: false };
    this.#channels.set(name, channel);
    channel.listeners.add(listener);
    if (channel.isLive) queueMicrotask(() => channel.listeners.has(listener) && listener(channel.isLive));
    if (!known && !this.#retry) void this.#subscribe(name, channel);
    return () => {
      if (!channel.listeners.delete(listener) || channel.listeners.size > 0) return;
      this.#channels.delete(name);
      channel.connection?.sunsubscribe(name).catch(() => {});
    };
  }

  close(): void {
    this.#isClosed = true;
    clearTimeout(this.#retry);
    for (const connection of this.#connections.values()) this.#drop(connection);
  }

  async #subscribe(name: string, channel: Channel): Promise<void> {
    let connection: Redis | undefined;
    try {
      const master = await masterOf(this.#client, channel.key, this.#timeoutMs);
      if (this.#isClosed || this.#channels.get(name) !== channel || channel.connection) return;
      connection = channel.connection = this.#connections.get(master) ?? this.#connect(master);
      await within(this.#timeoutMs, connection.ssubscribe(name));
      if (channel.connection === connection) tell(channel, true);
    } catch {
      // The server may be away, or this user may be allowed no channels. Meanwhile the listeners look for themselves.
      if (connection) this.#drop(connection);
      this.#retryLater();
    }
  }

  #connect(master: Redis): Redis {
    // It never reconnects by itself, since its listeners have to hear of the gap.
    const connection = master.duplicate({
      retryStrategy: null,
      sentinelRetryStrategy: () => null,
      maintNotifications: "disabled",
      keyPrefix: undefined,
      lazyConnect: true,
      enableOfflineQueue: true,
      enableAutoPipelining: false,
      socketTimeout: undefined,
      keepAlive: KEEP_ALIVE_MS,
      disconnectTimeout: 100,
    });
    this.#connections.set(master, connection);
    return connection
      .on("connect", () => connection.stream.unref())
      .on("smessage", (name: string) => {
        const channel = this.#channels.get(name);
        if (channel?.isLive) tell(channel, true);
      })
      .on("error", () => {})
      .on("moved", () => this.#drop(connection))
      .on("end", () => this.#drop(connection));
  }

  #drop(connection: Redis): void {
    const master = [...this.#connections].find(([, each]) => each === connection)?.[0];
    if (!master) return;
    this.#connections.delete(master);
    connection.disconnect();
    for (const channel of this.#channels.values()) {
      if (channel.connection !== connection) continue;
      channel.connection = undefined;
      if (channel.isLive) tell(channel, false);
    }
    this.#retryLater();
  }

  #retryLater(): void {
    if (this.#isClosed) return;
    this.#retry ??= setTimeout(() => {
      this.#retry = undefined;
      for (const [name, channel] of this.#channels) if (!channel.connection) void this.#subscribe(name, channel);
    }, RETRY_MS).unref();
  }
}

function tell(channel: Channel, isLive: boolean): void {
  channel.isLive = isLive;
  for (const listener of channel.listeners) listener(isLive);
}
