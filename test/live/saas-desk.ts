import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import type { BrowserContext, Page } from "playwright-core";
import { afterAll, expect, onTestFinished, vi } from "vitest";
import { MODEL_VARIABLES } from "../../examples/model.ts";
import { ordersOf } from "../../examples/saas/shop.ts";
import { launchBrowser } from "../support/browser.ts";

// Runs examples/saas as its README says, on a database of its own.

export const PATIENT = { timeout: 60_000 };

const folder = mkdtempSync(join(tmpdir(), "pawl-saas-"));
for (const name of MODEL_VARIABLES) vi.stubEnv(name, "");
vi.stubEnv("PAWL_DB", join(folder, "pawl.db"));

/** The example's own config on the server's database, as the command line would load it. */
export const { default: harness, ledger } = await import("../../examples/saas/pawl.config.ts");

let server: ChildProcess;
let url = "";
/** Without one, the example's model is its script. */
let providerUrl = "";

/** After a stop, it takes the same port again. */
export async function startServer(): Promise<void> {
  server = spawn(process.execPath, ["--import", "tsx", "examples/saas/main.ts"], {
    cwd: fileURLToPath(new URL("../..", import.meta.url)),
    env: { ...process.env, PAWL_BASE_URL: providerUrl, PORT: url ? new URL(url).port : "0" },
    stdio: ["ignore", "pipe", "inherit"],
  });
  for await (const line of createInterface(server.stdout!))
    if (line.startsWith("Open ")) return void (url = line.slice("Open ".length));
  throw new Error("The example ended before it listened.");
}

export async function stopServer(): Promise<void> {
  if (server.kill("SIGKILL")) await once(server, "exit");
}

const [browser] = await Promise.all([launchBrowser(), startServer()]);

afterAll(async () => {
  await Promise.all([browser.close(), stopServer(), harness.close()]);
  rmSync(folder, { recursive: true, force: true });
});

/** What was really refunded, by the store's receipts. */
export async function refunds(): Promise<unknown[]> {
  const runs = await Promise.all((await harness.runs.list({})).map(({ runId }) => harness.get(runId)));
  return runs.flatMap(({ receipts }) => receipts.map(({ args }) => args));
}

async function emptyStore(): Promise<void> {
  for (const { runId } of await harness.runs.list({})) await harness.cancel(runId);
  for (const tenant of ["acme", "globex"]) {
    await harness.erase({ tenant, actor: `${tenant}-customer` });
    for (const { id } of ordersOf(tenant)) await harness.once.free({ tool: "refund", name: id, tenant });
  }
}

export class Tab {
  readonly page: Page;

  constructor(page: Page) {
    this.page = page;
  }

  async say(text: string): Promise<void> {
    await this.page.getByLabel("Message", { exact: true }).fill(text);
    await this.click("Send");
  }

  click(name: string): Promise<void> {
    return this.page.getByRole("button", { name }).or(this.page.getByRole("link", { name })).click();
  }

  sees(words: string): Promise<void> {
    return this.page.getByText(words).first().waitFor();
  }

  /** The first line of each message. */
  async lines(): Promise<(string | undefined)[]> {
    const messages = await this.page.getByLabel("Messages").getByRole("listitem").allInnerTexts();
    return messages.map((words) => words.split("\n")[0]);
  }

  /** The customer's card for a refund. */
  card(status: string, words: string) {
    return this.page.locator(".refund", { has: this.page.getByText(status, { exact: true }), hasText: words });
  }

  /** The manager's card for a request. */
  request(words: string) {
    return this.page.getByRole("listitem").filter({ hasText: words });
  }

  async askForRefund(orderId: string): Promise<void> {
    await this.say(`Refund ${orderId}`);
    await this.card("Waiting for a manager", orderId).waitFor();
  }

  decide(words: string, name: "Approve" | "Reject"): Promise<void> {
    return this.request(words).getByRole("button", { name }).click();
  }

  async credits(): Promise<number> {
    return Number((await this.page.locator(".credits").innerText()).replaceAll(/\D/g, ""));
  }

  /** To look at the pages, set SCREENSHOTS to a folder. */
  async photograph(name: string): Promise<void> {
    if (process.env.SCREENSHOTS) await this.page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}.png`) });
  }
}

/** One browser profile, whose tabs share their cookies and their six connections. */
export async function openBrowser(
  provider = "",
): Promise<{ context: BrowserContext; tabOf: (account: string) => Promise<Tab> }> {
  if (provider !== providerUrl) {
    providerUrl = provider;
    await stopServer();
    await startServer();
  }
  const context = await browser.newContext({ viewport: { width: 960, height: 680 } });
  context.setDefaultTimeout(PATIENT.timeout);
  const errors: string[] = [];
  context.on("weberror", (error) => errors.push(error.error().message));
  context.on("console", (message) => {
    // Chromium logs each request that a test has made fail.
    if (message.type() === "error" && !message.text().includes("net::ERR_")) errors.push(message.text());
  });
  onTestFinished(async () => {
    await context.close();
    await emptyStore();
    expect(errors).toEqual([]);
  });

  async function tabOf(account: string): Promise<Tab> {
    const page = await context.newPage();
    await page.goto(`${url}/?as=${account}`);
    return new Tab(page);
  }
  return { context, tabOf };
}
