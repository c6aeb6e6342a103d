import { fork } from "node:child_process";
import { once } from "node:events";
import { manualClock, reply } from "pawl/testing";
import { expect, test } from "vitest";
import { refunds } from "../../support/finance.ts";
import { eachSharedStore } from "../../support/stores.ts";
import { booking, chat } from "../../visualizer/cases.ts";
import { longWork, tokens } from "../../visualizer/long-work.ts";
import { MANAGER, openShop } from "../../visualizer/shop.ts";
import { harnessOf, openPage } from "./page.ts";

test("a question is answered, also a child's from its root", async () => {
  const harness = harnessOf([booking, ...longWork]);
  const [own, root] = [await harness.run(booking, "A table."), await harness.run("curious", { job: "Ask" })];
  const { page, errors, click, sees, region, openRun, hasStatus } = await openPage({ harness });
  for (const [{ runId }, question] of [
    [own, "Which day?"],
    [root, "Which one?"],
  ] as const) {
    await openRun(runId);
    await sees(question, region("A question"));
    await click("button", "Answer");
    await sees("Write an answer first", page.getByRole("alert"));
    await page.getByLabel("Your answer").fill("Friday");
    await click("button", "Answer");
    await hasStatus("accepted");
  }
  expect([await harness.get(own.runId), errors]).toMatchObject([{ value: expect.stringContaining("Friday") }, []]);
});

test("a run stuck on an unknown write is counted in the overview, and reconciled from there", async () => {
  const harness = harnessOf([refunds]);
  const { runId } = await harness.run(refunds, "lost 40");
  const { page, errors, click, sees, region, hasStatus } = await openPage({ harness });
  await click("link", "Overview");
  await click("link", "outcome_unknown", region("Reasons"));
  await click("link", runId);
  await sees("The connection dropped.", region("refund may have happened"));
  const output = page.getByLabel("its output as JSON");
  await output.fill("{ half");
  await click("button", "It happened");
  await sees("The output is not JSON", page.getByRole("alert"));
  await output.fill('{ "refunded": "by hand" }');
  await click("button", "It happened");
  await hasStatus("accepted");
  await sees("vouched for by an operator", region("Outcome"));
  await sees("manager-1", region("Conversation"));
  expect([(await harness.get(runId)).receipts, errors]).toMatchObject([
    [{ output: { refunded: "by hand" }, reconciled: true }],
    [],
  ]);
});

test("a child's deferred call is completed from its root, and the page never gets the token", async () => {
  const harness = harnessOf(longWork);
  const [lead, picker] = [await harness.run("lead", { job: "A film" }), await harness.run("picker", { job: "One" })];
  const { page, click, sees, region, openRun, hasStatus } = await openPage({ harness });
  const bodies: Promise<string>[] = [];
  page.on("response", (response) => bodies.push(response.text().catch(() => "")));
  await openRun(lead.runId);
  const outcome = page.getByLabel("Its output as JSON");
  await outcome.fill('{ "url": 7 }');
  await click("button", "Complete");
  await sees("does not fit the tool", page.getByRole("alert"));
  await outcome.fill('{ "url": "film.mp4" }');
  await click("button", "Complete");
  await sees("Child run renderer was accepted", region("Conversation"));
  await sees("film.mp4", region("Conversation"));
  expect((await Promise.all(bodies)).join()).not.toContain(tokens.at(-1));

  await openRun(picker.runId);
  await region("pick is pending").getByRole("textbox").fill("Nobody chose.");
  await click("button", "It failed");
  await hasStatus("accepted");
  await sees("Nobody chose.", region("Outcome"));
});

test("a run is steered, cancelled or handed over", async () => {
  const shop = openShop();
  const waiting = () => shop.harness.run("support", "Refund A-1042, because it leaks.");
  const [steered, cancelled, handed] = [await waiting(), await waiting(), await waiting()];
  const { page, errors, click, sees, region, openRun, hasStatus } = await openPage(shop);
  await openRun(steered.runId);
  await page.getByText("Steer the run").click();
  await page.getByLabel("A message for the model").fill("Refund nothing.");
  await click("button", "Send");
  await hasStatus("accepted");
  await sees("Refund nothing.", region("Conversation").locator(".from-user"));

  await openRun(cancelled.runId);
  await page.getByText("Cancel the run").click();
  await page.getByLabel("Why").fill("Asked twice.");
  await click("button", "Cancel it");
  await hasStatus("cancelled");
  await sees("Asked twice.", region("Conversation"));
  expect(await region("Controls").count()).toBe(0);

  await openRun(handed.runId);
  await click("link", "Review the request");
  await page.getByText("Hand the run over").click();
  await page.getByLabel("New owner").fill("returns");
  await click("button", "Transfer");
  await sees("Handed over");
  expect(await shop.harness.wait(handed.runId)).toMatchObject({ status: "transferred", owner: "returns" });
  expect([shop.refunds, errors]).toEqual([[], []]);
});

