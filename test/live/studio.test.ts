import { createHarness, memoryStore } from "pawl";
import { expect, test } from "vitest";
import { BILL, bills, refunds } from "../support/finance.ts";
import { longWork, tokens } from "../visualizer/long-work.ts";
import { fillShop, openShop, shopScript } from "../visualizer/shop.ts";
import { openPage } from "./studio/page.ts";

test("a refund is watched, stepped through, approved and accepted, and its HTML stays text", async () => {
  let release;
  const held = new Promise((resolve) => (release = resolve));
  const shop = openShop({ script: (call, index) => held.then(() => (shopScript as any)(call, index)) });
  const { page, studio, errors, urls, click, sees, isIn, region } = await openPage(shop);
  await sees("No runs yet");
  expect(page.url()).not.toContain("token");

  const html = '<img src="/pixel" onerror="document.title=1"><b>bold</b>';
  const { runId } = await shop.harness.start("support", `Refund A-1042, because ${html}\u202e05\u200b`);
  await click("link", runId);
  await click("link", "Chart and timeline");
  await isIn("invoking");
  expect(await page.locator('.taken[data-bundle="screening>dispatching"]').count()).toBe(0);
  release();
  await isIn("awaitingApproval");
  await page.locator('.taken[data-bundle="screening>dispatching"]').waitFor();

  await page.getByRole("listbox").press("Home");
  await isIn("admitted");
  await sees("Refund A-1042", region("Event"));
  await sees("0 of 20", region("Budget"));
  for (const state of ["routed", "prepared", "invoking"]) {
    await page.keyboard.press("ArrowDown");
    await isIn(state);
  }
  await sees("1 of 20", region("Budget"));

  await click("link", "Review the request");
  const args = page.getByRole("figure", { name: "Exact arguments" });
  expect(await args.locator("pre").innerText()).toContain(`${JSON.stringify(html).slice(0, -1)}U+202E05U+200B"`);
  await sees("Kettle", page.getByRole("figure", { name: "Evidence" }));
  expect(shop.refunds).toEqual([]);
  await click("button", "Approve");
  await click("link", "Watch the run");
  await click("link", "Chart and timeline");
  await isIn("accepted");
  await sees(`I've refunded order A-1042, because ${html}`, region("Outcome"));

  expect(shop.refunds).toEqual([{ orderId: "A-1042", cents: 4900, reason: `${html}\u202e05\u200b` }]);
  expect(await page.getByRole("option").count()).toBe((await shop.harness.history(runId)).length);
  expect(await page.locator("main img, main b").count()).toBe(0);
  expect(errors).toEqual([]);
  expect([...new Set(urls.map((url) => new URL(url).origin))]).toEqual([new URL(studio.url).origin]);
});

test("a reviewer named in the page is held to the role, revises the arguments, and rejects", async () => {
  const shop = openShop();
  const { runId } = await shop.harness.run("support", "Refund A-1042, because it leaks.");
  const { page, errors, click, sees } = await openPage(shop, { reviewer: {} });
  await click("link", "Inbox");
  await click("link", "Call refund");
  await click("button", "Approve");
  await sees("Say who is deciding");
  await page.getByLabel("Reviewer").fill("manager-2");
  await click("button", "Approve");
  await sees("It needs the role manager");

  await page.getByLabel("Roles").fill("clerk, manager");
  await page.getByText("Revise with other arguments").click();
  await page.getByLabel("Other arguments").fill('{ "orderId": "A-1042", "cents": 1250, "reason": "part" }');
  expect(await page.getByRole("button", { name: "Approve" }).isDisabled()).toBe(true);
  await click("button", "Revise");
  await sees("Sent back");
  await page.locator('.requests a[aria-current="false"]').click();
  await sees('"cents": 1250', page.getByRole("figure", { name: "Exact arguments" }));
  await click("button", "Reject");
  await sees("The decision is stored");

  const { denials } = await shop.harness.wait(runId);
  expect(denials.at(-1)).toMatchObject({ code: "approval_refused", args: { cents: 1250 } });
  expect([shop.refunds, errors]).toEqual([[], []]);
});

