// A reply's tool results can come to gigabytes. In one script they would hold up the whole server for seconds, and
// overflow the buffer that feeds its replicas. So they are put into the run's hash piece by piece, ahead of their
// commit. That does no harm if the commit never comes: nothing refers to them, and they are erased with the run.

import { HEAD, SET_ARGUMENTS } from "./scripts/fragments.ts";
import { script, withPrelude } from "./scripts/script.ts";
import type { Server } from "./server.ts";
import { lengthOf } from "./sizes.ts";

/** How many characters of payloads go in one request or one reply, unless a single payload is longer. */
export const PIECE = 16 * 1024 * 1024;

/** Takes the version that the run must have, or "" for any, off the end of ARGV. */
const IS_OPEN = `${HEAD}
local wanted_version = table.remove(ARGV)
local is_open = head and not erased and (wanted_version == "" or wanted_version == version)`;

const LACKING = script(
  "read",
  `
-- KEYS     run
-- ARGV     fields, then the version
-- Returns  the fields that the run lacks, or none if it can't take payloads
${IS_OPEN}
local lacking = {}
for _, field in ipairs(is_open and ARGV or {}) do
  if redis.call("HEXISTS", KEYS[1], field) == 0 then lacking[#lacking + 1] = field end
end
return lacking`,
);

const STAGE = script(
  "write",
  `
-- KEYS     run
-- ARGV     field and text of each payload, then the version
${IS_OPEN}${SET_ARGUMENTS}
if is_open then set_arguments(KEYS[1], 1, #ARGV) end`,
);

/** Makes a script fail if a restart has lost a piece. Its ARGV then ends with the fields, their count and the version. */
export const needingPieces = withPrelude(`${IS_OPEN}
for _ = 1, tonumber((table.remove(ARGV))) do
  local field = table.remove(ARGV)
  if is_open and redis.call("HEXISTS", KEYS[1], field) == 0 then
    return redis.error_reply("a payload that was sent ahead has been lost")
  end
end`);

/** Stores the payloads that the run lacks, and gives what to add to the ARGV of a script that is `needingPieces`. */
export async function stage(
  server: Server,
  key: string,
  version: string,
  texts: Map<string, string>,
): Promise<string[]> {
  const fields = [...texts.keys()];
  // So that a repeat goes on from where the last try stopped.
  const lacking = await server.read<string[]>(LACKING, [key], [...fields, version]);
  const pairs = lacking.map((field) => [field, texts.get(field)!]);
  await server.assertRoom(key, pairs.flat());
  for (const piece of piecesOf(pairs)) await server.write(STAGE, [key], [...piece, version]);
  return [...fields, String(fields.length), version];
}

function* piecesOf(pairs: string[][]): Generator<string[]> {
  let [piece, length] = [[] as string[], 0];
  for (const pair of pairs) {
    if (length > 0 && length + lengthOf(pair) > PIECE) {
      yield piece;
      [piece, length] = [[], 0];
    }
    piece.push(...pair);
    length += lengthOf(pair);
  }
  if (length > 0) yield piece;
}
