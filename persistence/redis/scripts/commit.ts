import { REMEMBERED_COMMITS } from "../../../contract/store.ts";
import { DUE, LISTED, REQUESTS, SET_ARGUMENTS } from "./fragments.ts";
import { script } from "./script.ts";

export const KEEP_LEASE = "keep";

export const COMMIT = script(
  "write",
  String.raw`
-- Advances a run by one version, storing its record, events, payloads, requests and index members together.
-- KEYS     run, index, and requests if any open or close (one hash slot)
-- ARGV     the 13 values named below; scopes and row, for a new run; field and text of each payload; the field of each
--          closed request; field, placement and entry of each opened request
-- Returns  committed | conflict | missing
-- Redis does not undo a script that fails midway, so every check precedes the first write.
local run, index, requests = KEYS[1], KEYS[2], KEYS[3]
local id, commit_id, expected, lease_ended_by, record, events, holder, lease_until, deadline, status, ended,
  payload_count, closed_count = unpack(ARGV, 1, 13)

local version, commits, logged, was_holder, was_until, was_deadline, was_status, was_ended, erased = unpack(
  redis.call("HMGET", run, "version", "commits", "logged", "holder", "until", "deadline", "status", "ended", "erased"))
if version then
  if string.find(commits, commit_id, 1, true) then return "committed" end
  if version ~= expected then return "conflict" end
  if lease_ended_by ~= "" and was_until ~= "" and tonumber(was_until) > tonumber(lease_ended_by) then
    return "conflict"
  end
  if tonumber(version) >= ${REMEMBERED_COMMITS} then commits = string.match(commits, "^\n[^\n]*(.*)") end
elseif expected == "0" then
  commits, logged, was_holder, was_until, was_deadline = "", 0, "", "", ""
else
  return "missing"
end
${DUE}${LISTED}${SET_ARGUMENTS}

local removed, added = {}, {}
local function remove(member) removed[#removed + 1] = member end
local function add(member)
  added[#added + 1] = "0"
  added[#added + 1] = member
end

if holder == "${KEEP_LEASE}" then holder, lease_until = was_holder, was_until end
local was_due, due = due_member(id, was_until, was_deadline), due_member(id, lease_until, deadline)
if was_due ~= due then
  if was_due then remove(was_due) end
  if due then add(due) end
end

local first, last = 14, 13 + 2 * payload_count
local more_fields = {}
if not version then
  local scopes, row = ARGV[14], ARGV[15]
  first, last = first + 2, last + 2
  more_fields = { "scopes", scopes, "row", row, "status", status, "ended", ended }
  each_listed(add, id, scopes, row, status, ended)
elseif status ~= was_status or ended ~= was_ended then
  local scopes, row = unpack(redis.call("HMGET", run, "scopes", "row"))
  more_fields = { "status", status, "ended", ended }
  each_listed(remove, id, scopes, row, was_status, was_ended, erased)
  each_listed(add, id, scopes, row, status, ended, erased)
end

logged = string.format("%d", logged + 1)
redis.call("HSET", run, "record", record, "e:" .. logged, events, "logged", logged,
  "version", string.format("%d", expected + 1), "commits", commits .. commit_id,
  "holder", holder, "until", lease_until, "deadline", deadline, unpack(more_fields))
if not erased then set_arguments(run, first, last) end
if #removed > 0 then redis.call("ZREM", index, unpack(removed)) end
if #added > 0 then redis.call("ZADD", index, unpack(added)) end

if requests then
  ${REQUESTS}
  for at = last + 1, last + closed_count do close_request(run, index, requests, ARGV[at]) end
  for at = last + closed_count + 1, #ARGV, 3 do
    local field, placement, entry = unpack(ARGV, at, at + 2)
    close_request(run, index, requests, field)
    local position = each_request_member(function(member) redis.call("ZADD", index, "0", member) end, placement)
    redis.call("HSET", requests, position, entry)
    redis.call("HSET", run, field, placement)
  end
end
return "committed"`,
);
