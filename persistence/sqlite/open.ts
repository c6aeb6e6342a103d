import { statSync } from "node:fs";
import { dirname } from "node:path";
import Database from "libsql";
import { messageOf, PawlError } from "../../contract/errors.ts";
import { SCHEMA, SCHEMA_VERSION } from "./schema.ts";

const PAUSE_MS = 5;

export function codeOf(error: unknown): string {
  return error instanceof Error && "code" in error ? String(error.code) : "";
}

/** Opens the file at an absolute path, creating it and Pawl's tables if need be. */
export function openDatabase(file: string, busyTimeoutMs: number): Database.Database {
  let database: Database.Database | undefined;
  try {
    database = new Database(file);
    // Without secure_delete, erased prompts stay readable in the file's free pages.
    database.exec(`PRAGMA busy_timeout = ${busyTimeoutMs}; PRAGMA secure_delete = ON; PRAGMA fullfsync = ON`);
    // Before anything is written, so that a file which is refused is also unchanged.
    const isReady = hasSchema(database, file);
    switchToWal(database, busyTimeoutMs);
    if (!isReady) {
      database.exec("BEGIN IMMEDIATE");
      if (!hasSchema(database, file)) database.exec(SCHEMA);
      database.exec("COMMIT");
    }
    return database;
  } catch (error) {
    database?.close();
    if (error instanceof PawlError) throw error;
    const message = `Can't open the SQLite store at ${file}: ${explain(file, error)} Nothing was stored.`;
    throw new PawlError("store_unavailable", message, { cause: error });
  }
}

function hasSchema(database: Database.Database, file: string): boolean {
  if (database.prepare("SELECT 1 FROM sqlite_schema WHERE name = 'pawl_schema'").all().length === 0) return false;
  const [{ version }] = database.prepare("SELECT version FROM pawl_schema").all() as [{ version: number }];
  if (version <= SCHEMA_VERSION) return true;
  throw new PawlError(
    "format_too_new",
    `${file} has schema version ${version}, and this version reads up to ${SCHEMA_VERSION}. Upgrade Pawl; the file is unchanged.`,
  );
}

// When two processes switch a new file at once, SQLite fails one of them without waiting out the busy timeout.
function switchToWal(database: Database.Database, busyTimeoutMs: number): void {
  for (let waitedMs = 0; ; waitedMs += PAUSE_MS) {
    try {
      return void database.exec("PRAGMA journal_mode = WAL");
    } catch (error) {
      if (!codeOf(error).startsWith("SQLITE_BUSY") || waitedMs >= busyTimeoutMs) throw error;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, PAUSE_MS);
    }
  }
}

function explain(file: string, error: unknown): string {
  if (codeOf(error) === "SQLITE_NOTADB") return "it is not a SQLite database. Choose another path.";
  if (!isFolder(dirname(file))) return `there is no folder ${dirname(file)}. Create it, or choose another path.`;
  if (isFolder(file)) return "it is a folder. Give the path of a file, such as pawl.db.";
  return `${messageOf(error)}. Check that the file is intact, and that this user may write to it and to its folder.`;
}

function isFolder(path: string): boolean {
  try {
    return statSync(path).isDirectory();
  } catch {
    return false;
  }
}
