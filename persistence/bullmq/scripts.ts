import { PRIORITY_LIMIT } from "bullmq";
import { script } from "../redis/scripts/script.ts";

/** The count of turns starts again from here on, whenever the queue is empty. That also forgets idle tenants. */
const RESTART_TURN = 100_000;

export const NEXT_TURN = script(
  "write",
  `
-- Fair queuing: a tenant's next job is one round after its last, and never in a round that has passed. Used as the
-- job's priority, that puts a tenant's first job beside the head of the queue, however long the others' backlogs are.
-- KEYS     job, BullMQ's prioritized jobs (scored by priority * 2^32 + a counter), turns (one hash slot)
-- ARGV     the tenant's field
-- Returns  the turn, or 0 if the job is there already
local job, prioritized, turns = KEYS[1], KEYS[2], KEYS[3]
if redis.call("EXISTS", job) == 1 then return 0 end
local head = redis.call("ZRANGE", prioritized, 0, 0, "WITHSCORES")[2]
local stored = redis.call("HMGET", turns, "latest", ARGV[1])
local latest, own = tonumber(stored[1] or 0), tonumber(stored[2] or 0)
if not head and latest >= ${RESTART_TURN} then
  redis.call("DEL", turns)
  latest, own = 0, 0
end
local round = head and math.floor(head / 2 ^ 32) or latest
local turn = math.min(math.max(round, own) + 1, ${PRIORITY_LIMIT})
redis.call("HSET", turns, "latest", math.max(latest, turn), ARGV[1], turn)
return turn`,
);

export const EXISTING = script(
  "read",
  `
-- KEYS     jobs (one hash slot)
-- Returns  1 or 0 for each
local found = {}
for at, job in ipairs(KEYS) do found[at] = redis.call("EXISTS", job) end
return found`,
);