test("a run that failed after its refund is forked once by a double click, and the fork leads back to it", async () => {
  const refund = reply.call("refund", { orderId: "A-1", cents: 4900, reason: "leak" });
  const shop = openShop({ script: [refund, reply.httpError(401), "It is refunded."] });
  const { runId } = await shop.harness.run("support", "Refund A-1.");
  const [{ id, digest }] = await shop.harness.approvals.list();
  await shop.harness.approvals.decide(id, { decision: "approve", digest, reviewer: MANAGER });
  await shop.harness.wait(runId);
  const { page, errors, click, sees, region, openRun, hasStatus } = await openPage(shop);
  await openRun(runId);
  await page.getByText("Fork the run").click();
  await page.getByRole("button", { name: "Fork it" }).dblclick();
  await hasStatus("accepted");
  for (const words of ["Refund A-1.", '"cents":4900', "R-1", "It is refunded."])
    await sees(words, region("Conversation"));
  await click("link", `Fork of ${runId}`);
  await hasStatus("failed");
  expect([(await shop.harness.runs.list()).length, shop.refunds.length, errors]).toEqual([2, 1, []]);
});

eachSharedStore(
  ({ fresh, open }) =>
    test("a run whose process was killed says that nobody drives it, and is carried on", async () => {
      const [store, clock] = [fresh(), manualClock()];
      const victim = fork(new URL("victim.ts", import.meta.url), [JSON.stringify(store)], {
        execArgv: ["--import", "tsx"],
      });
      const exited = once(victim, "exit");
      await Promise.race([once(victim, "message"), exited]);
      victim.kill("SIGKILL");
      expect(await exited).toEqual([null, "SIGKILL"]);

      const harness = harnessOf([chat], { store: open(store), clock });
      const { page, click, sees, region, hasStatus } = await openPage({ harness });
      await page.locator("tbody a").click();
      await sees("The run is at work");
      await clock.advance({ seconds: 15 });
      for (const words of ["Nobody drives this run", "has stopped", "pawl work"]) await sees(words, region("Stalled"));
      expect(await page.getByText("is at work").count()).toBe(0);
      await click("link", "Runs");
      await sees("stalled", page.locator("tbody"));
      await click("link", "Overview");
      await click("link", "driven by nobody");
      await page.locator("tbody a").click();
      await click("button", "Carry it on");
      await hasStatus("accepted");
    }),
  ["sqlite"],
);

test("a wait that is overdue says so, and looking at it fires nothing", async () => {
  const clock = manualClock();
  const harness = harnessOf([booking], { clock });
  const { runId } = await harness.run(booking, "A table.");
  await clock.advance({ days: 10 });
  const { click, sees, region, openRun, hasStatus } = await openPage({ harness });
  await openRun(runId);
  await sees("Nothing has fired its deadline", region("Stalled"));
  await hasStatus("waiting");
  await click("button", "Carry it on");
  await sees("clarification_expired", region("Outcome"));
});

test("a request's row has its arguments, and it says who asked and what a revision changed", async () => {
  const shop = openShop();
  for (const order of ["A-1", "A-2"])
    await shop.harness.run("support", `Refund ${order}, because it leaks.`, { actor: `owner-of-${order}` });
  const [{ id, digest, runId, args }] = (await shop.harness.approvals.list()).filter(
    ({ requester }) => requester === "owner-of-A-1",
  ) as any;
  const revision = { decision: "revise", args: { ...args, cents: 1250 }, note: "Only the lid." } as const;
  await shop.harness.approvals.decide(id, { ...revision, digest, reviewer: MANAGER });
  await shop.harness.wait(runId);
  const { page, click, sees, region } = await openPage(shop);
  await click("link", "Inbox");
  await click("link", /"orderId":"A-2","cents":4900.*asked by owner-of-A-2/);
  await sees("Refund A-2, because it leaks.", page.getByRole("figure", { name: "What the run was asked" }));
  expect(await region("Revision").count()).toBe(0);
  await click("link", '"orderId":"A-1","cents":1250');
  for (const words of ["manager-1", "Only the lid.", "cents: 4900 → 1250"]) await sees(words, region("Revision"));
});

test("the second click of a double click decides nothing on a form that has just appeared", async () => {
  const shop = openShop();
  const { runId } = await shop.harness.run("support", "Refund A-1, because it leaks.");
  const { page, click, sees, openRun } = await openPage(shop);
  await openRun(runId);
  await click("link", "Review the request");
  await page.getByRole("button", { name: "Approve" }).hover();
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  await page.getByRole("button", { name: "Reject" }).click({ timeout: 10_000 });
  await sees("Rejected");
  expect(shop.refunds).toEqual([]);
});
