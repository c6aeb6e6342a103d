import { createHarness, memoryStore } from "pawl";
import { afterAll, expect, onTestFinished } from "vitest";
import { startStudio } from "../../../visualizer/server.ts";
import { launchBrowser } from "../../support/browser.ts";
import { MANAGER } from "../../visualizer/shop.ts";

const browser = await launchBrowser();
afterAll(() => browser.close());

export const PATIENT = { timeout: 30_000 };

export const harnessOf = (workflows: any[], more: object = {}) =>
  createHarness({ workflows, store: memoryStore(), approver: () => "pending", ...more });

/** The studio of a harness in a new browser profile. The harness is closed with the test. */
export async function openPage({ harness }, { reviewer = MANAGER as object, width = 1440 } = {}) {
  const studio = await startStudio(harness, { reviewer });
  const context = await browser.newContext({ viewport: { width, height: 900 } });
  const page = await context.newPage();
  onTestFinished(() => context.close().then(studio.close).then(harness.close));
  const [errors, urls] = [[], []];
  page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
  page.on("pageerror", (error) => errors.push(error.message));
  page.on("request", (request) => urls.push(request.url()));
  await page.goto(studio.url);
  const click = (role, name, within: any = page) => within.getByRole(role, { name }).first().click();
  const sees = (words, within: any = page) => within.getByText(words).first().waitFor();
  const isIn = (state) => page.locator(`.current[data-state=${state}]`).waitFor();
  const region = (name) => page.getByRole("region", { name, exact: true });
  const openRun = (runId, search = "") => page.goto(`${new URL(studio.url).origin}/#/runs/${runId}${search}`);
  const hasStatus = (status) => sees(status, page.locator(".run-title").getByRole("status"));
  const hasRows = (count) => expect.poll(() => page.locator("tbody tr").count(), PATIENT).toBe(count);
  return { page, context, studio, errors, urls, click, sees, isIn, region, openRun, hasStatus, hasRows };
}
