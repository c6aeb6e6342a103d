import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe } from "vitest";
import { memoryStore } from "../../persistence/memory/index.ts";
import type { StoreWithLedger } from "../../persistence/ports/ledger.ts";
import { startPgbouncer, startPostgres } from "./postgres.ts";
import { startCluster, startRedis, startSentinel } from "./redis.ts";
import {
  freshPostgres,
  freshPrefix,
  freshRedis,
  freshSqlite,
  openStore,
  type StoreDescription,
} from "./store-description.ts";

export type { StoreDescription };

export type SharedStoreKind = "sqlite" | "redis" | "valkey" | "cluster" | "sentinel" | "postgres" | "pgbouncer";
export type StoreKind = "memory" | SharedStoreKind;

/** A `describe` for each kind of store. In its tests, `open()` gives a fresh, empty store, which is closed for you. */
export function eachStore(
  define: (open: () => StoreWithLedger, kind: StoreKind) => void,
  kinds: StoreKind[] = ["memory", "sqlite", "redis"],
): void {
  for (const kind of kinds) {
    describe(kind, () => {
      if (kind === "memory") return define(memoryStore, kind);
      const { fresh, open } = useBackend(kind);
      define(() => open(fresh()), kind);
    });
  }
}

/**
 * A `describe` for each kind of store that processes can share. `fresh()` describes an empty one in plain JSON. Open it
 * here with `open`, any number of times, or in a child process with `openStore` from ./store-description.ts.
 */
export function eachSharedStore(
  define: (backend: ReturnType<typeof useBackend>, kind: SharedStoreKind) => void,
  kinds: SharedStoreKind[] = ["sqlite", "redis"],
): void {
  for (const kind of kinds) describe(kind, () => define(useBackend(kind), kind));
}

function useBackend(kind: SharedStoreKind) {
  const opened: StoreWithLedger[] = [];
  let backend: Awaited<ReturnType<typeof startBackend>> | undefined;
  beforeAll(async () => {
    backend = await startBackend(kind);
  });
  afterAll(async () => {
    await Promise.allSettled(opened.map((store) => store.close()));
    await backend?.stop();
  });
  return {
    fresh: (): StoreDescription => backend!.fresh(),
    open: (description: StoreDescription): StoreWithLedger => {
      const store = openStore(description);
      opened.push(store);
      return store;
    },
  };
}

async function startBackend(kind: SharedStoreKind): Promise<{ fresh(): StoreDescription; stop(): Promise<void> }> {
  if (kind === "sqlite") {
    const dir = mkdtempSync(join(tmpdir(), "pawl-sqlite-"));
    return { fresh: () => freshSqlite(dir), stop: async () => rmSync(dir, { recursive: true, force: true }) };
  }
  if (kind === "postgres" || kind === "pgbouncer") {
    const server = await startPostgres();
    const front = kind === "pgbouncer" ? await startPgbouncer(server) : server;
    return { fresh: () => freshPostgres(front.url), stop: () => front.stop().then(() => server.stop()) };
  }
  if (kind === "cluster") {
    const { nodes, stop } = await startCluster();
    return { fresh: () => ({ kind, nodes, prefix: freshPrefix() }), stop };
  }
  if (kind === "sentinel") {
    const { sentinels, name, stop } = await startSentinel();
    return { fresh: () => ({ kind, sentinels, name, prefix: freshPrefix() }), stop };
  }
  const server = await startRedis({ program: `${kind}-server` });
  return { fresh: () => freshRedis(server.url), stop: () => server.stop() };
}
