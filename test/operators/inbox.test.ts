import { createHarness, memoryStore, type Store, workflow } from "pawl";
import { manualClock, scriptedModel } from "pawl/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { counted } from "../fleet/fleet.ts";
import { eachStore } from "../support/stores.ts";

const reviewed = (id: string, role: string, expiresInMs: number) =>
  workflow({
    id,
    input: z.string(),
    prompt: String,
    checks: (check) => [check.review()],
    approval: { role, expiresInMs },
  });

function office(inner: Store) {
  const [store, clock] = [counted(inner), manualClock()];
  const workflows = [reviewed("refund", "manager", 3_600_000), reviewed("post", "editor", 7_200_000)];
  const model = scriptedModel(() => "A draft.");
  return { store, clock, harness: createHarness({ workflows, model, store, clock, approver: () => "pending" }) };
}

eachStore(
  (open) => {
    test("the summary counts what a viewer could list, by workflow, from the inbox alone", async () => {
      const { harness, store, clock } = office(open());
      const ids: string[] = [];
      for (const [flow, tenant, actor] of [
        ["refund", "globex", "ada"],
        ["post", "acme", "ada"],
        ["refund", "acme", "mo"],
        ["refund", "acme", "ada"],
      ]) {
        ids.push((await harness.run(flow!, "Please.", { tenant, actor })).runId);
        await clock.advance({ minutes: 1 });
      }

      const before = { ...store.counts };
      const [openedAt, expiresAt] = ["2030-01-01T00:00:00.000Z", "2030-01-01T01:00:00.000Z"];
      expect(await harness.approvals.summary()).toEqual([
        { workflow: "refund", open: 3, oldest: { id: `${ids[0]}.1`, runId: ids[0], openedAt, expiresAt } },
        { workflow: "post", open: 1, oldest: expect.objectContaining({ runId: ids[1] }) },
      ]);
      expect(store.counts).toEqual({ ...before, inbox: 1 });
      expect(await harness.approvals.summary({ tenant: "acme", role: "manager" })).toMatchObject([{ open: 2 }]);
      // Nobody reviews their own request.
      expect(await harness.as({ tenant: "acme", actor: "mo", roles: ["manager"] }).approvals.summary()).toMatchObject([
        { workflow: "refund", open: 1, oldest: { runId: ids[3] } },
      ]);
      expect(await harness.as({ tenant: "acme", actor: "ada" }).approvals.summary()).toEqual([]);

      await clock.advance({ hours: 1 });
      expect(await harness.approvals.summary()).toMatchObject([{ workflow: "post", open: 1 }]);
    });
  },
  ["memory", "sqlite", "redis", "cluster"],
);

test("it counts past a page", async () => {
  const { harness } = office(memoryStore());
  for (let at = 0; at < 1_010; at++) await harness.run("post", "Please.");
  expect(await harness.approvals.summary()).toMatchObject([{ open: 1_010 }]);
});
