import { readdirSync, readFileSync } from "node:fs";
import { replay } from "pawl/replay";
import { manualClock } from "pawl/testing";
import { describe, expect, onTestFinished, test } from "vitest";
import { FORMAT } from "../../run/record.ts";
import { STATES } from "../../run/states.ts";
import { tickUntil } from "../fleet/fleet.ts";
import { eachSharedStore, type SharedStoreKind } from "../support/stores.ts";
import { restorePostgres, restoreRedis, restoreSqlite } from "./dumps.ts";
import { LONG, type Name, openSpecimens, RULED, SPECIMENS, TENANT, THREAD, WRITTEN_AT_MS } from "./specimens.ts";

const FIXTURES = new URL("../fixtures/", import.meta.url);
export const folders = readdirSync(FIXTURES).filter((name) => name.startsWith("format-"));

export function testFixtures(formats: string[], kinds: SharedStoreKind[]): void {
  for (const folder of formats) describe(folder, () => eachSharedStore(casesOf(folder), kinds));
}

function casesOf(folder: string): Parameters<typeof eachSharedStore>[0] {
  const fileOf = (name: string) => readFileSync(new URL(`${folder}/${name}`, FIXTURES), "utf8");

  return ({ fresh, open }, kind) => {
    const lines = fileOf(`${kind === "pgbouncer" ? "postgres" : kind}.expected.jsonl`)
      .trim()
      .split("\n");
    const { balance, ...runs } = Object.fromEntries(lines.map((line) => JSON.parse(line)));
    const names = Object.keys(runs) as Name[];

    async function restored() {
      const where = fresh();
      if (where.kind === "sqlite") restoreSqlite(where.path, fileOf("sqlite.sql"));
      if (where.kind === "redis") await restoreRedis(where.url, where.prefix, fileOf("redis.jsonl"));
      if (where.kind === "postgres") await restorePostgres(where.url, where.schema, fileOf("postgres.sql"));
      const [store, clock, errors] = [open(where), manualClock(WRITTEN_AT_MS), [] as Error[]];
      const app = openSpecimens(store, clock, false, { onError: (error) => errors.push(error) });
      onTestFinished(() => app.harness.close());
      return { ...app, store, clock, errors };
    }

    if (folder === `format-${FORMAT}`)
      test("there is a run in every state that a commit can leave it in", async () => {
        const { store } = await restored();
        const stored = await Promise.all(names.map((name) => store.load(runs[name].runId)));
        const states = new Set(stored.map((run) => JSON.parse(run!.record).state));
        // A run is first stored once it has been admitted or refused.
        expect(STATES.filter((state) => !states.has(state))).toEqual(["received"]);
      });

    test("each run's result and history, the lists, the inbox and the ledger read as they did", async () => {
      const { harness, ledger, read } = await restored();
      for (const name of names) expect({ [name]: await read(runs[name].runId) }).toMatchObject({ [name]: runs[name] });
      expect(await harness.get(runs.streamed.runId)).toMatchObject({ value: { at: new Date(WRITTEN_AT_MS) } });
      expect(await harness.runs.list({ tenant: TENANT, workflow: "specimen" })).toHaveLength(
        names.filter((name) => ![...RULED, ...LONG].includes(name)).length,
      );
      expect(await harness.approvals.list({ tenant: TENANT, role: "approver" })).toHaveLength(runs.waitingTurn ? 5 : 3);
      expect(await ledger.balance(TENANT)).toEqual(balance);
      expect(await harness.doctor({ models: false })).toMatchObject({ ok: true });
    });

    if (folder === "format-1")
      test("a run says that it can't be replayed", async () => {
        const { harness } = await restored();
        await expect(replay(harness, runs.streamed.runId)).rejects.toMatchObject({ code: "not_recorded" });
      });

    if (folder !== "format-1")
      test("a thread has its turns, and a name that was taken stays taken", async () => {
        const { harness, writes } = await restored();
        const owner = { tenant: TENANT, actor: "ada" };
        const turns = await harness.threads.turns(THREAD, owner);
        expect(turns.map(({ runId }) => runId)).toEqual([runs.firstTurn.runId, runs.waitingTurn.runId]);
        const texts = JSON.stringify(await harness.threads.messages(THREAD, owner));
        expect(texts).toMatch(/firstTurn.*Grüße.*waitingTurn/);
        expect((await harness.run("ruled", "ruledWrite", owner)).denials).toMatchObject([{ code: "duplicate_call" }]);
        expect(writes).toEqual([]);
      });

    test("each live run resumes to its end, and no write that may have happened runs again", async () => {
      const { harness, ledger, clock, approve, writes, errors } = await restored();
      await clock.advance({ minutes: 3 });
      harness.work();

      async function attend(runId: string): Promise<boolean> {
        const view = await harness.get(runId);
        if (view.status !== "waiting") return view.status !== "running";
        if (view.on === "approval") await approve(runId);
        else if (view.on === "clarification") await harness.answer(runId, "This one.");
        else if (view.on === "completion") await harness.complete(view.pending[0]!.token!, { output: true });
        else await harness.reconcile(runId, { callId: view.unknownWrites[0]!.callId, happened: true });
        return false;
      }
      const live = names.filter((name) => ["running", "waiting"].includes(runs[name].view.status));
      await tickUntil([{ clock }], async () =>
        (await Promise.all(live.map((name) => attend(runs[name].runId)))).every(Boolean),
      );

      for (const name of live)
        expect([name, (await harness.get(runs[name].runId)).status]).toEqual([name, SPECIMENS[name][1]]);
      expect(writes.sort()).toEqual(
        ["gatedWrite", "parent", "slowGuardrail", "slowReservation", "waitingTurn"].filter((name) => name in runs),
      );
      // The hold of a lost call lasts as long as the call might have.
      await clock.advance({ minutes: 35 });
      await tickUntil([{ clock }], async () => (await ledger.balance(TENANT)).held === 0);
      expect(errors).toEqual([]);
    });
  };
}
