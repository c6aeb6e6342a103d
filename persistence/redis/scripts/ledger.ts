// Every script here has the same KEYS (account, holds) and first ARGV (the time now), and starts by letting expired
// holds go. An account's hash has `available`, `held` and `count`; `grant:<id>` and `attempt:<id>`, which give a row's
// number; and under that number the row: its state, its credits and opaque text. `holds` scores numbers by expiry.

import { script } from "./script.ts";

const OPEN_BOOK = `
local account, holds = KEYS[1], KEYS[2]
local totals = redis.call("HMGET", account, "available", "held", "count")
local available, held, count = tonumber(totals[1] or 0), tonumber(totals[2] or 0), tonumber(totals[3] or 0)

-- Lua would print a large number with an exponent, and rounded.
local function whole(number) return string.format("%.0f", number) end
local function is_safe(number) return math.abs(number) <= ${Number.MAX_SAFE_INTEGER} end
local function read(number)
  local state, credits, text = string.match(redis.call("HGET", account, number), "^(%a+) (%d+) (.*)")
  return { number = number, state = state, credits = tonumber(credits), text = text }
end
local function find(field)
  local number = redis.call("HGET", account, field)
  return number and read(number)
end
local function add(field)
  count = count + 1
  redis.call("HSET", account, field, whole(count))
  return whole(count)
end
local function put(number, state, credits, text)
  redis.call("HSET", account, number, state .. " " .. whole(credits) .. " " .. text,
    "available", whole(available), "held", whole(held), "count", whole(count))
end
local function let_go(row, state)
  available, held = available + row.credits, held - row.credits
  put(row.number, state, 0, row.text)
  redis.call("ZREM", holds, row.number)
end
for _, number in ipairs(redis.call("ZRANGEBYSCORE", holds, "-inf", ARGV[1])) do let_go(read(number), "expired") end`;

export const GRANT = script(
  "write",
  `
-- Adds credits, once for each id.
-- ARGV     now, field, credits, text
-- Returns  posted | mismatch | overflow
${OPEN_BOOK}
local earlier, credits = find(ARGV[2]), tonumber(ARGV[3])
if earlier then return earlier.credits == credits and "posted" or "mismatch" end
if not is_safe(available + held + credits) then return "overflow" end
available = available + credits
put(add(ARGV[2]), "granted", credits, ARGV[4])
return "posted"`,
);

export const HOLD = script(
  "write",
  `
-- Holds all of the credits or none, once for each id.
-- ARGV     now, field, credits, text, then the expiry; or for a reservation "" and the most that may be held
-- Returns  held | refused
${OPEN_BOOK}
local earlier, credits = find(ARGV[2]), tonumber(ARGV[3])
if earlier then return earlier.state == "held" and "held" or "refused" end
if (ARGV[6] and ARGV[6] - held or available) < credits then return "refused" end
available, held = available - credits, held + credits
local number = add(ARGV[2])
put(number, "held", credits, ARGV[4])
if ARGV[5] ~= "" then redis.call("ZADD", holds, ARGV[5], number) end
return "held"`,
);

export const SETTLE = script(
  "write",
  `
-- Makes a hold what it is given, whether or not it was ever taken. With no credits it is released.
-- ARGV     now, field, credits, text, expiry or ""
${OPEN_BOOK}
local earlier, credits = find(ARGV[2]), tonumber(ARGV[3])
local more = credits - (earlier and earlier.credits or 0)
available, held = available - more, held + more
local number = earlier and earlier.number or add(ARGV[2])
put(number, credits > 0 and "held" or "released", credits, ARGV[4])
redis.call("ZREM", holds, number)
if credits > 0 and ARGV[5] ~= "" then redis.call("ZADD", holds, ARGV[5], number) end`,
);

export const CHARGE = script(
  "write",
  `
-- Charges an attempt once and in full, and closes its hold if that is still open.
-- ARGV     now, field, credits, text
-- Returns  posted | overflow
${OPEN_BOOK}
local earlier, credits = find(ARGV[2]), tonumber(ARGV[3])
if earlier and earlier.state == "charged" then return "posted" end
local was_held = earlier and earlier.credits or 0
if not is_safe(available + was_held - credits) then return "overflow" end
available, held = available + was_held - credits, held - was_held
local number = earlier and earlier.number or add(ARGV[2])
put(number, "charged", credits, ARGV[4])
redis.call("ZREM", holds, number)
return "posted"`,
);

export const RELEASE = script(
  "write",
  `
-- Closes an attempt's hold, if it is open.
-- ARGV     now, field
${OPEN_BOOK}
local row = find(ARGV[2])
if row and row.state == "held" then let_go(row, "released") end`,
);

export const BALANCE = script(
  "write",
  `
-- ARGV     now
-- Returns  available, held
${OPEN_BOOK}
return { whole(available), whole(held) }`,
);

export const ROWS = script(
  "write",
  `
-- ARGV     now, limit, the number to start below
-- Returns  number, state, credits and text of each row, newest first
${OPEN_BOOK}
local rows, top = {}, math.min(count, ARGV[3] - 1)
for number = top, math.max(1, top - ARGV[2] + 1), -1 do
  local row = read(whole(number))
  rows[#rows + 1] = { row.number, row.state, whole(row.credits), row.text }
end
return rows`,
);
