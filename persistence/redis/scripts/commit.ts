import { REMEMBERED_COMMITS } from "../../ports/store.ts";
import { DUE, HEAD, LISTED, publish, REQUESTS, SET_ARGUMENTS } from "./fragments.ts";
import { script } from "./script.ts";
import { THREAD_CHANGE } from "./threads.ts";

export const KEEP_LEASE = "keep";

const sourceWith = (lastCheck: string): string => String.raw`
-- Advances a run by one version, storing its record, events, payloads, requests and index members together.
-- KEYS     run, index, requests if any open or close or the text is dropped, and then text (one hash slot)
-- ARGV     the 13 values named below; field and text of "listed" (for a new run), of each payload and of
--          "durable" (if it is); the field of each closed request; field, placement and entry of each opened one
-- Returns  committed | conflict | missing
-- Redis does not undo a script that fails midway, so every check precedes the first write.
local run, index, requests, text = unpack(KEYS)
local id, commit_id, expected, lease_ended_by, record, events, next_holder, next_until, next_deadline, next_status,
  next_ended, payload_count, closed_count = unpack(ARGV, 1, 13)
${HEAD}
if head then
  if string.find(commits, commit_id, 1, true) then return "committed" end
  if version ~= expected then return "conflict" end
  if lease_ended_by ~= "" and lease_until ~= "" and tonumber(lease_until) > tonumber(lease_ended_by) then
    return "conflict"
  end
  if tonumber(version) >= ${REMEMBERED_COMMITS} then commits = string.match(commits, "^\n[^\n]*(.*)") end
elseif expected == "0" then
  logged, lease_until, deadline, holder, commits = 0, "", "", "", ""
else
  return "missing"
end
${lastCheck}${DUE}${LISTED}${SET_ARGUMENTS}

local removed, added = {}, {}
local function remove(member) removed[#removed + 1] = member end
local function add(member)
  added[#added + 1] = "0"
  added[#added + 1] = member
end

local was_due, was_held_by = due_member(id, lease_until, deadline), holder
if next_holder ~= "${KEEP_LEASE}" then holder, lease_until = next_holder, next_until end
local due = due_member(id, lease_until, next_deadline)
if was_due ~= due then
  if was_due then remove(was_due) end
  if due then add(due) end
end

local last = 13 + 2 * payload_count
if not head then
  last = last + 2
  each_listed(add, id, ARGV[15], next_status, next_ended)
elseif status ~= next_status or ended ~= next_ended then
  local listed = redis.call("HGET", run, "listed")
  each_listed(remove, id, listed, status, ended, erased)
  each_listed(add, id, listed, next_status, next_ended, erased)
end

version, logged = string.format("%d", expected + 1), string.format("%d", logged + 1)
status, ended, deadline, commits = next_status, next_ended, next_deadline, commits .. commit_id
redis.call("HSET", run, "record", record, "e:" .. logged, events, "head", head_text())
if not erased then set_arguments(run, 14, last) end
if text then redis.call("UNLINK", text) end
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
if head then ${publish("log")} end
if head and was_held_by ~= holder then ${publish("lease")} end
return "committed"`;

export const COMMIT = script("write", sourceWith(""));

/** Its KEYS and ARGV end with those of the thread's change. It can also answer thread_conflict. */
export const COMMIT_WITH_THREAD = script(
  "write",
  THREAD_CHANGE + sourceWith('if not change_thread() then return "thread_conflict" end'),
);
