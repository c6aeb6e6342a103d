// npm run bench [-- --only pawl-redis,floor-redis,w] [--quick] [--profile]
// Measures Pawl beside its peers. The method and the options are in docs/performance.md.

import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { parseArgs } from "node:util";
import { type Entry, entryFor, isPeer } from "./entries.ts";
import { growthOf } from "./measure/growth.ts";
import { importTimes } from "./measure/imports.ts";
import { planFor, race } from "./measure/race.ts";
import type { Results } from "./measure/results.ts";
import { describeSetup } from "./measure/setup.ts";
import { soak } from "./measure/soak.ts";
import { plotOf } from "./report/plot.ts";
import { hotSpots } from "./report/profile.ts";
import { fillPage, tablesOf } from "./report/tables.ts";
import { killPlayers, type Player, startPlayer } from "./rig/player.ts";
import { BENCH, findNode, installPeers, ROOT } from "./rig/programs.ts";
import { createSites } from "./rig/sites.ts";
import { RACES, select } from "./selection.ts";

const { only, quick, profile } = parseArgs({
  options: { only: { type: "string" }, quick: { type: "boolean" }, profile: { type: "boolean" } },
}).values;
const { parts, entries } = select(only);
const workloads = RACES.filter((workload) => parts.has(workload));
const racers = entries.filter((entry) => workloads.some((workload) => entry.workloads.includes(workload)));
const SCRATCH = join(BENCH, "results");

const node = findNode();
if (racers.some(isPeer)) installPeers(node);
const results: Results = {
  setup: describeSetup(
    node,
    racers.some(({ store }) => store === "postgres"),
  ),
};
const sites = createSites();
const profiles = new Set<string>();
const announce = (what: string) => console.error(`${process.uptime().toFixed(0).padStart(4)} s  ${what}`);

async function start(entry: Entry, name = entry.id): Promise<Player> {
  const flags = profile ? ["--cpu-prof", `--cpu-prof-dir=${SCRATCH}`, `--cpu-prof-name=${name}.cpuprofile`] : [];
  if (profile) profiles.add(join(SCRATCH, `${name}.cpuprofile`));
  return startPlayer(entry, await sites.open(entry), node, flags);
}

async function runRaces(): Promise<void> {
  const players: Player[] = [];
  for (const entry of racers) players.push(await start(entry));
  for (const workload of workloads) {
    announce(workload);
    const field = players.filter(({ entry }) => entry.workloads.includes(workload));
    results[workload] = await race(field, workload, planFor(workload, quick));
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

function cleanUp(): Promise<void> {
  killPlayers();
  return sites.stop();
}
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => void cleanUp().then(() => process.exit(1)));

try {
  if (parts.has("import")) results.import = importTimes(node, quick ? 5 : 51);
  await runRaces();
  if (parts.has("growth")) results.growth = await pawlAlone("growth", growthOf);
  if (parts.has("soak")) results.soak = await pawlAlone("soak", (player) => soak(player, quick ? 10_000 : 100_000));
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
