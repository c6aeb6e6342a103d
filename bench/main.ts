// npm run bench [-- --only pawl-redis,generate-text,loop] [--quick] [--profile]
// Measures Pawl beside its peers. The method and the options are in docs/performance.md.

import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { parseArgs } from "node:util";
import { type Entry, entryFor } from "./entries.ts";
import { growthOf } from "./measure/growth.ts";
import { idleOf } from "./measure/idle.ts";
import { importTimes } from "./measure/imports.ts";
import { installSize } from "./measure/install.ts";
import { planFor, race } from "./measure/race.ts";
import type { Results } from "./measure/results.ts";
import { describeSetup } from "./measure/setup.ts";
import { sharesOf } from "./measure/shares.ts";
import { soak } from "./measure/soak.ts";
import { turnCosts } from "./measure/turns.ts";
import { plotOf } from "./report/plot.ts";
import { hotSpots } from "./report/profile.ts";
import { fillPage, tablesOf } from "./report/tables.ts";
import { killChildren, type Launch } from "./rig/child.ts";
import { type Player, startPlayer } from "./rig/player.ts";
import { BENCH, findNode, installPeers, ROOT } from "./rig/programs.ts";
import { createSites } from "./rig/sites.ts";
import { select } from "./selection.ts";
import { WORKLOADS } from "./workloads.ts";

const { only, quick, profile } = parseArgs({
  options: { only: { type: "string" }, quick: { type: "boolean" }, profile: { type: "boolean" } },
}).values;
const { parts, entries } = select(only);
const workloads = WORKLOADS.filter((workload) => parts.has(workload));
const racers = entries.filter((entry) => workloads.some((workload) => entry.workloads.includes(workload)));
const idlers = entries.filter(({ id }) => parts.has("idle") && ["pawl-redis", "pawl-postgres-fsync"].includes(id));
if (parts.has("idle") && idlers.length === 0)
  throw new Error("The part idle runs on pawl-redis and pawl-postgres-fsync.");
const SCRATCH = join(BENCH, "results");

const node = findNode();
installPeers(node);
const hasPostgres = [...racers, ...idlers].some(({ store }) => store === "postgres");
const results: Results = { setup: describeSetup(node, hasPostgres) };
const sites = createSites();
const profiles = new Set<string>();
const announce = (what: string) => console.error(`${process.uptime().toFixed(0).padStart(4)} s  ${what}`);

function launchFor(name: string): Launch {
  if (!profile) return { node, flags: [] };
  profiles.add(join(SCRATCH, `${name}.cpuprofile`));
  return { node, flags: ["--cpu-prof", `--cpu-prof-dir=${SCRATCH}`, `--cpu-prof-name=${name}.cpuprofile`] };
}

async function start(entry: Entry, name = entry.id): Promise<Player> {
  return startPlayer(entry, await sites.open(entry), launchFor(name));
}

async function runRaces(): Promise<void> {
  const players: Player[] = [];
  for (const entry of racers) players.push(await start(entry));
  for (const workload of workloads) {
    announce(workload);
    const field = players.filter(({ entry }) => entry.workloads.includes(workload));
    if (field.length > 0) results[workload] = await race(field, workload, planFor(workload, quick));
  }
  await Promise.all(players.map((player) => player.stop()));
}

async function pawlAlone<T>(part: string, measure: (player: Player) => Promise<T>): Promise<T> {
  announce(part);
  const player = await start(entryFor("pawl-redis"), part);
  const measured = await measure(player);
  await player.stop();
  return measured;
}

async function runIdlers(): Promise<void> {
  for (const entry of idlers) {
    announce(`idle, ${entry.id}`);
    const open = (id: string) => sites.open({ ...entry, id });
    (results.idle ??= []).push(await idleOf(entry, open, launchFor));
  }
}

function cleanUp(): Promise<void> {
  killChildren();
  return sites.stop();
}
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => void cleanUp().then(() => process.exit(1)));

try {
  if (parts.has("install")) results.installMiB = await installSize();
  if (parts.has("import")) results.import = importTimes(node, quick ? 5 : 21);
  await runIdlers();
  await runRaces();
  if (parts.has("shares")) results.shares = await pawlAlone("shares", sharesOf);
  if (parts.has("growth")) results.growth = await pawlAlone("growth", growthOf);
  if (parts.has("turns")) {
    announce("turns");
    results.turns = await turnCosts(launchFor("turns"), quick ? 1 : 3);
  }
  if (parts.has("soak")) results.soak = await pawlAlone("soak", (player) => soak(player, quick ? 5_000 : 50_000));
} finally {
  await cleanUp();
}

for (const [name, markdown] of tablesOf(results)) console.log(`\n## ${name}\n\n${markdown}`);
for (const path of profiles) console.log(`\n## ${relative(ROOT, path)}\n\n${hotSpots(path)}`);

// Only a whole, undisturbed run may replace the published figures.
const folder = only !== undefined || quick || profile ? SCRATCH : join(ROOT, "docs");
const page = fillPage(readFileSync(join(ROOT, "docs", "performance.md"), "utf8"), results);
mkdirSync(join(folder, "images"), { recursive: true });
writeFileSync(join(folder, "performance.md"), page);
if (results.w) writeFileSync(join(folder, "images", "performance.svg"), plotOf(results.w));
announce(`wrote ${relative(ROOT, join(folder, "performance.md"))}`);
