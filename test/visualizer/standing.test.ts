import { createHarness, memoryStore, workflow } from "pawl";
import { manualClock, scriptedModel } from "pawl/testing";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { booking } from "./cases.ts";
import { longWork, tokens } from "./long-work.ts";

function open() {
  const [clock, store] = [manualClock(), memoryStore()];
  const harness = createHarness({ workflows: [booking, ...longWork], store, clock, approver: () => "pending" });
  onTestFinished(harness.close);
  return { harness, clock, store };
}

test("a run stalls once a descendant's deadline has passed unnoticed, and no longer when it has been carried on", async () => {
  const { harness, clock } = open();
  const { runId, askedBy, expiresAt } = (await harness.run("curious", { job: "Ask" })) as any;
  expect((await harness.standing(runId)).stall).toBeUndefined();
  await clock.advance(Date.parse(expiresAt) - clock.now() + 5_000);
  expect((await harness.standing(runId)).stall).toEqual({ runId: askedBy, cause: "overdue", since: expiresAt });
  await harness.wait(runId);
  expect((await harness.standing(runId)).stall).toBeUndefined();
});

test("a standing names the owner and the thread, and says where the workflow is missing", async () => {
  const { harness, store, clock } = open();
  const owner = { tenant: "acme", actor: "user-1", thread: "c42" };
  const { runId } = await harness.run(booking, "A table.", owner);
  expect(await harness.standing(runId)).toMatchObject({ ...owner, isParked: false, isInLine: false });
  expect(await createHarness({ workflows: [], store, clock }).standing(runId)).toMatchObject({ isParked: true });
  await expect(harness.as({ tenant: "acme", actor: "user-2" }).standing(runId)).rejects.toMatchObject({
    code: "run_not_found",
  });
});

test("a call's token is given to its tenant's admins alone", async () => {
  const { harness } = open();
  const owner = { tenant: "acme", actor: "user-1" };
  const [{ runId, callId }] = ((await harness.run("lead", { job: "A film" }, owner)) as any).pending;
  const tokenFor = (caller) =>
    harness
      .as(caller)
      .completionToken(runId, callId)
      .catch(({ code }) => code);
  expect(await tokenFor({ ...owner, roles: ["admin"] })).toBe(tokens.at(-1));
  expect(await tokenFor(owner)).toBe("forbidden");
  expect(await tokenFor({ tenant: "other", actor: "user-1", roles: ["admin"] })).toBe("run_not_found");
});

test("a turn behind one that is at work has not stalled, although the process that started it has gone", async () => {
  const [clock, store] = [manualClock(), memoryStore()];
  let release;
  const held = new Promise<string>((resolve) => (release = resolve));
  const slow = workflow({ id: "slow", input: z.string(), prompt: String, model: scriptedModel(() => held) });
  const [harness, gone] = [0, 1].map(() => createHarness({ workflows: [slow], store, clock }));
  onTestFinished(() => (release("Done."), harness.close()));
  await harness.start(slow, "First", { thread: "c42" });
  const { runId } = await gone.start(slow, "Second", { thread: "c42" });
  await clock.advance(100);
  await gone.close();
  await clock.advance({ seconds: 12 });
  expect(await harness.standing(runId)).toMatchObject({ isInLine: true, stall: undefined });
});
