import { statSync } from "node:fs";
import { dirname } from "node:path";
import { messageOf, PawlError } from "../../base/errors.ts";
import { DatabaseSync, type DatabaseSyncInstance } from "./driver.ts";
import { hasResult } from "./failures.ts";
import { MIGRATIONS, SCHEMA_VERSION } from "./schema.ts";

export type Database = DatabaseSyncInstance;

/** Opens the file at an absolute path, or creates it. */
export function openDatabase(file: string): Database {
  // SQLite would wait for a lock by sleeping, and the lock's holder may need this very event loop to let go of it.
  return explaining(file, () => new DatabaseSync(file, { timeout: 0 }));
}

/** Readies an open file, creating or upgrading Pawl's tables. If it is locked, this throws SQLite's own error. */
export function setUp(database: Database, file: string): void {
  explaining(file, () => {
    // Without secure_delete, erased prompts stay readable in the file's free pages.
    database.exec("PRAGMA secure_delete = ON; PRAGMA fullfsync = ON; PRAGMA synchronous = FULL");
    // Before anything is written, so that a file which is refused is also unchanged.
    const isReady = versionOf(database, file) === SCHEMA_VERSION;
    database.exec("PRAGMA journal_mode = WAL");
    if (!isReady) inTransaction(database, () => migrate(database, file));
  });
}

export function inTransaction<T>(database: Database, work: () => T): T {
  database.exec("BEGIN IMMEDIATE");
  try {
    const result = work();
    database.exec("COMMIT");
    return result;
  } finally {
    // After some errors, such as a full disk, SQLite has rolled back already.
    if (database.isTransaction) database.exec("ROLLBACK");
  }
}

/** It reads the version again, under the write lock: another process may have done the job meanwhile. */
function migrate(database: Database, file: string): void {
  for (const migration of MIGRATIONS.slice(versionOf(database, file))) database.exec(migration);
  database.exec(`UPDATE pawl_schema SET version = ${SCHEMA_VERSION}`);
}

function versionOf(database: Database, file: string): number {
  if (database.prepare("SELECT 1 FROM sqlite_schema WHERE name = 'pawl_schema'").all().length === 0) return 0;
  const [{ version }] = database.prepare("SELECT version FROM pawl_schema").all() as [{ version: number }];
  if (version <= SCHEMA_VERSION) return version;
  throw new PawlError(
    "format_too_new",
    `${file} has schema version ${version}, and this version reads up to ${SCHEMA_VERSION}. Upgrade Pawl; the file is unchanged.`,
  );
}

function explaining<T>(file: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    if (error instanceof PawlError || hasResult(error, "busy")) throw error;
    const message = `Can't open the SQLite store at ${file}: ${explain(file, error)} Nothing was stored.`;
    throw new PawlError("store_unavailable", message, { cause: error });
  }
}

function explain(file: string, error: unknown): string {
  if (hasResult(error, "notADatabase")) return "it is not a SQLite database. Choose another path.";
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
