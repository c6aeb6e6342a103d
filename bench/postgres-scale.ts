// npx tsx bench/postgres-scale.ts [--runs 1000000]
// What a page of each list costs on Postgres with 1,000,000 stored runs, against 1,000.

import { cpus, loadavg } from "node:os";
import { parseArgs } from "node:util";
import type { Store } from "pawl";
import { postgresStore } from "pawl/postgres";
import { z } from "zod";
import { cursorAt } from "../persistence/paging.ts";
import { type PostgresServer, startPostgres } from "../test/support/postgres.ts";

const FEW = 1_000;
const ROUNDS = 200;
const WARM_UP_ROUNDS = 20;
const PAGE = { limit: 20 };
const MOST_RATIO = 2;
const SPAN_MS = 1e9;

/**
 * Rows are written in bulk, with short records, since no list reads a record. Half of the runs have ended, a quarter wait
 * for an approval, and a quarter are due. They have three tenants. The oldest 20 are of a workflow that has no others.
 */
function fillSql(schema: string, count: number): string {
  const status = "(ARRAY['accepted', 'waiting', 'accepted', 'running'])[n % 4 + 1]";
  const runs = `(SELECT n, 'run_' || md5(n::text) AS id, n * ${SPAN_MS / count} AS at, ${status} AS status,
    'tenant-' || n % 3 AS tenant, 'actor-' || n % 5 AS actor, CASE WHEN n <= 20 THEN 'rare' ELSE 'usual' END AS workflow
    FROM generate_series(1, ${count}::bigint) AS n) AS made`;
  const ended = "CASE status WHEN 'accepted' THEN at END";
  return `
    INSERT INTO ${schema}.pawl_runs (run_id, version, commits, entries, due_at_ms, ended_at_ms, has_home, record)
    SELECT id, 1, '{}', 0, CASE status WHEN 'running' THEN at WHEN 'waiting' THEN at + ${SPAN_MS} END, ${ended}, false,
      repeat('x', 200) FROM ${runs};
    INSERT INTO ${schema}.pawl_listings SELECT n, id, tenant, workflow, actor, NULL, status, at, ${ended},
      json_build_object('tenant', tenant, 'workflow', workflow, 'actor', actor) FROM ${runs};
    INSERT INTO ${schema}.pawl_inbox SELECT id, id, tenant, 'approver', at, 'approver', repeat('x', 200) FROM ${runs}
    WHERE status = 'waiting';
    ANALYZE ${schema}.pawl_runs, ${schema}.pawl_listings, ${schema}.pawl_inbox`;
}

const HALFWAY = { ...PAGE, after: cursorAt({ atMs: SPAN_MS / 2, runId: "", id: "" }) };

const LISTS: Record<string, (store: Store) => Promise<unknown[]>> = {
  "the newest runs": (store) => store.list({}, PAGE),
  "runs from halfway down": (store) => store.list({}, HALFWAY),
  "one customer's runs": (store) => store.list({ tenant: "tenant-1", actor: "actor-1" }, PAGE),
  "a rare workflow's runs": (store) => store.list({ workflow: "rare" }, PAGE),
  "a tenant's waiting runs": (store) => store.list({ tenant: "tenant-1", status: "waiting" }, PAGE),
  "the inbox": (store) => store.inbox({}, PAGE),
  "a reviewer's inbox": (store) => store.inbox({ tenant: "tenant-1", audiences: ["approver", "admin"] }, HALFWAY),
  "due runs": (store) => store.due(SPAN_MS, PAGE),
  "runs past retention": (store) => store.ended("run", SPAN_MS, PAGE.limit),
};

async function filled(server: PostgresServer, schema: string, count: number): Promise<Store> {
  const store = postgresStore(server.url, { schema });
  await store.verify();
  await server.query(fillSql(schema, count));
  return store;
}

/** The median for each store, in ms. The rounds alternate between them. */
async function mediansOf(read: (store: Store) => Promise<unknown[]>, stores: Store[]): Promise<number[]> {
  const sides = stores.map((store) => ({ store, samples: [] as number[] }));
  for (let at = -WARM_UP_ROUNDS; at < ROUNDS; at++) {
    for (const { store, samples } of at % 2 ? sides : sides.toReversed()) {
      const startedAtMs = performance.now();
      const { length } = await read(store);
      if (at >= 0) samples.push(performance.now() - startedAtMs);
      if (length !== PAGE.limit) throw new Error(`A page had ${length} rows.`);
    }
  }
  return sides.map(({ samples }) => samples.sort((a, b) => a - b)[ROUNDS >> 1] ?? 0);
}

const { values } = parseArgs({ options: { runs: { type: "string", default: "1000000" } } });
const many = z.coerce.number().int().min(FEW).parse(values.runs);
const server = await startPostgres({ shared_buffers: "1GB", max_wal_size: "8GB" });
try {
  const stores = [await filled(server, "few", FEW), await filled(server, "many", many)];
  const rows = [];
  for (const [list, read] of Object.entries(LISTS)) {
    const [few = 0, lots = 0] = await mediansOf(read, stores);
    const [withFew, withMany, ratio = 0] = [few, lots, lots / few].map((value) => Number(value.toFixed(2)));
    rows.push({ list, [`ms with ${FEW}`]: withFew, [`ms with ${many}`]: withMany, ratio });
  }
  console.table(rows);
  console.log(await stores[0]?.verify());
  console.log(`Node ${process.version}, ${cpus().length} x ${cpus()[0]?.model}, load ${loadavg()[0]?.toFixed(1)}`);
  await Promise.all(stores.map((store) => store.close()));
  if (rows.some(({ ratio }) => ratio > MOST_RATIO)) {
    console.log(`Missed: a ratio is above ${MOST_RATIO}.`);
    process.exitCode = 1;
  }
} finally {
  await server.stop();
}
