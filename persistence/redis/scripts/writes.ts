import { MAX_IGNORED_EVENTS } from "../../../base/limits.ts";
import { ERASED } from "../../erased.ts";
import { ENDED_LANES } from "../../lanes.ts";
import { DUE, HEAD, headOf, LISTED, publish, REQUESTS, SET_ARGUMENTS } from "./fragments.ts";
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
if not erased then set_arguments(run, 4, #ARGV) end
${publish("log")}`,
);

export const SWAP_LEASE = script(
  "write",
  `
-- Replaces a run's lease if the given or the next holder has it, and moves the run in the due lane.
-- KEYS     run, index
-- ARGV     run id, holder, next holder, next until (the last two "" to release), then "1" to stop at a durable commit,
--          and the time until which the lease must run, if only that very lease may be replaced
-- Returns  swapped | refused | durable
local run, index = KEYS[1], KEYS[2]
local id, claimed_holder, next_holder, next_until, stops_at_durable, only_until = unpack(ARGV)
${HEAD}
if not head or holder == "" or (holder ~= claimed_holder and holder ~= next_holder) then return "refused" end
if only_until and only_until ~= lease_until then return "refused" end
if stops_at_durable == "1" and redis.call("HGET", run, "durable") == version then return "durable" end
${DUE}
redis.call("ZREM", index, due_member(id, lease_until, deadline))
holder, lease_until = next_holder, next_until
redis.call("HSET", run, "head", head_text())
local due = due_member(id, lease_until, deadline)
if due then redis.call("ZADD", index, "0", due) end
${publish("log")}
${publish("lease")}
return "swapped"`,
);

export const RENEW_LEASES = script(
  "write",
  `
-- Extends leases of one shard, each if its holder still has it.
-- KEYS     index, then each run
-- ARGV     for each run: its id, holder and until
-- Returns  for each run: 1 if it was renewed, or 0
${DUE}
local renewed, removed, due_by_id = {}, {}, {}
for at = 1, #KEYS - 1 do
  local run, id, claimed_holder, next_until = KEYS[at + 1], unpack(ARGV, 3 * at - 2, 3 * at)
  ${headOf("run")}
  renewed[at] = holder == claimed_holder and 1 or 0
  if renewed[at] == 1 then
    removed[#removed + 1] = due_member(id, lease_until, deadline)
    lease_until = next_until
    redis.call("HSET", run, "head", head_text())
    due_by_id[id] = due_member(id, lease_until, deadline)
  end
end
-- By id, since one run may be named twice.
local added = {}
for _, due in pairs(due_by_id) do
  added[#added + 1] = "0"
  added[#added + 1] = due
end
if #removed > 0 then
  redis.call("ZREM", KEYS[1], unpack(removed))
  redis.call("ZADD", KEYS[1], unpack(added))
end
return renewed`,
);

export const APPEND_TEXT = script(
  "write",
  `
-- Appends a chunk of provisional text. A writer numbers its chunks in rising order, so a resent one is dropped.
-- KEYS     run, text
-- ARGV     writer, number, chunk
${HEAD}
local writer, number = unpack(redis.call("HMGET", KEYS[1], "writer", "chunk"))
if not head or ended ~= "" or (writer == ARGV[1] and tonumber(number) >= tonumber(ARGV[2])) then return end
redis.call("HSET", KEYS[1], "writer", ARGV[1], "chunk", ARGV[2])
redis.call("RPUSH", KEYS[2], ARGV[3])
${publish("text")}`,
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
  redis.call("HSET", run, "erased", "${ERASED.allText}")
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

export const REWRITE_LOG = script(
  "erase",
  `
-- Replaces entries of a run's log.
-- KEYS     run
-- ARGV     field and text of each entry
for at = 1, #ARGV, 2 do
  if redis.call("HEXISTS", KEYS[1], ARGV[at]) == 1 then redis.call("HSET", KEYS[1], ARGV[at], ARGV[at + 1]) end
end`,
);

export const DROP_PAYLOADS = script(
  "erase",
  `
-- Removes some of a run's payloads.
-- KEYS     run
-- ARGV     the field of each
for _, field in ipairs(ARGV) do redis.call("HDEL", KEYS[1], field) end`,
);

const RELISTED_AT_ONCE = 200;

export const RELIST = script(
  "erase",
  `
-- Goes on through a shard's ended runs, and lists for retention again those of which only the payloads were erased.
-- How far it has got is a member of the index, so each run is looked at once. The runs' keys share the index's slot.
-- KEYS     index
-- Returns  more | done
local index = KEYS[1]
local lane, runs = "${ENDED_LANES.run} ", string.sub(index, 1, -#"index" - 1) .. "run:"
local mark = redis.call("ZRANGEBYLEX", index, "(relisted ", "(relisted!", "LIMIT", "0", "1")[1]
local after = mark and string.sub(mark, #"relisted " + 1) or ""
local members = redis.call("ZRANGEBYLEX", index, "(" .. lane .. after, "(" .. lane .. "~", "LIMIT", "0", "${RELISTED_AT_ONCE}")
for _, member in ipairs(members) do
  after = string.sub(member, #lane + 1)
  if redis.call("HGET", runs .. string.match(after, " (.*)"), "erased") == "${ERASED.payloadsOnly}" then
    redis.call("ZADD", index, "0", "${ENDED_LANES.payloads} " .. after)
  end
end
if #members < ${RELISTED_AT_ONCE} and not mark then return "done" end
if mark then redis.call("ZREM", index, mark) end
redis.call("ZADD", index, "0", "relisted " .. after)
return #members < ${RELISTED_AT_ONCE} and "done" or "more"`,
);

export const EXISTS = script(
  "erase",
  `
-- Writes nothing. It is sent as a write so that it is confirmed, and with it everything before it.
-- KEYS     run
-- Returns  exists | missing
return redis.call("EXISTS", KEYS[1]) == 1 and "exists" or "missing"`,
);