test("runs are paged and filtered, a failed check is explained, and an edge opens by keyboard", async () => {
  const shop = openShop();
  const results = await fillShop(shop, 56);
  const { page, errors, click, sees, region, hasRows } = await openPage(shop);
  await hasRows(50);
  await click("link", "Older");
  await hasRows(6);
  await page.getByLabel("Status").selectOption("transferred");
  await hasRows(8);
  await page.getByLabel("Actor").fill("customer-4");
  await page.keyboard.press("Enter");
  await hasRows(2);

  await click("link", results[3].runId);
  await click("link", "Chart and timeline");
  await click("option", "validating → recoverable");
  await sees("total_mismatch", page.getByRole("list", { name: "Checks" }));
  await sees("The lines add up to 1210 cents", region("Event"));

  await click("link", "Overview");
  await sees("the newest 56 runs");
  await sees("24 runs", region("Reasons"));
  await page.getByRole("button", { name: "recoverable to prepared" }).press("Enter");
  for (const words of ["mayRepair", "taken 24 times"]) await sees(words, page.getByRole("dialog"));
  await page.keyboard.press("Escape");
  await page.getByRole("dialog").waitFor({ state: "detached" });
  expect(errors).toEqual([]);
});

test("no view is wider than a phone, and the theme can be switched", async () => {
  const shop = openShop();
  const [word, thread] = ["x".repeat(100), "y".repeat(100)];
  const owner = { tenant: word, actor: word, thread };
  const { runId } = await shop.harness.run("support", `Refund A-1042, because ${word.repeat(5)}`, owner);
  const { page, click, sees } = await openPage(shop, { width: 360 });
  for (const [link, words] of [
    ["Runs", runId],
    [runId, "What was sent"],
    ["Chart and timeline", "Link to this event"],
    ["Review the request", "Exact arguments"],
    ["Threads", thread],
    [thread, "Turn 1"],
    ["Overview", "Where they stand"],
  ]) {
    await click("link", link);
    await sees(words);
    expect(await page.evaluate("document.documentElement.scrollWidth"), link).toBe(360);
  }
  const background = () => page.evaluate("getComputedStyle(document.body).backgroundColor");
  const before = await background();
  await click("button", "Switch theme");
  expect(await background()).not.toBe(before);
});

test("the page says what to do about an unknown run and an old link", async () => {
  const { page, studio, sees } = await openPage(openShop());
  await page.getByLabel("Go to run id").fill("run_absent");
  await page.keyboard.press("Enter");
  await sees("Check the id", page.getByRole("alert"));
  await page.goto(studio.url.replace(/=.*/, "=old"));
  await sees("Each start makes a new one", page.getByRole("alert"));
});

test("a run whose payloads are erased still has its status, its path and its timeline", async () => {
  const store = memoryStore();
  const shop = openShop({ store });
  const { runId } = await shop.harness.run("invoice", "Paper: 1200 + 8400");
  await store.erase(runId, "payloads");
  const { errors, click, sees, isIn, region, hasStatus } = await openPage(shop);
  await click("link", runId);
  await hasStatus("accepted");
  await click("link", "Chart and timeline");
  await isIn("accepted");
  await sees("no longer stored", region("Event"));
  await sees(await shop.harness.get(runId).then(JSON.stringify, ({ message }) => message), region("Outcome"));
  expect(errors).toEqual([]);
});

function openOffice() {
  return { harness: createHarness({ workflows: [refunds, bills], store: memoryStore(), approver: () => "pending" }) };
}

test("a correction that doesn't fit keeps its text and shows its defect, and the timeline has the one that does", async () => {
  const office = openOffice();
  const { runId } = await office.harness.run(bills, "scan");
  const { page, errors, click, sees, region } = await openPage(office);
  await click("link", "Inbox");
  await click("link", "Review a");
  await page.getByText("Correct the candidate").click();
  const editor = page.getByLabel("Corrected candidate");
  const withCents = (cents) => JSON.stringify({ ...BILL, lines: [BILL.lines[0], { cents }] });
  for (const [text, defect] of [
    ["{ half", "is not JSON"],
    ['{ "number": 12345678901234567891 }', "was not sent"],
    [withCents(-1), "A line is <b>negative</b>."],
  ]) {
    await editor.fill(text);
    await click("button", "Approve as corrected");
    await sees(defect, page.getByRole("alert"));
    // The page goes on asking for news, which must not undo what was typed.
    await page.waitForResponse(
      (response) => response.url().endsWith(`${runId}.1`) && response.request().method() === "GET",
    );
    expect(await editor.inputValue()).toBe(text);
  }
  await sees("lines.1.cents: 200 → -1", page.getByRole("figure", { name: "Your changes" }));
  expect(await page.locator("main b").count()).toBe(0);
  expect(await office.harness.approvals.list()).toHaveLength(1);

  await editor.fill(withCents(250));
  await click("button", "Approve as corrected");
  await click("link", "Watch the run");
  await click("link", "Chart and timeline");
  await click("option", "corrected and approved by manager-1");
  await sees("lines.1.cents: 200 → 250", region("Event"));
  expect(await office.harness.wait(runId)).toMatchObject({ value: JSON.parse(withCents(250)) });
  expect(errors).toEqual([]);
});

