import { resolve } from "node:path";
import { z } from "zod";
import { lazy } from "../../base/lazy.ts";
import { optionsOf, validate, wholeNumber } from "../../base/options.ts";
import { watchByMarks } from "../lookout.ts";
import type { StoreWithLedger } from "../ports/ledger.ts";
import { Connection } from "./connection.ts";
import { indexOlderRuns } from "./correlations.ts";
import { sqliteLedger } from "./ledger.ts";
import { listDue, listEnded, listInbox, listRuns } from "./lists.ts";
import { loadRun, readLog, readMarks, readPayloads } from "./reads.ts";
import { commitThread, eraseThread, listEndedThreads, listThreads, loadThread } from "./threads.ts";
import { appendText, commitRun, dropPayloads, eraseRun, noteEvent, rewriteLog, swapLease } from "./writes.ts";

export interface SqliteStoreOptions {
  /**
   * Which commits wait for the disk: all of them ("always", the default), or only those marked durable. With "durable"
   * a crashed process still loses nothing, but a power cut can lose the commits since the last durable one.
   */
  fsync?: "always" | "durable";
  /** How long to wait for another connection's write. The event loop turns meanwhile. Default 10,000. */
  busyTimeoutMs?: number;
}

const NOT_A_PATH = /\0|^file:|^[a-z][a-z+]+:\/\//i;

const argumentsSchema = lazy(() =>
  z.object({
    path: z
      .string('must be the path of a local file, such as "pawl.db", and no URL.')
      .refine((path) => path !== "" && !NOT_A_PATH.test(path))
      .refine(
        (path) => path !== ":memory:",
        'must name a file. To keep runs in memory, use memoryStore() from "pawl".',
      ),
    options: optionsOf<SqliteStoreOptions>({
      fsync: z.enum(["always", "durable"], 'must be "always" or "durable".').optional(),
      busyTimeoutMs: wholeNumber(0, 2 ** 31 - 1),
    }),
  }),
);

/** Keeps runs in one SQLite file, which the processes of one machine can share. Opens or creates it at once. */
export function sqliteStore(path: string, options: SqliteStoreOptions = {}): StoreWithLedger {
  validate(argumentsSchema(), { path, options }, "The call to sqliteStore is not valid.", { code: "invalid_argument" });
  const { fsync = "always", busyTimeoutMs = 10_000 } = options;
  const file = resolve(path);
  const db = new Connection(file, busyTimeoutMs);
  const always = fsync === "always";

  async function erasing<T>(work: () => T): Promise<T> {
    const result = await db.write(always, work);
    db.scrub();
    return result;
  }

  return {
    ledger: sqliteLedger(db, always),
    threads: {
      commit: (change) => db.write(always, () => commitThread(db, change)),
      load: (key, skip) => db.read(() => loadThread(db, key, skip)),
      list: (filter, page) => db.read(() => listThreads(db, filter, page)),
      ended: (part, byMs, limit) => db.read(() => listEndedThreads(db, part, byMs, limit)),
      erase: (key, version) => erasing(() => eraseThread(db, key, version)),
    },

    commit: (commit) => db.write(always || commit.durable, () => commitRun(db, commit)),
    load: (runId) => db.read(() => loadRun(db, runId)),
    payloads: (runId, ids) => db.read(() => readPayloads(db, runId, ids)),
    events: (runId, skip) => db.read(() => readLog(db, "pawl_events", runId, skip)),
    note: (runId, note) => db.write(always || note.keep, () => noteEvent(db, runId, note)),
    swapLease(runId, holder, next) {
      // A power cut ends every holder, so a renewal needn't outlive one. A claim must: it says that work was begun.
      const isClaim = next !== null && next.holder !== holder;
      return db.write(isClaim, () => swapLease(db, runId, holder, next));
    },

    appendText: (runId, chunk) => db.write(false, () => appendText(db, runId, chunk)),
    text: (runId, skip) => db.read(() => readLog(db, "pawl_text", runId, skip)),
    watch: watchByMarks((topic, runIds) => db.read(() => readMarks(db, topic, runIds))),

    due: (nowMs, page) => db.read(() => listDue(db, nowMs, page)),
    async list(filter, page, search) {
      if (search?.correlation !== undefined) await indexOlderRuns(db);
      return db.read(() => listRuns(db, { ...filter, ...search }, page));
    },
    inbox: (filter, page) => db.read(() => listInbox(db, filter, page)),
    ended: (part, endedByMs, limit) => db.read(() => listEnded(db, part, endedByMs, limit)),
    erase: (runId, part) => erasing(() => eraseRun(db, runId, part)),
    rewriteLog: (runId, entries) => erasing(() => rewriteLog(db, runId, entries)),
    dropPayloads: (runId, ids) => erasing(() => dropPayloads(db, runId, ids)),

    verify: () =>
      db.write(false, () => {
        // Changes nothing, but fails on a file that can only be read.
        db.run("UPDATE pawl_schema SET version = version");
        return `SQLite at ${file}: ${always ? "every" : "each durable"} commit is on disk before it is acknowledged.`;
      }),
    close: () => db.close(),
  };
}
