import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import type { Browser, Page } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { MODEL_VARIABLES } from "../../examples/model.ts";
import { launchBrowser } from "../support/browser.ts";

const PATIENT = { timeout: 60_000 };
const folder = mkdtempSync(join(tmpdir(), "pawl-saas-"));
const errors: string[] = [];
let server: ChildProcess;
let browser: Browser;
let url = "";

beforeAll(async () => {
  const scripted = Object.fromEntries(MODEL_VARIABLES.map((name) => [name, ""]));
  server = spawn(process.execPath, ["--import", "tsx", "examples/saas/main.ts"], {
    cwd: fileURLToPath(new URL("../..", import.meta.url)),
    env: { ...process.env, ...scripted, PORT: "0", PAWL_DB: join(folder, "pawl.db") },
    stdio: ["ignore", "pipe", "inherit"],
  });
  for await (const line of createInterface(server.stdout!)) if ((url = /^Open (.*)/.exec(line)?.[1] ?? "")) break;
  browser = await launchBrowser();
});

afterAll(async () => {
  await browser?.close();
  if (server.kill()) await once(server, "exit");
  rmSync(folder, { recursive: true, force: true });
});

async function visitAs(account: string): Promise<Page> {
  const page = await browser.newPage({ viewport: { width: 960, height: 640 } });
  onTestFinished(() => page.close());
  page.setDefaultTimeout(PATIENT.timeout);
  page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
  page.on("pageerror", (error) => errors.push(error.message));
  await page.goto(url);
  await page.locator("#chat").waitFor();
  await Promise.all([page.waitForEvent("load"), page.getByLabel("Demo login").selectOption(account)]);
  await page.locator("section:visible").waitFor();
  return page;
}

async function say(page: Page, text: string) {
  await page.getByLabel("Message").fill(text);
  await page.getByRole("button", { name: "Send" }).click();
}

const creditsOn = async (page: Page) => Number((await page.locator("#credits").innerText()).replaceAll(",", ""));
const answer = (page: Page, text: string) => page.locator(".assistant", { hasText: text }).waitFor();

/** To look at the pages, set SCREENSHOTS to a folder. */
async function photograph(page: Page, name: string) {
  if (process.env.SCREENSHOTS) await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}.png`) });
}

test("a refund waits for the tenant's own manager, and only that tenant pays", async () => {
  const customer = await visitAs("acme-customer");
  expect(await creditsOn(customer)).toBe(50_000);
  await say(customer, "Show my orders");
  await answer(customer, "A-100: Anvil");
  await expect.poll(() => creditsOn(customer), PATIENT).toBeLessThan(50_000);
  await say(customer, "Please refund A-100");
  await customer.locator(".waiting").waitFor();
  await customer.reload();
  await customer.locator(".waiting").waitFor();
  await photograph(customer, "chat");

  const outsider = await visitAs("globex-manager");
  expect(await outsider.locator("#requests").innerText()).toBe("Nothing is waiting.");

  const manager = await visitAs("acme-manager");
  const before = await creditsOn(manager);
  await manager.getByText("Refund A-100: Anvil, $49.00").waitFor();
  await photograph(manager, "inbox");
  await manager.getByRole("button", { name: "Approve" }).click();
  await answer(customer, "$49.00 for order A-100");
  await manager.getByText("Nothing is waiting.").waitFor();
  await expect.poll(() => creditsOn(manager), PATIENT).toBeLessThan(before);

  const neighbour = await visitAs("globex-customer");
  expect(await creditsOn(neighbour)).toBe(50_000);
  await say(neighbour, "Show my orders");
  await answer(neighbour, "G-200: Hammock");
  expect(await neighbour.locator("#messages").innerText()).not.toContain("A-100");
  expect(errors).toEqual([]);
});

test("markup from a user or a model is shown as text", async () => {
  const page = await visitAs("globex-customer");
  const markup = '<img src=x onerror="document.title=1"><b>bold</b>';
  await say(page, markup);
  await answer(page, markup);
  expect(await page.locator(".user").innerText()).toBe(markup);
  expect(await page.locator("#messages img, #messages b").count()).toBe(0);
  expect(errors).toEqual([]);
});

test("EventSource stops reconnecting once a stream has ended", async () => {
  const page = await visitAs("globex-customer");
  const results = await page.evaluate(`(async () => {
    const post = { method: "POST", headers: { "content-type": "application/json" } };
    const body = JSON.stringify({ input: [{ role: "user", content: "Hi" }] });
    const { runId } = await (await fetch("/api/pawl/workflows/support/runs", { ...post, body })).json();
    const source = new EventSource("/api/pawl/runs/" + runId + "/stream");
    let results = 0;
    source.addEventListener("result", () => results++);
    await new Promise((done) => (source.onerror = () => source.readyState === EventSource.CLOSED && done()));
    return results;
  })()`);
  expect(results).toBe(1);
});
