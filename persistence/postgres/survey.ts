// Whether a server can keep the store's promises, by its own settings.

import { PawlError } from "../../base/errors.ts";

const OLDEST_VERSION = 14;

const SETTINGS = [
  "server_version_num",
  "server_encoding",
  "fsync",
  "synchronous_commit",
  "synchronous_standby_names",
  "transaction_read_only",
];

export const SURVEY = `SELECT ${SETTINGS.map((name) => `current_setting('${name}')`).join(", ")}`;

export type ServerRow = [
  version: string,
  encoding: string,
  fsync: string,
  commits: string,
  standbys: string,
  readOnly: string,
];

/** Throws unless the server is fit to use. Describes its durability. */
export function checkServer(
  row: ServerRow,
  { schema, allowDataLoss }: { schema: string; allowDataLoss: boolean },
): string {
  const [versionNumber, encoding, fsync, commits, standbys, readOnly] = row;
  const version = Math.floor(Number(versionNumber) / 10_000);
  if (version < OLDEST_VERSION) refuse(`server is version ${version}. Use ${OLDEST_VERSION} or later.`);
  if (encoding !== "UTF8")
    refuse(`database has the encoding ${encoding}, which can't hold all text. Use one with ENCODING 'UTF8'.`);
  if (readOnly === "on") {
    throw new PawlError(
      "store_unavailable",
      "The Postgres server takes no writes. Connect to the primary, and not to a replica.",
    );
  }

  const place = `Postgres ${version}, in the schema "${schema}"`;
  if (fsync === "off") {
    if (allowDataLoss) return `${place}: fsync is off, so a power cut can lose runs and make a write tool run twice.`;
    refuse(
      "server has fsync off, so a power cut could make a write tool run twice. Set fsync = on, or pass allowDataLoss: true.",
    );
  }
  const which = commits === "off" ? "each durable commit" : "every commit";
  const failover = standbys
    ? "Durable commits also wait for the synchronous standbys."
    : "It names no synchronous standby, so a failover to a replica can lose the latest.";
  return `${place}: ${which} is on disk before it is acknowledged. ${failover}`;
}

function refuse(problem: string): never {
  throw new PawlError("store_unsafe", `The Postgres ${problem}`);
}
