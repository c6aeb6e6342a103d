// Lua that several scripts share. A run's hash has these fields, with times as stamps and "" for none:
//
//   head                   version, the log's length, status, time of its end, end of the lease, deadline and holder,
//                          then the latest commit ids, each after a newline. One field, as every commit needs it all.
//   record, ignored, erased
//   durable                the version that its latest durable commit made
//   listed                 the unchanging part of its row in the index, then its scopes, one a line
//   e:<number>             an entry of the log
//   p:<id>                 a payload
//   i:<id>                 an open request's position, then its lanes, one a line
//   notes, writer, chunk   what makes a resent note or chunk of text recognisable
//
// The index is a sorted set whose scores are all 0. A member is a lane, a space and a position.

import { THREAD_PREFIX } from "../../../run/thread/ids.ts";
import { DUE_LANE, ENDED_LANES } from "../../lanes.ts";
import type { Topic } from "../../ports/store.ts";

export const headOf = (key: string): string => String.raw`
local head, erased = unpack(redis.call("HMGET", ${key}, "head", "erased"))
local version, logged, status, ended, lease_until, deadline, holder, commits =
  string.match(head or "", "^(%d+) (%d+) (%S+) (%S*) (%S*) (%S*) ([^\n]*)(.*)")
local function head_text()
  return version .. " " .. logged .. " " .. status .. " " .. ended .. " " .. lease_until .. " " .. deadline .. " "
    .. holder .. commits
end`;

export const HEAD = headOf("KEYS[1]");

/** For `watch`. A user who is allowed no channels can still write. */
export const publish = (topic: Topic): string => `redis.pcall("SPUBLISH", KEYS[1] .. ":${topic}", "")`;

export const DUE = `
local function due_member(id, lease_until, deadline)
  local at = lease_until
  if at == "" or (deadline ~= "" and tonumber(deadline) < tonumber(at)) then at = deadline end
  return at ~= "" and "${DUE_LANE} " .. at .. " " .. id
end`;

export const LISTED = String.raw`
local function ended_members(id, ended)
  return "${ENDED_LANES.payloads} " .. ended .. " " .. id, "${ENDED_LANES.run} " .. ended .. " " .. id
end
local function each_listed(visit, id, listed, status, ended, erased)
  local row, scopes = string.match(listed, "^([^\n]+)(.*)")
  local rest = status .. " " .. row .. " " .. ended
  for scope in string.gmatch(scopes, "[^\n]+") do visit(scope .. rest) end
  local has_home = string.find(id, "^${THREAD_PREFIX}") or string.find(id, "^run_[a-z%d]+_k[%da-f]+$")
  if ended ~= "" and not has_home then
    local with_payloads, with_run = ended_members(id, ended)
    if not erased then visit(with_payloads) end
    visit(with_run)
  end
end`;

export const REQUESTS = String.raw`
local function each_request_member(visit, placement)
  local position, lanes = string.match(placement, "^([^\n]+)(.*)")
  for lane in string.gmatch(lanes, "[^\n]+") do visit(lane .. " " .. position) end
  return position
end
local function close_request(run, index, requests, field)
  local placement = redis.call("HGET", run, field)
  if not placement then return end
  local position = each_request_member(function(member) redis.call("ZREM", index, member) end, placement)
  redis.call("HDEL", requests, position)
  redis.call("HDEL", run, field)
end`;

// In slices, because Lua can unpack only 8,000 values at once.
export const SET_ARGUMENTS = `
local function set_arguments(run, first, last)
  for at = first, last, 1000 do redis.call("HSET", run, unpack(ARGV, at, math.min(at + 999, last))) end
end`;
