import { identityOf } from "../../base/digest.ts";
import { stringify } from "../../base/json.ts";
import type { Call, Ref, Turn } from "../../run/record.ts";
import { isWrite } from "../../run/turn.ts";
import type { Reader } from "../execution.ts";

export async function fingerprintOf(
  { context, payloads }: Reader,
  input: Ref,
  salt = context.run.salt,
): Promise<string> {
  await payloads.load([input]);
  if (!payloads.has(input)) return input;
  // Half a surrogate pair has no canonical form, so its escape is bent into that of a whole character.
  const json = stringify(await payloads.get(input)).replace(/\\ud(?=[89a-f])/g, "\\u0");
  return identityOf(JSON.parse(json), salt);
}

export type Likeness = Pick<Call, "tool" | "args" | "fingerprint">;

/** The same tool with the same arguments, as proposed or as parsed. Both are hashes, so no payload is read. */
export function areTwins(a: Likeness, b: Likeness): boolean {
  return a.tool === b.tool && (a.fingerprint === b.fingerprint || (a.args !== undefined && a.args === b.args));
}

/** Two calls are twins exactly if they share one of these. */
function keysOf({ tool, args, fingerprint }: Likeness): string[] {
  const proposed = `proposed ${fingerprint} ${tool}`;
  return args === undefined ? [proposed] : [proposed, `parsed ${args} ${tool}`];
}

export type Outcome = Pick<Call, "status" | "result" | "denial">;

const outcomeKey = ({ status, result, denial }: Outcome): string => `${status} ${result} ${denial}`;
const isProgress = (call: Call): boolean => call.status === "succeeded" && isWrite(call);
const numberOf = ({ id }: Call): number => Number(id.slice(1));

/** `compactions` is how many the run had had by the turn after it. */
export type ArchivedTurn = Turn & { compactions?: number };

/** The calls of a run's earlier turns, kept so that a question about them takes the same time however many they are. */
export class CallIndex {
  /** How many turns it has taken in. */
  length = 0;
  /** Of the twins that met the same fate, the first stands for all. Of denials it is the last, which a fork may have met itself. */
  readonly #twins = new Map<string, Map<string, Call>>();
  #stage: number | undefined;
  /** For that stage: the latest turn in which each call had each outcome, and the latest with a write that succeeded. */
  #outcomes = new Map<string, number>();
  #wroteAt = -1;
  #compactions: number | undefined;

  add({ stage, calls, compactions }: ArchivedTurn): void {
    const at = this.length++;
    if (stage !== this.#stage) this.#outcomes = new Map();
    this.#stage = stage;
    if (calls.some(isProgress)) this.#wroteAt = at;
    for (const call of calls) {
      const fate = `${call.status} ${call.denial} ${call.risk} ${call.overruled}`;
      for (const key of keysOf(call)) {
        this.#outcomes.set(`${outcomeKey(call)} ${key}`, at);
        const fates = this.#twins.get(key) ?? new Map<string, Call>();
        if (!fates.has(fate) || call.denial) this.#twins.set(key, fates.set(fate, call));
      }
    }
    if (compactions !== this.#compactions) this.#outcomes = new Map();
    this.#compactions = compactions;
  }

  /** One twin for each fate that twins of this call have met, oldest first. */
  twinsOf(call: Likeness): Call[] {
    const twins = keysOf(call).flatMap((key) => [...(this.#twins.get(key)?.values() ?? [])]);
    return twins.sort((a, b) => numberOf(a) - numberOf(b));
  }

  /**
   * Whether the model has been given this very outcome before, in the current turn or an earlier one. It sees only its
   * own stage, and may have lost what came before a compaction. A write in between makes a read worth repeating, and a
   * write that succeeds is always progress: a repeat of one had to be approved as such.
   */
  isRepeat(current: Turn, call: Call, outcome: Outcome): boolean {
    const isRead = call.risk === "read";
    if (isProgress({ ...call, status: outcome.status }) || (isRead && current.calls.some(isProgress))) return false;
    const key = outcomeKey(outcome);
    if (current.calls.some((other) => other.id !== call.id && areTwins(other, call) && outcomeKey(other) === key))
      return true;
    if (current.stage !== this.#stage) return false;
    const latest = Math.max(...keysOf(call).map((twin) => this.#outcomes.get(`${key} ${twin}`) ?? -1));
    return latest > (isRead ? this.#wroteAt : -1);
  }
}