test("a vote is not shown as final, a referral says why, and a rule names no reviewer", async () => {
  const office = openOffice();
  const runs = [];
  for (const input of ["A1 40", "A2 9000", "A3 40"]) runs.push(await office.harness.run(refunds, input));
  const { page, errors, click, sees, region } = await openPage(office);
  await click("link", runs[0].runId);
  await click("link", "Chart and timeline");
  await click("option", "approved by the tool's rule, with no reviewer");
  await sees("approved_by_rule", region("Event"));
  await page.locator('.taken[data-bundle="reserving>screening"]').waitFor();

  await click("link", "Inbox");
  await page.locator(`.requests a[href*="${runs[2].runId}"]`).click();
  await sees("would pass the cap");
  await click("link", "0 of 2 approvals");
  await sees('"cents": 9000');
  await click("button", "Approve");
  await sees("stays open with 1 of 2 approvals (manager-1), 1 more needed", page.getByRole("status"));
  await click("button", "Back to the request");
  await click("button", "Approve");
  await sees("counts once", page.getByRole("alert"));
  await page.getByLabel("Reviewer").fill("manager-2");
  await click("button", "Approve");
  await click("link", "Watch the run");
  await click("link", "Chart and timeline");
  for (const words of ["vote 1, by manager-1", "approved by manager-1 and manager-2"]) await click("option", words);
  expect(errors).toEqual([]);
});

const openLongWork = () => ({
  harness: createHarness({ workflows: longWork, store: memoryStore(), approver: () => "pending" }),
});

test.each([1440, 390])("at %i px a tree is walked, and an approval in a child carries its root on", async (width) => {
  const { harness } = openLongWork();
  const { runId } = await harness.run("lead", { job: "A film" });
  const { page, errors, click, sees, isIn, region } = await openPage({ harness }, { width });
  await page.getByLabel("Workflow").selectOption("renderer");
  await expect
    .poll(() => page.locator("tbody tr").allInnerTexts())
    .toEqual([expect.stringContaining("renderer child")]);
  await page.locator("tbody a").click();
  await click("link", "Chart and timeline");
  await isIn("awaitingCompletion");
  await sees("Tool render: pending");
  await sees("<b>bold</b>", region("Outcome"));
  const rows = async () =>
    (await region("Tree").locator("> ul > li").allInnerTexts()).map((row) => row.replace(/\s+/g, " "));
  expect(await rows()).toEqual(
    [
      "lead waiting model calls 3 of 20",
      "payer c1 waiting model calls 1 of 3",
      "renderer c2 waiting model calls 1 of 4",
    ].map((start) => expect.stringContaining(start)),
  );
  expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(width);
  expect(await page.locator("main b").count()).toBe(0);
  expect(await page.content()).not.toContain(tokens.at(-1));

  // A child that has ended still shows what becomes of its tree.
  await harness.complete(tokens.at(-1), { output: { url: "film.mp4" } });
  await isIn("accepted");
  await harness.steer(runId, "Be <b>brief</b>.");
  await region("Tree").getByRole("link", { name: "lead" }).click();
  await click("link", "Chart and timeline");
  await click("option", "Steered");
  await sees("Be <b>brief</b>.", region("Event"));
  await click("option", "Child run payer started");
  await sees("model calls 3", region("Event"));

  await click("link", "Review the request");
  await sees("lead › payer", page.locator(".requests"));
  await page.getByRole("navigation", { name: "Ancestry" }).getByRole("link", { name: "lead" }).waitFor();
  await click("button", "Approve");
  await click("link", "Watch the run");
  await click("link", "Chart and timeline");
  await expect.poll(async () => (await rows())[0], { timeout: 60_000 }).toContain("lead accepted");
  expect(errors).toEqual([]);
});

test("the timeline tells of a compaction, and a run that stands alone has no tree", async () => {
  const { harness } = openLongWork();
  const { runId } = await harness.run("reader", { job: "A book" });
  const { click, sees, region } = await openPage({ harness });
  await click("link", runId);
  await click("link", "Chart and timeline");
  await click("option", "Compacted");
  await sees("to make room", region("Event"));
  expect(await region("Tree").count()).toBe(0);
});
