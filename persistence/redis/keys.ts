// A script may touch only keys of one Cluster slot. So runs are spread over a fixed set of shards, and each shard has
// its own index. The tags and the hash below are part of the stored format: changing either loses track of every run.

import { logKeyOf } from "../../run/thread/ids.ts";

/** One tag in each sixteenth of the slots, so that masters with equal shares of slots get equal shares of runs. */
const TAGS = ["18", "3", "1a", "j", "19", "2", "1d", "k", "6n", "1", "1c", "h", "6o", "0", "1b", "i"];

/** The keys of one shard. Redis reads only a key's first braces, and these come before any name. */
export interface Shard {
  index: string;
  requests: string;
  threadHeads: string;
  thread(key: string): string;
  run(runId: string): string;
  text(runId: string): string;
  account(account: string): string;
  holds(account: string): string;
}

/** A key in the same slot as `key`. */
export const besideKey = (key: string, name: string): string => `${key.slice(0, key.indexOf("}") + 1)}:${name}`;

export class Keys {
  readonly shards: Shard[];
  /** Not used on a cluster. */
  readonly replicas: string;

  constructor(prefix: string) {
    this.replicas = `${prefix}:replicas`;
    this.shards = TAGS.map((tag) => {
      const base = `${prefix}:{${tag}}:`;
      return {
        index: `${base}index`,
        requests: `${base}requests`,
        threadHeads: `${base}thread-heads`,
        thread: (key) => `${base}thread:${key}`,
        run: (runId) => `${base}run:${runId}`,
        text: (runId) => `${base}text:${runId}`,
        account: (account) => `${base}account:${JSON.stringify(account)}`,
        holds: (account) => `${base}holds:${JSON.stringify(account)}`,
      };
    });
  }

  /** A thread's runs are where the thread is, and children and forks where their root is, since one script writes run and log. */
  shardOfRun(runId: string): Shard {
    return this.shardOf(logKeyOf(runId));
  }

  /** By FNV-1a of a run's id, a thread's key or an account's name. */
  shardOf(name: string): Shard {
    let hash = 0x811c9dc5;
    for (let at = 0; at < name.length; at++) hash = Math.imul(hash ^ name.charCodeAt(at), 0x01000193);
    return this.shards[((hash >>> 16) ^ (hash & 0xffff)) % TAGS.length]!;
  }
}
