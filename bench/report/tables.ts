import { groupOf, nameOf, storeNameOf } from "../entries.ts";
import type { Growth } from "../measure/growth.ts";
import { type Delay, HELD_RUNS, type Idle, type Load, READERS } from "../measure/idle.ts";
import type { ImportTimes } from "../measure/imports.ts";
import type { Standing } from "../measure/race.ts";
import type { Results } from "../measure/results.ts";
import type { Shares } from "../measure/shares.ts";
import type { Reading } from "../measure/soak.ts";
import { median } from "../measure/statistics.ts";
import type { TurnCost } from "../measure/turns.ts";
import { figure, KB, MB, table } from "./figures.ts";
import { summaryOf } from "./summary.ts";

function grouped(standings: Standing[], cellsOf: (standing: Standing) => string[]): string[][] {
  return standings.flatMap((standing, at) => {
    const [group, before] = [groupOf(standing.entry), standings[at - 1]];
    const row = [nameOf(standing.entry), ...cellsOf(standing)];
    return before && groupOf(before.entry) === group ? [row] : [[`**${group}**`], row];
  });
}

const COSTS = ["Round trips", "Sent, KB", "Stored, KB"];
const costCells = ({ cost }: Pick<Standing, "cost">) => [
  figure(cost?.roundTrips),
  figure(cost?.sentBytes, KB),
  figure(cost?.dataBytes, KB),
];

function loopTable(standings: Standing[]): string {
  const rows = grouped(standings, (standing) => {
    const timesMs = standing.speeds[1]!.rates.map((rate) => 1_000 / rate);
    const range = `${figure(Math.min(...timesMs))}–${figure(Math.max(...timesMs))}`;
    return [figure(median(timesMs)), range, ...costCells(standing)];
  });
  return table(["", "Time, ms", "Range", ...COSTS], rows);
}

/** A process's peak never falls, so it tells of the first workload alone. */
function rateTable(standings: Standing[], hasPeak: boolean): string {
  const speeds = Object.keys(standings[0]!.speeds).flatMap((inFlight) => [`Runs/s, ${inFlight} in flight`, "p99, ms"]);
  const rows = grouped(standings, (standing) => [
    ...Object.values(standing.speeds).flatMap(({ rates, p99Ms }) => [figure(median(rates)), figure(p99Ms)]),
    ...costCells(standing),
    figure(standing.peakBytes, MB),
  ]);
  return table(["", ...speeds, ...COSTS, ...(hasPeak ? ["Process, MB"] : [])], rows);
}

function sharesTable(shares: Shares): string {
  const rows = shares.map(([area, share]) => [area, `${Math.round(100 * share)}%`]);
  return table(["Part", "Share of the time"], rows);
}

function growthTable({ short, long }: Growth): string {
  const added = (name: keyof typeof short) => (long[name]! - short[name]!) / (long.turns - short.turns);
  const turn = {
    elapsedMs: added("elapsedMs"),
    roundTrips: added("roundTrips"),
    sentBytes: added("sentBytes"),
    dataBytes: added("dataBytes"),
    spaceBytes: added("spaceBytes"),
  };
  const row = (name: string, cost: NonNullable<Standing["cost"]>) => [
    name,
    figure(cost.elapsedMs),
    ...costCells({ cost }),
    figure(cost.spaceBytes, KB),
  ];
  const runs = [short, long].map((run) => row(`${figure(run.turns)} turns`, run));
  return table(["", "Time, ms", ...COSTS, "Redis's memory, KB"], [...runs, row("Each further turn", turn)]);
}

function turnsTable(costs: TurnCost[]): string {
  const rows = costs.map(({ risk, first, last, cpuUs, read, written }) => [
    risk === "read" ? "a read" : "an approved write",
    `${first.toLocaleString("en-US")} to ${last.toLocaleString("en-US")}`,
    ...[cpuUs, read, written].map((value) => figure(value)),
  ]);
  return table(["A turn with", "Turns", "CPU, µs", "Bytes read", "Bytes written"], rows, 2);
}

function loadTable(idles: Idle[]): string {
  const cells = ({ calls, commands, cpuMs, storeCpuMs }: Load) =>
    [calls, commands, cpuMs, storeCpuMs].map((value) => figure(value));
  const rows = idles.flatMap(({ entry, runs, readers }) => [
    [`${figure(HELD_RUNS)} runs in flight`, storeNameOf(entry), ...cells(runs)],
    [`${figure(READERS)} idle readers`, storeNameOf(entry), ...cells(readers)],
  ]);
  return table(["Each second", "Store", "Calls", "Commands", "Process's CPU, ms", "Store's CPU, ms"], rows, 2);
}

function delayTable(idles: Idle[]): string {
  const cells = ({ p50Ms, p99Ms, maxMs }: Delay) => [p50Ms, p99Ms, maxMs].map((value) => figure(value));
  const rows = idles.flatMap(({ entry, afterSilence, inFlow }) => [
    ["after a silence", storeNameOf(entry), ...cells(afterSilence)],
    ["in a steady flow", storeNameOf(entry), ...cells(inFlow)],
  ]);
  return table(["A token", "Store", "p50, ms", "p99, ms", "Longest, ms"], rows, 2);
}

function soakTable(readings: Reading[]): string {
  const rows = readings.map((at) => [figure(at.runs), figure(at.liveBytes, MB), figure(at.residentBytes, MB)]);
  return table(["Runs", "Live, MB", "Resident, MB"], rows, 0);
}

function importTable({ pawlMs, baseMs, firstRunMs }: ImportTimes): string {
  const rows = [
    ["`pawl`", figure(pawlMs)],
    ["`xstate` and `zod`", figure(baseMs)],
    ["`pawl`, with a first run in memory", figure(firstRunMs)],
  ];
  return table(["Import", "Time, ms"], rows);
}

/** The tables of the parts that ran, by the name of their place in the page. */
export function tablesOf(results: Results): [name: string, markdown: string][] {
  const { setup, w, approval, "short-loop": shortLoop, loop, growth, turns, idle, soak, import: times } = results;
  const tables = {
    "short-loop": shortLoop && loopTable(shortLoop),
    loop: loop && loopTable(loop),
    w: w && rateTable(w, true),
    approval: approval && rateTable(approval, false),
    shares: results.shares && sharesTable(results.shares),
    growth: growth && growthTable(growth),
    turns: turns && turnsTable(turns),
    idle: idle && loadTable(idle),
    tokens: idle && delayTable(idle),
    soak: soak && soakTable(soak),
    import: times && importTable(times),
    install:
      results.installMiB && table(["Install", "On disk, MiB"], [["`pawl` and `zod`", figure(results.installMiB)]]),
    setup: table(["Setup", ""], setup, 2),
    summary: summaryOf(results),
  };
  return Object.entries(tables).flatMap(([name, markdown]) => (markdown ? [[name, markdown]] : []));
}

/** Puts each table between its two marks. */
export function fillPage(page: string, results: Results): string {
  return tablesOf(results).reduce((text, [name, markdown]) => {
    const place = new RegExp(`(<!-- bench:${name} -->).*?(<!-- /bench -->)`, "s");
    if (!place.test(text)) throw new Error(`The page has no <!-- bench:${name} --> mark. Put it back, and run again.`);
    return text.replace(place, (_, start, end) => `${start}\n\n${markdown}\n\n${end}`);
  }, page);
}
