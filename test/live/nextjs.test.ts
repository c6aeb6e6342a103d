// examples/nextjs as a user deploys it: a copy with the packed package, `next build`, and Postgres. No process of the
// app outlives its request's `waitUntil`. The model is the real OpenAI package, and a script on loopback answers it.

import { cpSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { createHarness, type Harness } from "pawl";
import { postgresStore } from "pawl/postgres";
import { scriptedModel } from "pawl/testing";
import pg from "pg";
import { afterAll, beforeAll, beforeEach, expect, onTestFinished, test } from "vitest";
import { launchBrowser } from "../support/browser.ts";
import { type PostgresServer, startPostgres } from "../support/postgres.ts";
import { chatReply, eventStream, startProviderServer } from "../support/provider-server.ts";
import { until } from "../support/redis.ts";
import { startHost } from "./nextjs/host.ts";
import { emptyProject, ROOT, release } from "./package-project.ts";

const TIMEOUT_MS = 600_000;
const PAST_A_LEASE_MS = 20_000;
const SECRET = "secret-of-the-test";
const REFUND = { order_id: "A-100", cents: 2_000 };
const ASK = "Refund $20 of A-100";

const scratch = mkdtempSync(join(tmpdir(), "pawl-nextjs-"));
const app = emptyProject(join(scratch, "app"), process.execPath);
let postgres: PostgresServer;
/** Reads the store without costing a process. It has no workflow, so it can't drive a run. */
let reader: Harness;

async function build(): Promise<void> {
  const { tarball } = await release(join(scratch, "source"));
  const isSource = (path: string) => !/^(node_modules|\.next|\.env.*\.local)$/.test(basename(path));
  cpSync(join(ROOT, "examples/nextjs"), app.folder, { recursive: true, filter: isSource });
  await app.install(`pawl@file:${tarball}`);
  // This checks the app's types too.
  await app.run(["npm", "run", "build"], { DATABASE_URL: "", NODE_ENV: "production" });
}

beforeAll(async () => {
  postgres = await startPostgres();
  await postgres.query(readFileSync(join(ROOT, "examples/nextjs/schema.sql"), "utf8"));
  reader = createHarness({ workflows: [], model: scriptedModel([]), store: postgresStore(postgres.url) });
  await build();
}, TIMEOUT_MS);
beforeEach(() => postgres.query("TRUNCATE refunds; UPDATE orders SET refunded_cents = 0"));
afterAll(async () => {
  await reader?.close();
  await postgres?.stop();
  rmSync(scratch, { recursive: true, force: true });
}, TIMEOUT_MS);

const refunds = () => postgres.query("SELECT order_id, cents FROM refunds");
const statusOf = async (runId: string) => (await reader.get(runId)).status;

/** Holds up every write to these tables. */
async function lockTables(...names: string[]) {
  const client = new pg.Client(postgres.url);
  await client.connect();
  onTestFinished(() => client.end());
  await client.query(`BEGIN; LOCK ${names.join(", ")} IN EXCLUSIVE MODE`);
  const waiters = () => postgres.query("SELECT FROM pg_locks WHERE NOT granted");
  return {
    contested: () => until("the app waits for the lock", async () => (await waiters()).length > 0),
    release: () => client.query("COMMIT"),
  };
}

/** Asks for the refund, and then says that it is made. */
function replyTo({ messages, stream }: { messages: { role: string }[]; stream?: boolean }) {
  const refund = { name: "refund", arguments: JSON.stringify({ orderId: "A-100", cents: 2_000 }) };
  const [delta, finish_reason] =
    messages.at(-1)!.role === "tool"
      ? [{ content: "The money is on its way." }, "stop"]
      : [{ tool_calls: [{ index: 0, id: "call_1", type: "function", function: refund }] }, "tool_calls"];
  if (!stream) return chatReply(delta, finish_reason);
  return eventStream([{ id: "reply", choices: [{ index: 0, delta, finish_reason }] }, "[DONE]"]);
}

async function deploy(env: Record<string, string | undefined> = {}) {
  let held: Promise<void> | undefined;
  const provider = await startProviderServer(async ({ body }) => (await held, replyTo(body)));
  const settings = { DATABASE_URL: postgres.url, OPENAI_BASE_URL: provider.baseURL, CRON_SECRET: SECRET };
  const host = await startHost(app.folder, { ...settings, DEMO_LOGIN: "anyone", ...env });
  onTestFinished(async ({ task }) => {
    await host.stop();
    await provider.stop();
    if (task.result?.state === "fail") console.error(host.errors());
  });

  async function post(path: string, body: object) {
    const init = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
    const response = await fetch(`${host.url}/api/pawl${path}`, init);
    return { status: response.status, ...((await response.json()) as { runId: string }) };
  }

  return {
    host,
    provider,
    start: () => post("/workflows/support/runs", { input: [{ role: "user", content: ASK }] }),
    async approve(runId: string) {
      const [{ id, digest }] = await reader.approvals.list({ runId });
      return post(`/approvals/${id}/decision`, { digest, decision: "approve" });
    },
    async cron(authorization?: string) {
      const response = await fetch(`${host.url}/api/cron`, { headers: authorization ? { authorization } : {} });
      return response.ok ? response.json() : response.status;
    },
    /** Keeps the model from answering until the function that this gives is called. */
    holdModel() {
      let release!: () => void;
      held = new Promise((resolve) => (release = resolve));
      return release;
    },
    modelCalls: (count: number) => until("the model is called", async () => provider.requests.length === count),
  };
}

test("a chat in the browser asks for an approval, outlasts a reload, and makes one refund", async () => {
  const { host, provider } = await deploy();
  const browser = await launchBrowser();
  onTestFinished(() => browser.close());
  const page = await browser.newPage({ viewport: { width: 1_100, height: 620 } });
  page.setDefaultTimeout(90_000);
  const faults: Error[] = [];
  page.on("pageerror", (error) => faults.push(error));

  // The page asks for the chat once it is hydrated.
  await Promise.all([page.waitForResponse(/\/api\/pawl\/chat/), page.goto(host.url)]);
  await page.getByLabel("Message", { exact: true }).fill(ASK);
  await page.getByRole("button", { name: "Send" }).click();
  await page.getByText("Refund $20.00 of order A-100").waitFor();
  await page.reload();
  const approve = page.getByRole("button", { name: "Approve" });
  await approve.waitFor();
  expect(await refunds()).toEqual([]);

  await approve.click();
  await page.getByText("The money is on its way.").waitFor();
  await page.getByRole("status").getByText("Refunded").waitFor();
  await page.getByLabel("Orders").getByText("$20.00 refunded").waitFor();
  await page.close();
  await host.idle();
  expect([await refunds(), provider.requests.length, faults]).toEqual([[REFUND], 2, []]);
  expect(new Set(host.endings)).toEqual(new Set(["SIGKILL"]));
});

test("the work that a start or a decision sets going is finished after the response", async () => {
  const { host, start, approve, holdModel } = await deploy();

  let answer = holdModel();
  const { status, runId } = await start();
  answer();
  await host.idle();
  expect([status, await statusOf(runId), await refunds()]).toEqual([202, "waiting", []]);

  answer = holdModel();
  expect(await approve(runId)).toEqual({ status: 200, outcome: "recorded" });
  answer();
  await host.idle();
  expect([await statusOf(runId), await refunds()]).toEqual(["accepted", [REFUND]]);
  expect(host.endings).toEqual(["SIGKILL", "SIGKILL"]);
});

test("the cron route carries on a run whose process was killed in a model call, and then in the refund", async () => {
  const { host, provider, start, approve, cron, holdModel, modelCalls } = await deploy();
  const answer = holdModel();
  const { runId } = await start();
  await modelCalls(1);
  await host.killAll();
  answer();
  await host.advance(PAST_A_LEASE_MS);
  expect([await cron("Bearer wrong"), await statusOf(runId)]).toEqual([401, "running"]);
  expect(await cron(`Bearer ${SECRET}`)).toEqual({ woken: 1, skipped: 0 });
  expect([await statusOf(runId), provider.requests.length]).toEqual(["waiting", 2]);

  // The tool has updated the order, and waits to insert the refund.
  const lock = await lockTables("refunds");
  await approve(runId);
  await lock.contested();
  await host.killAll();
  await lock.release();
  await host.advance(PAST_A_LEASE_MS);
  expect(await refunds()).toEqual([]);
  expect(await cron(`Bearer ${SECRET}`)).toEqual({ woken: 1, skipped: 0 });
  expect([await statusOf(runId), await refunds()]).toEqual(["accepted", [REFUND]]);
  expect(await postgres.query("SELECT sum(refunded_cents)::int FROM orders")).toEqual([{ sum: REFUND.cents }]);
});

test("a request with too little time left for the refund leaves the run due, and the cron route makes it", async () => {
  const { host, start, approve, cron } = await deploy();
  const { runId } = await start();
  await host.idle();

  // The store keeps the decision waiting for 280 of the request's 290 seconds.
  const tables = await postgres.query("SELECT 'pawl.' || tablename AS name FROM pg_tables WHERE schemaname = 'pawl'");
  const lock = await lockTables(...tables.map(({ name }) => name));
  const decided = approve(runId);
  await lock.contested();
  await host.advance(280_000);
  await lock.release();
  expect(await decided).toMatchObject({ status: 200 });
  await host.idle();
  expect([await statusOf(runId), await refunds()]).toEqual(["running", []]);

  expect(await cron(`Bearer ${SECRET}`)).toEqual({ woken: 1, skipped: 0 });
  expect([await statusOf(runId), await refunds()]).toEqual(["accepted", [REFUND]]);
});

test("with no secret and no DEMO_LOGIN, a production build lets nobody in", async () => {
  const { host, start, cron } = await deploy({ CRON_SECRET: undefined, DEMO_LOGIN: undefined });
  const page = fetch(host.url).then((response) => response.text());
  expect(await Promise.all([cron(), cron("Bearer undefined"), start(), page])).toMatchObject([
    401,
    401,
    { status: 401 },
    expect.stringContaining("The demo login is off."),
  ]);
});
