import { postgresStore } from "pawl/postgres";
import { exportRun, replayAll, replayFile } from "pawl/replay";
import { reply, scriptedModel } from "pawl/testing";
import { afterAll, expect, test } from "vitest";
import { clerk, desk, shop } from "../../replay/setup.ts";
import { startPostgres } from "../../support/postgres.ts";

const server = await startPostgres();
afterAll(() => server.stop());

test("a transactional write, a fork and a thread replay from Postgres, and nothing is written again", async () => {
  await server.query("CREATE TABLE refunds (id text)");
  const run = async ({ order }, { tx }) => (await tx.query("INSERT INTO refunds VALUES ($1)", [order])).rowCount;
  const made = (instructions: string) => shop({ transactional: true, run }, { instructions });
  let calls = 0;
  const { harness, decide, writes } = desk(
    [made("Help.")],
    (call) => (++calls === 2 ? reply.httpError(401) : clerk(call)),
    {
      store: postgresStore(server.url),
    },
  );
  const failed = await decide((await harness.run("shop", "Refund A1")).runId);
  const fork = await harness.wait((await harness.fork(failed.runId)).runId);
  const turn = await decide((await harness.run("shop", "Refund B2", { thread: "t" })).runId);
  expect([failed.status, fork.status, turn.status]).toEqual(["failed", "accepted", "accepted"]);
  const written = writes.length;

  expect((await replayAll(harness)).verdicts).toMatchObject({ same: 3 });
  const live = { workflow: made("Be brief."), model: scriptedModel(clerk), limit: { modelCalls: 10 } };
  expect((await replayAll(harness, {}, live)).outcomes.after).toEqual({ accepted: 3 });
  const file = await exportRun(harness, fork.runId);
  expect((await replayFile(file, { workflow: made("Help.") })).verdict).toBe("same");

  expect(await server.query("SELECT id FROM refunds ORDER BY id")).toEqual([{ id: "A1" }, { id: "B2" }]);
  expect(writes).toHaveLength(written);
});
