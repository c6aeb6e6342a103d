import { workflow } from "pawl";
import { scriptedModel } from "pawl/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { fillShop, openShop } from "../../visualizer/shop.ts";
import { harnessOf, openPage, PATIENT } from "./page.ts";

test("every figure of the overview leads to exactly its runs, whatever has happened since", async () => {
  const shop = openShop();
  const results = await fillShop(shop, 14);
  const ofCases = (...cases) => results.flatMap(({ runId }, at) => (cases.includes(at % 7) ? runId : [])).sort();
  const { page, errors, click, sees, region, hasRows } = await openPage(shop);
  const listed = () =>
    page
      .locator("tbody a")
      .allInnerTexts()
      .then((ids) => ids.sort());
  async function leadsTo(choose: () => Promise<unknown>, runIds: string[]) {
    await choose();
    await expect.poll(listed, PATIENT).toEqual(runIds);
    await page.goBack();
  }
  await click("link", "Overview");
  await sees("the newest 14 runs");
  const figures = page.locator(".tallies a");
  expect(await figures.count()).toBe(8);
  for (const figure of await figures.all()) {
    const count = Number(/(\d+) runs?$/.exec((await figure.innerText()).trim())![1]);
    await figure.click();
    await hasRows(count);
    await page.goBack();
  }
  await leadsTo(() => click("link", "total_mismatch", region("Reasons")), ofCases(2, 3, 5));
  await leadsTo(() => page.locator(".state[data-state=rejected]").click(), ofCases(6));
  await page.getByRole("button", { name: "recoverable to prepared" }).press("Enter");
  await leadsTo(() => click("link", "in 6 runs"), ofCases(2, 3, 5));

  await sees("the newest 14 runs");
  await shop.harness.cancel(results[4]!.runId);
  await fillShop(shop);
  await leadsTo(() => click("link", "waiting", region("Where they stand")), ofCases(4, 5));
  expect(errors).toEqual([]);
});

test("the overview leaves no reason out, however many there are", async () => {
  const codes = Array.from({ length: 14 }, (_, at) => `rule_${at}`);
  const strict = workflow({
    id: "strict",
    input: z.string(),
    prompt: (text) => text,
    checks: (check) => codes.map((code) => check.policy(code, () => "No.")),
    model: scriptedModel(["Yes."]),
  });
  const harness = harnessOf([strict]);
  await harness.run(strict, "May I?");
  const { click, region } = await openPage({ harness });
  await click("link", "Overview");
  await expect.poll(() => region("Reasons").locator("code").allInnerTexts(), PATIENT).toEqual(codes);
});

test("an old link is refused in its own tab alone", async () => {
  const shop = openShop();
  const { runId } = await shop.harness.run("support", "Where is A-1?");
  const { page, context, studio, errors, click, sees, region } = await openPage(shop);
  await sees(runId);
  const other = await context.newPage();
  await other.goto(studio.url.replace(/=.*/, "=old"));
  await sees("Each start makes a new one", other.getByRole("alert"));
  await page.reload();
  await click("link", runId);
  await sees("was delivered", region("Conversation"));
  expect(errors).toEqual([]);
});

test("Back keeps the place, a reload keeps the event, and the last page keeps the filters", async () => {
  const shop = openShop();
  for (let at = 0; at < 50; at++) await shop.harness.run("invoice", "Paper: 1 + 2", { actor: "clerk" });
  await shop.harness.run("support", "Where is A-1?");
  const { page, context, click, sees, isIn, region, hasRows } = await openPage(shop);
  await page.getByLabel("Workflow").selectOption("invoice");
  await expect.poll(() => page.locator("tbody tr", { hasText: "clerk" }).count(), PATIENT).toBe(50);
  expect(await page.getByRole("link", { name: "Older" }).count()).toBe(0);

  const row = page.locator("tbody a").nth(40);
  await row.scrollIntoViewIfNeeded();
  const place = await page.evaluate("scrollY");
  await row.click();
  await sees("What was sent");
  await page.goBack();
  await hasRows(50);
  expect(place).toBeGreaterThan(0);
  expect([await page.evaluate("scrollY"), await page.getByLabel("Workflow").inputValue()]).toEqual([place, "invoice"]);

  const list = page.url();
  await row.click();
  await click("link", "Chart and timeline");
  await click("option", "routed → prepared");
  await page.waitForURL(/event=3$/);
  await page.reload();
  await isIn("prepared");
  const other = await context.newPage();
  await other.goto(
    await region("Event")
      .getByRole("link", { name: "Link to this event" })
      .evaluate((link: any) => link.href),
  );
  await sees("routed → prepared", other.getByRole("option", { selected: true }));

  const { cursor } = (await shop.harness.runs.list({ workflow: "invoice" })).at(-1)!;
  await page.goto(`${list}&after=${encodeURIComponent(cursor)}`);
  await sees("Nothing older");
  await click("link", "Newest");
  await hasRows(50);
  expect(page.url()).toBe(list);
});
