// Lua that several scripts share. A run's hash has these fields, with times as stamps and "" for none:
//
//   version, record, ignored, erased   what `load` returns
//   commits                            the latest commit ids, each after a newline
//   holder, until, deadline            the lease, and the next deadline
//   scopes, row, status, ended         the parts of the run's members in the index
//   logged, e:<number>                 the log's length, and its entries
//   p:<id>                             a payload
//   i:<id>                             an open request's position, then its lanes, one a line
//   notes, writer, chunk               what makes a resent note or chunk of text recognisable
//
// The index is a sorted set whose scores are all 0. A member is a lane, a space and a position.

import { DUE_LANE, ENDED_LANES } from "../../lanes.ts";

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
local function each_listed(visit, id, scopes, row, status, ended, erased)
  local rest = status .. " " .. row .. " " .. ended
  for scope in string.gmatch(scopes, "[^\n]+") do visit(scope .. rest) end
  if ended ~= "" then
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
