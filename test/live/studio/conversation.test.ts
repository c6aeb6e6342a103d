import { memoryStore } from "pawl";
import { listPrices } from "pawl/prices";
import { reply } from "pawl/testing";
import { expect, onTestFinished, test } from "vitest";
import { startProviderServer } from "../../support/provider-server.ts";
import { chat, claim, digest, HTML } from "../../visualizer/cases.ts";
import { openShop, shopScript } from "../../visualizer/shop.ts";
import { harnessOf, openPage, PATIENT } from "./page.ts";

const headingsIn = (conversation) =>
  conversation
    .locator("h3")
    .allInnerTexts()
    .then((all) => all.map((one) => one.trim()));

test("a run opens on its conversation, with the failed check and the repair in their place", async () => {
  const shop = openShop({ price: listPrices({ overrides: { "scripted/*": { input: 1, output: 10 } } }) });
  const { runId } = await shop.harness.run("invoice", "Printing, with a discount: 15000 + 4200");
  const { page, errors, click, sees, region } = await openPage(shop);
  await click("link", runId);
  await expect
    .poll(() => headingsIn(region("Conversation")), PATIENT)
    .toEqual(["System", "User", "Call 1", "Checks failed", "Repair 1 of 2", "User", "Call 2 · repair", "Accepted"]);
  await sees("The lines add up to 19200 cents", region("Conversation").locator(".happening"));
  const usages = (await shop.harness.history(runId)).flatMap(({ usage }) => usage ?? []);
  for (const [at, { inputTokens, outputTokens }] of usages.entries())
    await sees(
      `${inputTokens} tokens in, ${outputTokens} out · $${(inputTokens + 10 * outputTokens) / 1e6}`,
      page.getByRole("article", { name: `Call ${at + 1}` }),
    );
  expect([usages.length, errors]).toEqual([2, []]);
});

test("a conversation that is followed as it grows is the one that is read afterwards", async () => {
  const gates = Array.from({ length: 3 }, () => {
    let open;
    return { isOpen: new Promise((resolve) => (open = resolve)), open };
  });
  const shop = openShop({ script: (call, at) => gates[at]!.isOpen.then(() => (shopScript as any)(call, at)) });
  const { runId } = await shop.harness.start("support", "Refund A-1042, because it leaks.");
  const { page, click, sees, region, openRun, hasStatus } = await openPage(shop);
  await openRun(runId);
  for (const at of [0, 1]) {
    await sees("No reply is recorded yet", page.getByRole("article", { name: `Call ${at + 1}` }));
    gates[at]!.open();
  }
  await hasStatus("waiting");
  await shop.harness.steer(runId, "Never mind.");
  gates[2]!.open();
  await hasStatus("accepted");
  const followed = await region("Conversation").innerText();
  for (const words of ["Tool lookUpOrder returned", "Kettle", "Tool refund denied", "Never mind."])
    expect(followed).toContain(words);
  await page.reload();
  expect(await region("Conversation").innerText()).toBe(followed);
  await click("link", /^\+/, region("Conversation"));
  await sees("prepared → invoking", region("Event"));
});

test("images are drawn from their bytes, no address is fetched, and markup stays text", async () => {
  const outside = await startProviderServer(() => ({}));
  onTestFinished(outside.stop);
  const harness = harnessOf([claim]);
  const { runId } = await harness.run(claim, { note: HTML, address: `${outside.baseURL}/photo.png` });
  const { page, studio, errors, urls, click, sees, region, openRun } = await openPage({ harness });
  await openRun(runId);
  const drawn = (within) => () =>
    within
      .locator("canvas")
      .evaluateAll((all) => all.map((one) => [one.width, ...one.getContext("2d").getImageData(0, 0, 1, 1).data]));
  const both = [
    [240, 200, 60, 40, 255],
    [120, 0, 128, 0, 255],
  ];
  await expect.poll(drawn(region("Conversation")), PATIENT).toEqual(both);
  for (const words of ["can't be drawn", `not fetched: ${outside.baseURL}/photo.png`, `"Replace" it. ${HTML}`])
    await sees(words, region("Conversation"));
  await click("link", "What was sent", page.getByRole("article", { name: "Call 2" }));
  await expect.poll(drawn(page.getByRole("dialog")), PATIENT).toEqual(both);

  expect(await page.locator("main img, main svg, main script, pre b").count()).toBe(0);
  expect([outside.requests, errors]).toEqual([[], []]);
  expect([...new Set(urls.map((url) => new URL(url).origin))]).toEqual([new URL(studio.url).origin]);
});

test("a long text is abridged until all of it is asked for, and a long request folds what is not new", async () => {
  const shop = openShop({ script: (_, at) => (at < 8 ? reply.call("lookUpOrder", { orderId: `A-${at}` }) : "Done.") });
  const { runId } = await shop.harness.run("research", `${"word ".repeat(1_000)}the end`);
  const { page, click, sees, region, openRun } = await openPage(shop);
  await openRun(runId);
  const prompt = region("Conversation").locator(".from-user");
  expect(await prompt.innerText()).not.toContain("the end");
  await click("button", "Show all", prompt);
  await sees("the end", prompt);
  await click("link", "What was sent", page.getByRole("article", { name: "Call 9" }));
  await sees("15 messages, as in the call before");
  expect(await region("Messages").locator("article").count()).toBe(2);
  await page.reload();
  await sees("17 messages, 2 new", page.getByRole("dialog"));
});

test("a degraded and a transferred run say all that `pawl explain` does", async () => {
  const store = memoryStore();
  const degraded = await harnessOf([digest], { store }).run(digest, "The ferry is back.");
  const shop = openShop({ store });
  const transferred = await shop.harness.run("invoice", "A smudged scan: 900 + 310", { correlationId: "order-7" });
  const { sees, region, openRun } = await openPage(shop);
  await openRun(degraded.runId);
  for (const words of [
    "This is the opening, not a summary.",
    "summary, topics",
    "excerpt",
    "quota_exhausted",
    "The ferry is back.",
  ])
    await sees(words, region("Outcome"));
  await sees("quota_exhausted", region("Conversation").getByRole("article", { name: "Call 1" }));
  await openRun(transferred.runId);
  for (const words of [
    "accounts",
    "Decide how this request should end.",
    "no_progress",
    "total_mismatch",
    '"totalCents": 1710',
  ])
    await sees(words, region("Outcome"));
  await sees("correlation order-7");
});

test("threads are listed by owner, and a thread's turns lead to their runs and back", async () => {
  const harness = harnessOf([chat]);
  const thread = "../a b?&<b>";
  for (const said of ["Hello.", HTML]) await harness.run(chat, said, { thread, tenant: "acme", actor: "user-1" });
  await harness.run(chat, "Another's words.", { thread, tenant: "acme", actor: "user-2" });
  const { page, errors, click, sees, region, hasRows } = await openPage({ harness });
  await click("link", "Threads");
  await hasRows(2);
  await page.getByLabel("Actor").fill("user-1");
  await page.keyboard.press("Enter");
  await hasRows(1);
  await click("link", thread);
  for (const words of [HTML, "That was message 2.", "accepted"]) await sees(words, region("Turn 2"));
  expect(await page.locator("main").innerText()).not.toContain("Another's");

  await click("link", "See its run", region("Turn 2"));
  await click("link", "What was sent");
  await sees("4 messages, 2 new");
  await page.keyboard.press("Escape");
  await click("link", "In thread");
  await sees("Hello.", region("Turn 1"));
  expect([await page.locator("main img, main b").count(), errors]).toEqual([0, []]);
});
