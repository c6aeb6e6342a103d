// Version 0.1.0 listed no run by its correlation id. Nothing in a shard says whether that version ever wrote to it, so
// the first search goes through each shard's runs once. Every step can be repeated, by any number of processes.

import { correlationIdIn, correlationOf } from "../../../run/stored/correlation.ts";
import { unpack } from "../../exact-text.ts";
import { correlationScope } from "../../lanes.ts";
import type { Page, Row } from "../../ports/store.ts";
import type { Shard } from "../keys.ts";
import type { Server } from "../server.ts";
import { ADD_SCOPES, CORRELATED_RECORDS, IS_DONE, MARK_DONE } from "./scripts.ts";

const INDEXED_AT_ONCE = 200;

async function indexRuns(server: Server, shard: Shard, rows: Row[]): Promise<void> {
  const runs = rows.map(({ runId }) => shard.run(runId));
  const records = await server.read<string[]>(CORRELATED_RECORDS, runs, []);
  const touched = [shard.index];
  const scopes: string[] = [];
  for (const [at, run] of runs.entries()) {
    const id = correlationIdIn(unpack(records[at] ?? ""));
    if (id === undefined) continue;
    touched.push(run);
    scopes.push(correlationScope(correlationOf(id)));
  }
  if (scopes.length > 0) await server.write(ADD_SCOPES, touched, scopes);
}

/** `read` gives a page of all the shard's runs. */
export async function indexOlderRuns(
  server: Server,
  shard: Shard,
  read: (page: Page) => Promise<Row[]>,
): Promise<void> {
  if ((await server.read(IS_DONE, [shard.index], [])) === "done") return;
  let rows: Row[] = [];
  do {
    rows = await read({ limit: INDEXED_AT_ONCE, after: rows.at(-1)?.cursor });
    if (rows.length > 0) await indexRuns(server, shard, rows);
  } while (rows.length === INDEXED_AT_ONCE);
  await server.write(MARK_DONE, [shard.index], [], "fleeting");
}
