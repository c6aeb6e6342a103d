// Even the simple reads are scripts. A Cluster client with `scaleReads` sends plain reads to replicas, which lag.

import { HEAD } from "./fragments.ts";
import { script } from "./script.ts";

export const LOAD = script(
  "read",
  `
-- KEYS     run
-- Returns  version, record, holder, until, ignored, erased; or nothing for a missing run
${HEAD}
if not head then return {} end
local record, ignored = unpack(redis.call("HMGET", KEYS[1], "record", "ignored"))
return { version, record, holder, lease_until, ignored, erased }`,
);

export const PAYLOADS = script(
  "read",
  `
-- KEYS     run
-- ARGV     how many bytes are enough for one reply, then the fields wanted, or none for all
-- Returns  field and text of each payload that exists; once the reply is long enough, only its field
local room, found = tonumber((table.remove(ARGV, 1))), {}
for _, field in ipairs(#ARGV > 0 and ARGV or redis.call("HKEYS", KEYS[1])) do
  if string.sub(field, 1, 2) == "p:" then
    local text = room > 0 and redis.call("HGET", KEYS[1], field)
    if text or room <= 0 then found[#found + 1] = { field, text or nil } end
    if text then room = room - #text end
  end
end
return found`,
);

export const EVENTS = script(
  "read",
  `
-- KEYS     run
-- ARGV     how many entries to skip
-- Returns  the rest of the log
${HEAD}
local entries = {}
for number = ARGV[1] + 1, tonumber(logged or 0) do
  entries[#entries + 1] = redis.call("HGET", KEYS[1], "e:" .. number)
end
return entries`,
);

export const TEXT = script(
  "read",
  `
-- KEYS     text
-- ARGV     how many chunks to skip
-- Returns  the rest
return redis.call("LRANGE", KEYS[1], ARGV[1], -1)`,
);

export const RANGE = script(
  "read",
  `
-- Reads one shard's first rows from several lanes, merged in order of position.
-- KEYS     index, and if the rows have entries, the hash of those: requests or thread heads
-- ARGV     order (oldest | newest), count, the positions to stay above and below, then the lanes
-- Returns  for each row: position, the number of its lane from 0, and its entry
local index, entries = KEYS[1], KEYS[2]
local newest, count, above, below = ARGV[1] == "newest", ARGV[2], ARGV[3], ARGV[4]

-- Lua's own comparison follows the server's locale, and the index is in byte order.
local function is_before(a, b)
  if newest then a, b = b, a end
  local a_ms, b_ms = tonumber(string.sub(a, 1, 16)), tonumber(string.sub(b, 1, 16))
  if a_ms ~= b_ms then return a_ms < b_ms end
  local at = 17
  while at <= #a and string.byte(a, at) == string.byte(b, at) do at = at + 1 end
  return (string.byte(a, at) or -1) < (string.byte(b, at) or -1)
end

local lanes = {}
for at = 5, #ARGV do
  local lane = ARGV[at] .. " "
  local from, to = "(" .. lane .. above, "(" .. lane .. below
  if newest then from, to = to, from end
  local members = redis.call(newest and "ZREVRANGEBYLEX" or "ZRANGEBYLEX", index, from, to, "LIMIT", "0", count)
  if members[1] then
    local head = string.sub(members[1], #lane + 1)
    lanes[#lanes + 1] = { number = at - 5, start = #lane + 1, members = members, taken = 0, head = head }
  end
end

local rows = {}
for number = 1, tonumber(count) do
  local best
  for _, lane in ipairs(lanes) do
    if lane.head and (not best or is_before(lane.head, best.head)) then best = lane end
  end
  if not best then break end
  rows[number] = { best.head, best.number, entries and redis.call("HGET", entries, best.head) }
  best.taken = best.taken + 1
  local member = best.members[best.taken + 1]
  best.head = member and string.sub(member, best.start)
end
return rows`,
);
