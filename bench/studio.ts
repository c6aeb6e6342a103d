// npx tsx bench/studio.ts [--runs 100000]
// The studio in Chromium on SQLite: from a click or a key to the frame that shows its result, timed inside the page.

import { mkdtempSync, rmSync } from "node:fs";
import { cpus, loadavg, tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { type Commit, type Harness, memoryStore, type Store } from "pawl";
import { sqliteStore } from "pawl/sqlite";
import { reply } from "pawl/testing";
import type { Page } from "playwright-core";
import "../scripts/build-studio.ts";
import { launchBrowser } from "../test/support/browser.ts";
import { fillShop, openShop } from "../test/visualizer/shop.ts";
import { startStudio } from "../visualizer/server.ts";

const FEW = 1_000;
const ROUNDS = 15;
const STEPS = 100;
const EVENTS = 2_000;
const TOOL_TURNS = 225;
const BATCH = 500;

/** Copies of real runs of each kind, each under its own id and written as one commit. */
async function fill(store: Store, count: number): Promise<void> {
  const [commits, scratch]: [Commit[], Store] = [[], memoryStore()];
  const shop = openShop({ store: { ...scratch, commit: (commit) => (commits.push(commit), scratch.commit(commit)) } });
  const originals = (await fillShop(shop)).map(({ runId }) => commits.filter((commit) => commit.runId === runId));
  for (let first = 0; first < count; first += BATCH) {
    const copies = Array.from({ length: Math.min(BATCH, count - first) }, async (_, offset) => {
      const at = first + offset;
      const own = originals[at % originals.length] as Commit[];
      const runId = `run_${crypto.randomUUID().replaceAll("-", "").slice(0, 28)}`;
      // The overview reads the newest runs' histories, so those are copied commit by commit.
      for (const [version, commit] of (at >= count - FEW ? own : own.slice(-1)).entries()) {
        const copy: Commit = JSON.parse(JSON.stringify(commit).replaceAll(commit.runId, runId));
        const listing = { ...copy.listing, createdAtMs: copy.listing.createdAtMs - (count - at) * 1_000 };
        await store.commit({ ...copy, expectedVersion: version, listing });
      }
    });
    await Promise.all(copies);
  }
}

/** Runs `action` in the page, and gives the time until `selector` matches and that frame has been drawn. */
const timed = (page: Page, action: string, selector: string): Promise<number> =>
  page.evaluate(`(async () => {
    const frame = () => new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)));
    const startedAtMs = performance.now();
    ${action};
    do await frame(); while (!document.querySelector(${JSON.stringify(selector)}));
    return performance.now() - startedAtMs;
  })()`);

function report(name: string, samples: number[]): void {
  const at = (share: number): string =>
    (samples.toSorted((a, b) => a - b)[Math.floor((samples.length - 1) * share)] ?? 0).toFixed(0);
  console.log(`  ${name.padEnd(36)} median ${at(0.5).padStart(5)} ms   slowest ${at(1).padStart(5)} ms`);
}

async function visit(page: Page, name: string, hash: string, selector: string): Promise<void> {
  const samples: number[] = [];
  for (let round = 0; round < ROUNDS; round++) {
    await timed(page, 'location.hash = "#/runs?workflow=none"', ".empty");
    samples.push(await timed(page, `location.hash = ${JSON.stringify(hash)}`, selector));
  }
  report(name, samples);
}

async function lists(page: Page, harness: Harness, count: number): Promise<void> {
  let after = "";
  for (let seen = 0; seen < count - 100; seen += 100)
    after = (await harness.runs.list({ limit: 100, after: after || undefined })).at(-1)?.cursor ?? "";
  await visit(page, "first page", "#/runs", "tbody tr");
  await visit(page, "filtered by workflow and status", "#/runs?workflow=invoice&status=rejected", "tbody tr");
  await visit(page, "100 runs from the oldest", `#/runs?after=${encodeURIComponent(after)}`, "tbody tr");
  await visit(page, "overview of 200 runs", "#/overview", ".tallies");
  await visit(page, "overview of 1,000 runs", "#/overview?limit=1000", ".tallies");
}

async function timeline(page: Page, harness: Harness): Promise<void> {
  const { runId } = await harness.run("research", "Look up every order.");
  const { length } = await harness.history(runId);
  if (length < EVENTS) throw new Error(`The run has only ${length} events.`);
  console.log(`A run of ${length} events`);
  await visit(page, "open its conversation", `#/runs/${runId}`, `[aria-label="Call ${TOOL_TURNS + 1}"]`);
  const last = (await harness.history(runId)).findLast(({ attempt }) => attempt?.id)?.attempt?.id;
  await visit(page, "open it at its last request", `#/runs/${runId}?call=${last}`, ".is-new");
  await visit(page, "open its timeline", `#/runs/${runId}?tab=chart`, `#step-${length - 1}`);
  const press =
    'document.querySelector("[role=listbox]").dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowUp" }))';
  const samples: number[] = [];
  for (let back = 1; back <= STEPS; back++)
    samples.push(await timed(page, press, `#step-${length - 1 - back}[aria-selected=true]`));
  report("step to the event before", samples);
}

async function onStudio(count: number, measure: (page: Page, harness: Harness) => Promise<void>): Promise<void> {
  const folder = mkdtempSync(join(tmpdir(), "pawl-studio-"));
  const store = sqliteStore(join(folder, "runs.db"), { fsync: "durable" });
  const { harness } = openShop({
    store,
    script: (_, turn) => (turn < TOOL_TURNS ? reply.call("lookUpOrder", { orderId: `A-${turn}` }) : "Done."),
  });
  await fill(store, count);
  const [studio, browser] = [await startStudio(harness), await launchBrowser()];
  try {
    const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
    await page.goto(studio.url);
    await measure(page, harness);
  } finally {
    await browser.close();
    await studio.close();
    await harness.close();
    rmSync(folder, { recursive: true });
  }
}

const { values } = parseArgs({ options: { runs: { type: "string", default: "100000" } } });
for (const count of [FEW, Number(values.runs)]) {
  console.log(`${count} runs`);
  await onStudio(count, (page, harness) => lists(page, harness, count));
}
await onStudio(0, timeline);
console.log(`Node ${process.version}, ${cpus().length} × ${cpus()[0]?.model}, load ${loadavg()[0]?.toFixed(1)}`);
