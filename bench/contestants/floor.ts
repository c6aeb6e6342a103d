// The least that W can cost on Redis: three version-checked writes, through the client that Pawl uses.

import assert from "node:assert/strict";
import { Redis } from "ioredis";
import { answeringModel, type Contestant, FEEDBACK, promptFor, type StoreSetup } from "../workloads.ts";

const RECORD = "x".repeat(4_000);
const COMMIT = `
  if (redis.call("HGET", KEYS[1], "version") or "0") ~= ARGV[1] then return 0 end
  redis.call("HSET", KEYS[1], "version", ARGV[1] + 1, "record", ARGV[2])
  return 1`;

export async function open({ address }: StoreSetup): Promise<Contestant> {
  const redis = new Redis(address);
  const sha = (await redis.script("LOAD", COMMIT)) as string;
  const commit = async (id: number, version: number) =>
    assert.equal(await redis.evalsha(sha, 1, `floor:${id}`, version, RECORD), 1);

  return {
    async w(ticket) {
      const prompt = promptFor(ticket);
      await commit(ticket.id, 0);
      await answeringModel(prompt, prompt);
      await commit(ticket.id, 1);
      const reply = await answeringModel(prompt, FEEDBACK);
      await commit(ticket.id, 2);
      return JSON.parse(reply);
    },
    close: async () => redis.disconnect(),
  };
}
