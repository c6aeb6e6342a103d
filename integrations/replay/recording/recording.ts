import { z } from "zod";
import { PawlError } from "../../../base/errors.ts";
import { lazy } from "../../../base/lazy.ts";
import { memoryStore } from "../../../persistence/memory/index.ts";
import type { Store } from "../../../persistence/ports/store.ts";
import type { ThreadStore } from "../../../persistence/ports/threads.ts";
import type { RunIdentity, RunRecord } from "../../../run/record.ts";
import { readRecord, saltIn } from "../../../run/stored/format.ts";
import { Payloads, refOf } from "../../../run/stored/payloads.ts";
import type { ThreadEntry } from "../../../run/thread/entries.ts";
import { digestAfter } from "../../../run/thread/head.ts";

/** All that a replay needs of one run, as plain JSON. It holds the run's text, unredacted. */
export interface Recording {
  pawl: "recording";
  format: number;
  /** Tells whoever opens the file what is in it. */
  notice: string;
  runId: string;
  /** The run and its descendants, as they are stored. */
  runs: Record<string, { version: number; record: string; log: string[] }>;
  /** By run. Of a thread's other turns, only those that this run's requests were made from. */
  payloads: Record<string, Record<string, string>>;
  /** The log of the run's thread, or of its tree's writes, as far as the run knew of it. */
  thread?: { key: string; head: string; entries: string[] };
  /** The harness had a meter, and so put a limit on each reply. */
  isMetered: boolean;
}

const FORMAT = 1;
const NOTICE =
  "This file holds the text of a run, unredacted: its input, context, prompts, replies and tool results, " +
  "the names of its tenant, actor and reviewers, and the earlier turns of its thread.";

export function newRecording(runId: string, isMetered: boolean): Recording {
  return { pawl: "recording", format: FORMAT, notice: NOTICE, runId, isMetered, runs: {}, payloads: {} };
}

const schema = lazy(() => {
  const text = z.string();
  return z
    .object({
      pawl: z.literal("recording"),
      format: z.int(),
      notice: text,
      runId: text,
      runs: z.record(text, z.object({ version: z.int(), record: text, log: z.array(text).min(1) })),
      payloads: z.record(text, z.record(text, text)),
      thread: z.object({ key: text, head: text, entries: z.array(text) }).optional(),
      isMetered: z.boolean(),
    })
    .refine(({ runs, runId }) => Object.hasOwn(runs, runId), { path: ["runs"] })
    .refine(({ payloads, runId }) => Object.hasOwn(payloads, runId), { path: ["payloads"] });
});

/** Parents come before their children. */
export const recordsIn = ({ runs }: Recording): RunRecord[] =>
  Object.values(runs).map(({ record }) => JSON.parse(record));

/** By run: those of the recording's own runs, and of all that its thread names. */
export function saltsIn(recording: Recording): Map<string, string> {
  const entries = (recording.thread?.entries ?? []).map((text): ThreadEntry => JSON.parse(text));
  const named = entries.flatMap((entry) =>
    entry.kind === "turn" ? entry : (entry.kind === "write" && entry.child) || [],
  );
  const own = recordsIn(recording).map(({ context: { run } }) => ({ runId: run.id, salt: run.salt }));
  return new Map([...named, ...own].flatMap(({ runId, salt }) => (salt ? [[runId, salt]] : [])));
}

/** Each text is named by its hash, so an edit shows. */
function isIntact(recording: Recording): boolean {
  try {
    const salts = saltsIn(recording);
    return Object.entries(recording.payloads).every(([runId, texts]) =>
      Object.entries(texts).every(([ref, text]) => refOf(salts.get(runId) ?? "", text) === ref),
    );
  } catch {
    return false;
  }
}

/** `name` says where it came from. */
export function checkRecording(given: unknown, name: string): Recording {
  const { pawl, format } = (given ?? {}) as Partial<Recording>;
  if (pawl === "recording" && Number(format) > FORMAT)
    throw new PawlError("format_too_new", `${name} was exported by a newer Pawl. Upgrade Pawl to replay it.`);
  const { data, error } = schema().safeParse(given);
  if (data && isIntact(data)) return data;
  if (data)
    throw new PawlError(
      "invalid_argument",
      `${name} has been edited, and a recording replays only as it was exported. Export the run again.`,
    );
  const flaw =
    pawl === "recording" ? `is damaged at \`${error.issues[0]?.path[0] as string}\`` : "is not an exported run";
  throw new PawlError("invalid_argument", `${name} ${flaw}. Make one with \`pawl export\` or \`exportRun\`.`);
}

/** A new store in memory that has the recording's thread and payloads to read, and none of its runs. */
export function storeAround({ payloads, thread }: Recording): Store {
  const memory = memoryStore();
  // The log may be cut short, and a reader holds it against the digest in the head.
  const headOf = lazy(() =>
    JSON.stringify({ ...JSON.parse(thread?.head ?? ""), digest: digestAfter("", thread?.entries ?? []) }),
  );
  const load: ThreadStore["load"] = async (key, skip) =>
    key === thread?.key ? { version: "recorded", head: headOf(), entries: thread.entries.slice(skip) } : undefined;
  return {
    ...memory,
    threads: { ...(memory.threads as ThreadStore), load },
    async payloads(runId, refs) {
      if (await memory.load(runId)) return memory.payloads(runId, refs);
      const all = payloads[runId] ?? {};
      return refs
        ? Object.fromEntries(refs.flatMap((ref) => (Object.hasOwn(all, ref) ? [[ref, all[ref] ?? ""]] : [])))
        : all;
    },
  };
}

/** The same with the runs, to read them as they were. */
export function storeOf(recording: Recording): Store {
  const { runs } = recording;
  return {
    ...storeAround(recording),
    async load(runId) {
      const run = runs[runId];
      return run && { version: run.version, record: run.record, lease: null, ignored: 0, payloadsErased: false };
    },
    events: async (runId, skip) => runs[runId]?.log.slice(skip) ?? [],
  };
}

export async function identityIn(recording: Recording): Promise<RunIdentity> {
  const { runId, runs } = recording;
  const text = runs[runId]?.record ?? "";
  const payloads = new Payloads(storeOf(recording), { id: runId, salt: saltIn(text) ?? "" });
  return (await readRecord(runId, text, payloads)).context.run;
}
