// What waiting costs, and how soon a token reaches a reader in another process.

import { setTimeout as sleep } from "node:timers/promises";
import type { Entry } from "../entries.ts";
import { type Child, type Launch, startChild } from "../rig/child.ts";
import type { Commands, Cue } from "../rig/idler.ts";
import { placeOf } from "../rig/player.ts";
import type { Site } from "../rig/sites.ts";
import { median, percentile } from "./statistics.ts";

export const HELD_RUNS = 10_000;
export const READERS = 1_000;
const SETTLE_MS = 2_000;
/** One lease. The runs start together, so a shorter count could miss what they all do once in a lease. */
const WINDOW_MS = 15_000;

/** Each is for one second. Only Redis counts its own commands and CPU time. */
export interface Load {
  calls: number;
  cpuMs: number;
  commands?: number;
  storeCpuMs?: number;
}

export interface Delay {
  p50Ms: number;
  p99Ms: number;
  maxMs: number;
}

export interface Idle {
  entry: Entry;
  runs: Load;
  readers: Load;
  afterSilence: Delay;
  inFlow: Delay;
}

type Idler = Child<Commands>;

function combine(a: Load, b: Load, by: (a: number, b: number) => number): Load {
  const names = Object.keys(a) as (keyof Load)[];
  return { ...a, ...Object.fromEntries(names.map((name) => [name, by(a[name]!, b[name]!)])) };
}

/** The calls and the CPU time of one process, with the store's own counts of what all processes ask of it. */
async function loadOf(idler: Idler, site: Site): Promise<Load> {
  const totals = async (): Promise<Load> => ({ ...(await idler.ask("totals")), ...(await site.totals?.()) });
  // The garbage of starting would otherwise be collected during the count.
  await idler.ask("collectGarbage");
  await sleep(SETTLE_MS);
  const [before, startedAtMs] = [await totals(), performance.now()];
  await sleep(WINDOW_MS);
  const [after, seconds] = [await totals(), (performance.now() - startedAtMs) / 1_000];
  return combine(after, before, (a, b) => (a - b) / seconds);
}

/** One token for each of 200 runs. The gap is odd, so that they don't fall in step with a poll. */
const AFTER_SILENCE: Cue[] = Array.from({ length: 200 }, (_, run) => ({ run, afterMs: run * 23 }));

/** Ten other runs, each with 50 tokens a second for four seconds. */
const IN_FLOW: Cue[] = Array.from({ length: 2_000 }, (_, at) => ({ run: READERS - 1 - (at % 10), afterMs: at * 2 }));

/** A flow begins after a silence, so its first second is not counted. */
const FLOWING_FROM = IN_FLOW.findIndex(({ afterMs }) => afterMs >= 1_000);

async function delayOf(driver: Idler, reader: Idler, cues: Cue[], countedFrom = 0): Promise<Delay> {
  const saidAtMs = await driver.ask("speak", cues);
  const readAtMs = await reader.ask("collect", cues);
  const delays = readAtMs.map((atMs, at) => atMs - saidAtMs[at]!).slice(countedFrom);
  if (delays.some((delayMs) => delayMs < 0)) throw new Error("A token was read before the model gave it.");
  return { p50Ms: median(delays), p99Ms: percentile(delays, 0.99), maxMs: Math.max(...delays) };
}

export async function idleOf(
  entry: Entry,
  open: (name: string) => Promise<Site>,
  launchFor: (name: string) => Launch,
): Promise<Idle> {
  const start = (name: string, site: Site) =>
    startChild<Commands>("idler.ts", [placeOf(entry, site)], launchFor(`${entry.id}-${name}`));

  const crowded = await open(`${entry.id}-held`);
  const holder = await start("holder", crowded);
  await holder.ask("hold", { runs: HELD_RUNS, stream: false });
  const runs = await loadOf(holder, crowded);
  await holder.stop();

  const site = await open(`${entry.id}-read`);
  const [driver, reader] = await Promise.all([start("driver", site), start("reader", site)]);
  const runIds = await driver.ask("hold", { runs: READERS, stream: true });
  // Redis's counts include the work of the runs that are read, so that is measured first and taken off.
  const unread = site.totals && (await loadOf(reader, site));
  await reader.ask("follow", runIds);
  const read = await loadOf(reader, site);
  const readers = unread ? combine(read, unread, (a, b) => Math.max(0, a - b)) : read;

  const afterSilence = await delayOf(driver, reader, AFTER_SILENCE);
  const inFlow = await delayOf(driver, reader, IN_FLOW, FLOWING_FROM);
  await Promise.all([reader.stop(), driver.stop()]);
  return { entry, runs, readers, afterSilence, inFlow };
}
