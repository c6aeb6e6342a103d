import { randomHex, shortHash } from "../../../base/digest.ts";
import { idempotencyKeyOf } from "../../../execution/calls/reports.ts";
import { secretOf } from "../../../run/lineage.ts";
import type { Call, Ref, RunIdentity } from "../../../run/record.ts";
import { refOf } from "../../../run/stored/payloads.ts";
import { editLengthened } from "../../../run/stored/phrases.ts";
import { childIdOf } from "../../../run/thread/ids.ts";
import { type Recording, recordsIn, saltsIn } from "./recording.ts";
import { refsIn } from "./refs.ts";

// A deferred call's token follows from its run's salt, or from a fork's own secret, and so do those of calls that the run
// has yet to make. A recording that leaves the process therefore gets new ones, and all that follows from them is worked
// out again: refs, children's ids, idempotency keys and the hashes of accounts. A token in the text loses its secret.

const TOKEN_SECRET = /(pawlcb_[\w-]{1,128}_c\d{1,9}_)[\da-f]{32}/g;
/** A run's id, an idempotency key without its call, or a salt or a hash in quotes. */
const NAMES = /run_[a-z\d]+_k[\da-f]{20}|pawl_[\w-]{16}_(?=c\d)|(?<=")(?:[\da-f]{32}|[\w-]{16})(?=\\*")/g;

/** A payload's ref depends on the refs in it, so those come first. A chain of them can be thousands long. */
function* inOrderOfUse(payloads: Record<Ref, string>): Generator<Ref> {
  const seen = new Set<Ref>();
  const stack = Object.keys(payloads).map((ref) => ({ ref, isReady: false }));
  for (let top = stack.pop(); top; top = stack.pop()) {
    if (top.isReady) yield top.ref;
    if (top.isReady || seen.has(top.ref)) continue;
    seen.add(top.ref);
    stack.push({ ref: top.ref, isReady: true });
    for (const ref of refsIn(payloads[top.ref] ?? "", payloads)) stack.push({ ref, isReady: false });
  }
}

/** `accounts` are the names of the keys that the runs' models may have had. */
export function withNewSalts(recording: Recording, accounts: string[]): Recording {
  const { runs, payloads, thread } = recording;
  const records = recordsIn(recording);
  const salts = saltsIn(recording);
  const names = new Map<string, string>();
  const renamed = (name: string): string => names.get(name) ?? name;
  const rewritten = (text: string): string =>
    editLengthened(text, (json) => json.replace(NAMES, renamed).replace(TOKEN_SECRET, `$1${"0".repeat(32)}`));

  const forks = records.flatMap(({ context }) => context.run.fork ?? []);
  const secrets = forks.flatMap((fork) => [fork, ...fork.origins].map(({ secret }) => secret));
  for (const salt of new Set([...salts.values(), ...secrets])) {
    const fresh = randomHex();
    const keyUnder = (each: string): string => idempotencyKeyOf({ salt: each } as RunIdentity, { id: "" } as Call);
    names.set(salt, fresh).set(keyUnder(salt), keyUnder(fresh));
    for (const account of accounts) names.set(shortHash(salt + account), shortHash(fresh + account));
  }
  // An erased run's id may have been taken again, under another salt.
  for (const text of thread?.entries ?? [])
    for (const [, salt = ""] of text.matchAll(/"salt":"(\w+)"/g)) if (!names.has(salt)) names.set(salt, randomHex());
  for (const { run, childCount = 0 } of records.map(({ context }) => context)) {
    const now = { id: renamed(run.id), salt: renamed(secretOf(run)) };
    for (let number = 1; number <= childCount; number++) names.set(childIdOf(run, number), childIdOf(now, number));
  }
  const resalted = Object.entries(payloads).map(([runId, texts]) => {
    const own: Record<Ref, string> = {};
    for (const ref of inOrderOfUse(texts)) {
      const text = rewritten(texts[ref] ?? "");
      names.set(ref, refOf(renamed(salts.get(runId) ?? ""), text));
      own[renamed(ref)] = text;
    }
    return [renamed(runId), own];
  });
  const stored = Object.entries(runs).map(([runId, { version, record, log }]) => [
    renamed(runId),
    { version, record: rewritten(record), log: log.map(rewritten) },
  ]);
  return {
    ...recording,
    runs: Object.fromEntries(stored),
    payloads: Object.fromEntries(resalted),
    thread: thread && { ...thread, entries: thread.entries.map(rewritten) },
  };
}
