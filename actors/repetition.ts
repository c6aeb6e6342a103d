import { identityOf } from "../contract/digest.ts";
import { stringify } from "../contract/json.ts";
import type { Call, Ref, Turn } from "../contract/record.ts";
import { isWrite } from "../contract/turn.ts";
import type { Reader } from "./transcript.ts";

export async function fingerprintOf({ context, payloads }: Reader, input: Ref): Promise<string> {
  await payloads.load([input]);
  if (!payloads.has(input)) return input;
  // Half a surrogate pair has no canonical form, so its escape is bent into that of a whole character.
  const json = stringify(await payloads.get(input)).replace(/\\ud(?=[89a-f])/g, "\\u0");
  return identityOf(JSON.parse(json), context.run.salt);
}

type Likeness = Pick<Call, "tool" | "args" | "fingerprint">;

/** The same tool with the same arguments, as proposed or as parsed. Both are hashes, so no payload is read. */
export function areTwins(a: Likeness, b: Likeness): boolean {
  return a.tool === b.tool && (a.fingerprint === b.fingerprint || (a.args !== undefined && a.args === b.args));
}

/**
 * Whether the model has been given this very outcome before. It sees only its own stage, a write in between makes a
 * read worth repeating, and a write that succeeds is always progress: a repeat of one had to be approved as such.
 */
export function isRepeat(turns: Turn[], call: Call, outcome: Pick<Call, "status" | "result" | "denial">): boolean {
  const isProgress = (other: Call): boolean => other.status === "succeeded" && isWrite(other);
  if (isProgress({ ...call, status: outcome.status })) return false;
  const isSame = (other: Call): boolean =>
    other.result === outcome.result &&
    other.status === outcome.status &&
    other.denial === outcome.denial &&
    other.id !== call.id &&
    areTwins(other, call);
  const stage = turns.at(-1)?.stage;
  const hides = ({ calls }: Turn): boolean => call.risk === "read" && calls.some(isProgress);
  const latest = turns.findLast((turn) => turn.stage !== stage || hides(turn) || turn.calls.some(isSame));
  return latest !== undefined && latest.stage === stage && !hides(latest);
}
