import { MAX_IGNORED_EVENTS } from "../../../contract/limits.ts";
import { DUE, HEAD, LISTED, REQUESTS, SET_ARGUMENTS } from "./fragments.ts";
import { script } from "./script.ts";

const REMEMBERED_NOTES = 32;

export const NOTE = script(
  "write",
  `
-- Counts an ignored event, and logs it if there is room or it must be kept. A resent note is counted once.
-- KEYS     run
-- ARGV     nonce (fixed length, starting with a space), keep (1 or 0), events, then field and text of each payload
local run, nonce = KEYS[1], ARGV[1]
${HEAD}
local notes = redis.call("HGET", run, "notes") or ""
if not head or string.find(notes, nonce, 1, true) then return end
${SET_ARGUMENTS}
redis.call("HSET", run, "notes", string.sub(notes .. nonce, -${REMEMBERED_NOTES} * #nonce))
if redis.call("HINCRBY", run, "ignored", 1) > ${MAX_IGNORED_EVENTS} and ARGV[2] == "0" then return end
logged = logged + 1
redis.call("HSET", run, "head", head_text(), "e:" .. logged, ARGV[3])
if not erased then set_arguments(run, 4, #ARGV) end`,
);

export const SWAP_LEASE = script(
  "write",
  `
-- Replaces a run's lease if the given or the next holder has it, and moves the run in the due lane.
-- KEYS     run, index
-- ARGV     run id, holder, next holder, next until (the last two "" to release)
-- Returns  swapped | refused
local run, index = KEYS[1], KEYS[2]
local id, claimed_holder, next_holder, next_until = unpack(ARGV)
${HEAD}
if not head or holder == "" or (holder ~= claimed_holder and holder ~= next_holder) then return "refused" end
${DUE}
redis.call("ZREM", index, due_member(id, lease_until, deadline))
holder, lease_until = next_holder, next_until
redis.call("HSET", run, "head", head_text())
local due = due_member(id, lease_until, deadline)
if due then redis.call("ZADD", index, "0", due) end
return "swapped"`,
);

export const APPEND_TEXT = script(
  "write",
  `
-- Appends a chunk of provisional text. A writer numbers its chunks in rising order, so a resent one is dropped.
-- KEYS     run, text
-- ARGV     writer, number, chunk
local head, erased, writer, number = unpack(redis.call("HMGET", KEYS[1], "head", "erased", "writer", "chunk"))
if not head or erased or (writer == ARGV[1] and tonumber(number) >= tonumber(ARGV[2])) then return end
redis.call("HSET", KEYS[1], "writer", ARGV[1], "chunk", ARGV[2])
redis.call("RPUSH", KEYS[2], ARGV[3])`,
);

export const ERASE = script(
  "erase",
  `
-- Removes a finished run's payloads and text, or every trace of it.
-- KEYS     run, index, requests, text
-- ARGV     run id, part (payloads | run)
-- Returns  erased | live | missing
local run, index, requests, text = unpack(KEYS)
local id, part = unpack(ARGV)
${HEAD}
if not head then return "missing" end
if ended == "" then return "live" end
${DUE}${LISTED}${REQUESTS}
local function remove(member) redis.call("ZREM", index, member) end

redis.call("UNLINK", text)
if part == "payloads" then
  for _, field in ipairs(redis.call("HKEYS", run)) do
    if string.sub(field, 1, 2) == "p:" then redis.call("HDEL", run, field) end
  end
  redis.call("HSET", run, "erased", "1")
  remove((ended_members(id, ended)))
  return "erased"
end

for _, field in ipairs(redis.call("HKEYS", run)) do
  if string.sub(field, 1, 2) == "i:" then close_request(run, index, requests, field) end
end
each_listed(remove, id, redis.call("HGET", run, "listed"), status, ended)
local due = due_member(id, lease_until, deadline)
if due then remove(due) end
redis.call("UNLINK", run)
return "erased"`,
);

export const WITNESS = script(
  "write",
  `
-- Shows that this server has an earlier write, and writes the same value again. WAIT and WAITAOF cover only the writes
-- of their own connection, but the AOF and replication keep order, so covering this one covers the earlier one too.
-- KEYS     a hash
-- ARGV     field, text that its value must contain
-- Returns  seen | unseen
local value = redis.call("HGET", KEYS[1], ARGV[1])
if not value or not string.find(value, ARGV[2], 1, true) then return "unseen" end
redis.call("HSET", KEYS[1], ARGV[1], value)
return "seen"`,
);
