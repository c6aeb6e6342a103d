import { expect, test } from "vitest";
import { counting, latch, rig } from "./rig.ts";

test("a run that has cancelled another is stored before it loads its context, so a crash there loses neither", async () => {
  const loading = latch<never>();
  const flow = counting({ requires: { vague: (text) => text !== "some" || "Which?" }, context: loading.wait });
  const { run, harness, clock } = rig(flow);
  const old = await run("some");
  await clock.advance(1);
  void run("goats", { supersedes: old.runId });
  await loading.entered;
  await clock.advance(0);
  expect(await harness.runs.list()).toMatchObject([{ status: "running" }, { status: "cancelled" }]);
});
