// The least that a loop can cost if it commits before each model call and each tool call: two version-checked writes a
// turn, through the client that Pawl uses. It checks nothing, keeps no history, and could not be resumed.

import assert from "node:assert/strict";
import { Redis } from "ioredis";
import { type Contestant, lookup, promptFor, readingModel, type StoreSetup } from "../workloads.ts";

const RECORD = "x".repeat(1_000);
const COMMIT = `
  if (redis.call("HGET", KEYS[1], "version") or "0") ~= ARGV[1] then return 0 end
  redis.call("HSET", KEYS[1], "version", ARGV[1] + 1, "record", ARGV[2])
  return 1`;

export async function open({ address }: StoreSetup): Promise<Contestant> {
  const redis = new Redis(address);
  const sha = (await redis.script("LOAD", COMMIT)) as string;

  return {
    async loop(ticket) {
      let version = 0;
      const commit = async () => assert.equal(await redis.evalsha(sha, 1, `run:${ticket.id}`, version++, RECORD), 1);
      for (let pagesRead = 0, page = ""; ; pagesRead++) {
        await commit();
        const reply = await readingModel(promptFor(ticket), pagesRead, page);
        await commit();
        if (typeof reply === "string") return JSON.parse(reply);
        page = lookup(reply);
      }
    },
    close: async () => redis.disconnect(),
  };
}
