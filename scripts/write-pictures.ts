// npm run pictures
// Writes the docs' pictures: the chart, and the studio on a run of a scripted model.

import { mkdirSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { listPrices } from "../integrations/prices/index.ts";
import { launchBrowser } from "../test/support/browser.ts";
import { fillShop, MANAGER, openShop } from "../test/visualizer/shop.ts";
import { svgDiagram } from "../visualizer/diagram.ts";
import { startStudio } from "../visualizer/server.ts";
import "./build-studio.ts";

const FOLDER = fileURLToPath(new URL("../docs/images/", import.meta.url));

mkdirSync(FOLDER, { recursive: true });
writeFileSync(`${FOLDER}chart.svg`, `${svgDiagram()}\n`);

const shop = openShop({ price: listPrices({ overrides: { "scripted/*": { input: 3, output: 15 } } }) });
const { harness } = shop;
await fillShop(shop);
const { runId } = await harness.run("support", "Refund order A-1042, because the kettle leaks.");
for (const { id, digest } of await harness.approvals.list({ runId }))
  await harness.approvals.decide(id, { decision: "approve", digest, reviewer: MANAGER });
await harness.wait(runId);

const studio = await startStudio(harness);
const browser = await launchBrowser();
try {
  const page = await browser.newPage({ viewport: { width: 1440, height: 940 }, deviceScaleFactor: 1.5 });
  await page.goto(studio.url);
  await page.getByRole("link", { name: runId }).click();
  await page.getByRole("region", { name: "Conversation" }).waitFor();
  await page.screenshot({ path: `${FOLDER}studio.png` });
  await page.getByRole("link", { name: "Chart and timeline" }).click();
  await page.getByRole("region", { name: "Event" }).getByText("I've refunded").waitFor();
  await page.screenshot({ path: `${FOLDER}studio-chart.png` });
} finally {
  await browser.close();
  await studio.close();
  await harness.close();
}
