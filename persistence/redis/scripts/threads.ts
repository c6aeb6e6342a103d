// A thread's hash has these fields:
//
//   version       as a JSON string, so that "" can stand for a thread that doesn't exist
//   placement     its position in the index, then its lanes, one a line
//   logged        the log's length
//   e:<number>    an entry of the log
//
// Its head is in a hash of the shard's, under its position, where the script that reads a page of the list finds it.

import { script } from "./script.ts";

/** Takes the thread's KEYS off the end, which leaves those of a run's commit as they are without a thread. */
const THREAD = String.raw`
local thread_heads = table.remove(KEYS)
local thread_index = table.remove(KEYS)
local thread = table.remove(KEYS)
local thread_version, thread_placement, thread_logged =
  unpack(redis.call("HMGET", thread, "version", "placement", "logged"))
local function position_in(placement) return (string.match(placement, "^[^\n]+")) end
local function members_of(placement)
  local position, members = position_in(placement), {}
  for lane in string.gmatch(placement, "\n([^\n]+)") do members[#members + 1] = lane .. " " .. position end
  return members
end
local function unlist_thread()
  redis.call("ZREM", thread_index, unpack(members_of(thread_placement)))
  redis.call("HDEL", thread_heads, position_in(thread_placement))
end`;

/** Takes a change off the end of ARGV: entries, their count, head, placement, version and expected version. */
export const THREAD_CHANGE = `${THREAD}
local change = { entries = {} }
for _, name in ipairs({ "expected", "version", "placement", "head", "count" }) do change[name] = table.remove(ARGV) end
for at = tonumber(change.count), 1, -1 do change.entries[at] = table.remove(ARGV) end
local function change_thread()
  if (thread_version or "") ~= change.expected then return false end
  if thread_version then unlist_thread() end
  local logged = tonumber(thread_logged or 0)
  for at, entry in ipairs(change.entries) do redis.call("HSET", thread, "e:" .. (logged + at), entry) end
  redis.call("HSET", thread, "version", change.version, "placement", change.placement, "logged", logged + change.count)
  redis.call("HSET", thread_heads, position_in(change.placement), change.head)
  for _, member in ipairs(members_of(change.placement)) do redis.call("ZADD", thread_index, "0", member) end
  return true
end`;

/** A full server takes this too. Erasing a thread or a turn begins with such a change, and none brings a run's text. */
export const COMMIT_THREAD = script(
  "erase",
  `
-- KEYS     thread, index, thread heads
-- ARGV     a change
-- Returns  committed | conflict
${THREAD_CHANGE}
return (thread_version == change.version or change_thread()) and "committed" or "conflict"`,
);

export const LOAD_THREAD = script(
  "read",
  `
-- KEYS     thread, index, thread heads
-- ARGV     how many entries to skip
-- Returns  version, head and the rest of the log; or nothing for a missing thread
${THREAD}
if not thread_version then return {} end
local found = { thread_version, redis.call("HGET", thread_heads, position_in(thread_placement)) }
for number = ARGV[1] + 1, tonumber(thread_logged) do found[#found + 1] = redis.call("HGET", thread, "e:" .. number) end
return found`,
);

export const ERASE_THREAD = script(
  "erase",
  `
-- KEYS     thread, index, thread heads
-- ARGV     the version that it must have
-- Returns  erased | conflict
${THREAD}
if thread_version ~= ARGV[1] then return "conflict" end
unlist_thread()
redis.call("UNLINK", thread)
return "erased"`,
);
