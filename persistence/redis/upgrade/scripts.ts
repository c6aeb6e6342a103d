import { CORRELATION_MARK } from "../../../run/stored/correlation.ts";
import { script } from "../scripts/script.ts";

/** The member of a shard's index which says that all of its runs are listed by correlation. */
const DONE = "correlated";

export const IS_DONE = script(
  "read",
  `
-- KEYS     index
-- Returns  done | to_do
return redis.call("ZSCORE", KEYS[1], "${DONE}") and "done" or "to_do"`,
);

export const MARK_DONE = script(
  "erase",
  `
-- KEYS     index
redis.call("ZADD", KEYS[1], "0", "${DONE}")`,
);

export const CORRELATED_RECORDS = script(
  "read",
  `
-- KEYS     runs of one shard
-- Returns  for each run: its record if that may have a correlation id, and otherwise ""
local records = {}
for at, run in ipairs(KEYS) do
  local record = redis.call("HGET", run, "record") or ""
  records[at] = string.find(record, '${CORRELATION_MARK}', 1, true) and record or ""
end
return records`,
);

export const ADD_SCOPES = script(
  "write",
  String.raw`
-- Lists each run in one more scope, unless it is there already or has been erased. Commits and erasure then keep it up.
-- KEYS     index, then runs of its shard
-- ARGV     the scope of each run
for at, scope in ipairs(ARGV) do
  local run = KEYS[at + 1]
  local head, listed = unpack(redis.call("HMGET", run, "head", "listed"))
  if head and not string.find(listed, "\n" .. scope, 1, true) then
    local status, ended = string.match(head, "^%d+ %d+ (%S+) (%S*) ")
    redis.call("HSET", run, "listed", listed .. "\n" .. scope)
    redis.call("ZADD", KEYS[1], "0", scope .. status .. " " .. string.match(listed, "^[^\n]+") .. " " .. ended)
  end
end`,
);
