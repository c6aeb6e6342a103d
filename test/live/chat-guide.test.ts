// docs/guides/chat.md as a reader follows it: an empty folder, the packed package, the page's own commands and files,
// Postgres and a browser. Each request gets a new process, so every step comes after a restart.

import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { launchBrowser } from "../support/browser.ts";
import { startPostgres } from "../support/postgres.ts";
import { startHost } from "./nextjs/host.ts";
import { emptyProject, ROOT, release } from "./package-project.ts";

const SECRET = "secret-of-the-test";

/** Runs the guide's commands and saves its files, which are the blocks marked `next`. */
async function follow(scratch: string, databaseUrl: string) {
  const { tarball } = await release(join(scratch, "source"));
  const app = emptyProject(join(scratch, "app"), process.execPath);
  rmSync(join(app.folder, "package.json"));
  const guide = readFileSync(join(ROOT, "docs/guides/chat.md"), "utf8")
    .replace(/path\/to\/pawl\S+\.tgz/, tarball)
    .replaceAll("YOUR_DATABASE_URL", databaseUrl);

  for (const [, block] of guide.matchAll(/^```\w+ next\n([^]*?)^```/gm)) {
    const name = /^(?:\/\/|--|#) (\S+)\n/.exec(block)?.[1];
    if (name) {
      mkdirSync(dirname(join(app.folder, name)), { recursive: true });
      app.write(name, block);
    } else {
      const quietly = { npm_config_audit: "false", npm_config_fund: "false", npm_config_prefer_offline: "true" };
      await app.run(["sh", "-ec", block], quietly);
    }
  }
  // It only keeps Next.js off the network.
  cpSync(join(ROOT, "examples/nextjs/next.config.ts"), join(app.folder, "next.config.ts"));
  // This checks the files' types too.
  await app.run(["node_modules/.bin/next", "build"], { NODE_ENV: "production", NEXT_TELEMETRY_DISABLED: "1" });
  return app.folder;
}

test("the chat guide gives an app that makes an approved refund and reports a declined one", {
  timeout: 600_000,
}, async () => {
  const scratch = mkdtempSync(join(tmpdir(), "pawl-chat-guide-"));
  onTestFinished(() => rmSync(scratch, { recursive: true, force: true }), 120_000);
  const postgres = await startPostgres();
  onTestFinished(() => postgres.stop());
  const folder = await follow(scratch, postgres.url);
  await postgres.query(readFileSync(join(folder, "schema.sql"), "utf8"));
  const refunds = () => postgres.query("SELECT * FROM refunds");

  const host = await startHost(folder, { CRON_SECRET: SECRET });
  onTestFinished(async ({ task }) => {
    await host.stop();
    if (task.result?.state === "fail") console.error(host.errors());
  });
  const browser = await launchBrowser();
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  page.setDefaultTimeout(90_000);
  const faults: Error[] = [];
  page.on("pageerror", (error) => faults.push(error));
  const button = (name: string) => page.getByRole("button", { name });
  async function send(text: string): Promise<void> {
    await page.getByLabel("Message").fill(text);
    await button("Send").click();
  }

  // The page asks for the chat once it is hydrated.
  await Promise.all([page.waitForResponse(/\/api\/pawl\/chat/), page.goto(host.url)]);
  await send("Refund $20 of A-100");
  await button("Approve").waitFor();
  await page.reload();
  await page.getByText('Refund {"orderId":"A-100","cents":2000}?').waitFor();
  expect(await refunds()).toEqual([]);
  await button("Approve").click();
  await page.getByText("Is there anything else?").waitFor();

  await send("Refund $5 of A-101");
  await button("Decline").click();
  await page.getByText("refund: Not done.").waitFor();
  expect([await refunds(), faults]).toEqual([[{ order_id: "A-100", cents: 2_000 }], []]);

  const cron = (secret: string) => fetch(`${host.url}/api/cron`, { headers: { authorization: `Bearer ${secret}` } });
  expect((await cron("wrong")).status).toBe(401);
  expect(await (await cron(SECRET)).json()).toEqual({ woken: 0, skipped: 0 });
});
