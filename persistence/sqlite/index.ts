import { resolve } from "node:path";
import { PawlError } from "../../contract/errors.ts";
import type { StoreWithLedger } from "../../contract/ledger.ts";
import { unknownKey } from "../../contract/options.ts";
import { Connection } from "./connection.ts";
import { sqliteLedger } from "./ledger.ts";
import { listDue, listEnded, listInbox, listRuns } from "./lists.ts";
import { loadRun, readLog, readPayloads } from "./reads.ts";
import { appendText, commitRun, eraseRun, noteEvent, swapLease } from "./writes.ts";

export interface SqliteStoreOptions {
  /**
   * Which commits wait for the disk: all of them ("always", the default), or only those marked durable. With "durable"
   * a crashed process still loses nothing, but a power cut can lose the commits since the last durable one.
   */
  fsync?: "always" | "durable";
  /** How long to wait for another process's write. Default 10,000. */
  busyTimeoutMs?: number;
}

/** Keeps runs in one SQLite file, which the processes of one machine can share. Opens or creates it at once. */
export function sqliteStore(path: string, options: SqliteStoreOptions = {}): StoreWithLedger {
  const { fsync = "always", busyTimeoutMs = 10_000 } = options;
  checkArguments(path, fsync, busyTimeoutMs);
  const stray = unknownKey("sqliteStore", options, ["fsync", "busyTimeoutMs"]);
  if (stray) throw new PawlError("invalid_argument", stray);
  const file = resolve(path);
  const db = new Connection(file, busyTimeoutMs);
  const always = fsync === "always";

  return {
    ledger: sqliteLedger(db, always),

    commit: (commit) => db.write(always || commit.durable, () => commitRun(db, commit)),
    load: (runId) => db.read(() => loadRun(db, runId)),
    payloads: (runId, ids) => db.read(() => readPayloads(db, runId, ids)),
    events: (runId, skip) => db.read(() => readLog(db, "pawl_events", runId, skip)),
    note: (runId, note) => db.write(always || note.keep, () => noteEvent(db, runId, note)),
    // A power cut ends every process that could hold a lease on this file, so a lease needn't outlive one.
    swapLease: (runId, holder, next) => db.write(false, () => swapLease(db, runId, holder, next)),

    appendText: (runId, chunk) => db.write(false, () => appendText(db, runId, chunk)),
    text: (runId, skip) => db.read(() => readLog(db, "pawl_text", runId, skip)),

    due: (nowMs, page) => db.read(() => listDue(db, nowMs, page)),
    list: (filter, page) => db.read(() => listRuns(db, filter, page)),
    inbox: (filter, page) => db.read(() => listInbox(db, filter, page)),
    ended: (part, endedByMs, limit) => db.read(() => listEnded(db, part, endedByMs, limit)),
    erase: (runId, part) => db.write(always, () => eraseRun(db, runId, part)),

    verify: () =>
      db.write(false, () => {
        // Changes nothing, but fails on a file that can only be read.
        db.run("UPDATE pawl_schema SET version = version");
        return `SQLite at ${file}: ${always ? "every" : "each durable"} commit is on disk before it is acknowledged.`;
      }),
    close: async () => db.close(),
  };
}

function checkArguments(path: unknown, fsync: unknown, busyTimeoutMs: number): void {
  const refuse = (message: string): never => {
    throw new PawlError("invalid_argument", message);
  };
  if (path === ":memory:")
    refuse('sqliteStore keeps runs in a file. To keep them in memory, use memoryStore() from "pawl".');
  if (typeof path !== "string" || path === "" || /\0|^file:|^[a-z][a-z+]+:\/\//i.test(path)) {
    refuse('sqliteStore needs the path of a local file, such as "pawl.db". It takes no URL.');
  }
  if (fsync !== "always" && fsync !== "durable") refuse('The fsync option must be "always" or "durable".');
  if (!Number.isInteger(busyTimeoutMs) || busyTimeoutMs < 0 || busyTimeoutMs >= 2 ** 31) {
    refuse("The busyTimeoutMs option must be a whole number of milliseconds, zero or more.");
  }
}
