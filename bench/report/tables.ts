import { groupOf, nameOf } from "../entries.ts";
import type { Speed, Standing } from "../measure/race.ts";
import type { Results } from "../measure/results.ts";
import { figure, KB, MB } from "./figures.ts";
import { targetsOf } from "./targets.ts";

/** Markdown, padded so that it reads in a terminal too. Columns from `firstFigure` on are set to the right. */
function table(head: string[], rows: string[][], firstFigure = 1): string {
  const widths = head.map((_, at) => Math.min(80, Math.max(3, ...[head, ...rows].map((row) => row[at]?.length ?? 0))));
  const pad = (cell = "", at: number) => (at < firstFigure ? cell.padEnd(widths[at]!) : cell.padStart(widths[at]!));
  const line = (row: string[]) => `| ${head.map((_, at) => pad(row[at], at)).join(" | ")} |`;
  const rule = widths.map((width, at) => "-".repeat(width - 1) + (at < firstFigure ? "-" : ":"));
  return [head, rule, ...rows].map(line).join("\n");
}

function grouped(standings: Standing[], cellsOf: (standing: Standing) => string[]): string[][] {
  return standings.flatMap((standing, at) => {
    const [group, before] = [groupOf(standing.entry), standings[at - 1]];
    const row = [nameOf(standing.entry), ...cellsOf(standing)];
    return before && groupOf(before.entry) === group ? [row] : [[`**${group}**`], row];
  });
}

function speedTable(standings: Standing[]): string {
  const head = Object.keys(standings[0]!.speeds).flatMap((n) => [
    `Runs/s, ${n} in flight`,
    "Range",
    "p50 ms",
    "p99 ms",
  ]);
  const cells = ({ runsPerSecond, slowest, fastest, p50Ms, p99Ms }: Speed) => [
    figure(runsPerSecond),
    `${figure(slowest)}–${figure(fastest)}`,
    figure(p50Ms),
    figure(p99Ms),
  ];
  return table(
    ["", ...head],
    grouped(standings, ({ speeds }) => Object.values(speeds).flatMap(cells)),
  );
}

/** A process's peak never falls, so it tells of the first workload alone. */
function costTable(standings: Standing[], hasPeak: boolean): string {
  const head = ["", "Round trips", "Sent, KB", "Stored, KB", "Space, KB", ...(hasPeak ? ["Process, MB"] : [])];
  const rows = grouped(
    standings.filter(({ cost }) => cost || hasPeak),
    ({ cost, peakBytes }) => [
      figure(cost?.roundTrips),
      ...[cost?.sentBytes, cost?.dataBytes, cost?.spaceBytes].map((bytes) => figure(bytes, KB)),
      figure(peakBytes, MB),
    ],
  );
  return table(head, rows);
}

/** By the name of their place in the page. */
export function* tablesOf(results: Results): Generator<[name: string, markdown: string]> {
  const { setup, growth, soak, import: times } = results;
  yield ["setup", table(["Setup", ""], setup, 2)];
  for (const workload of ["w", "approval", "loop"] as const) {
    const standings = results[workload];
    if (standings?.length) yield [workload, `${speedTable(standings)}\n\n${costTable(standings, workload === "w")}`];
  }
  if (growth) {
    const rows = Object.values(growth).map(({ turns, elapsedMs, roundTrips, sentBytes, dataBytes, spaceBytes }) => [
      ...[turns, elapsedMs, roundTrips].map((value) => figure(value)),
      ...[sentBytes, dataBytes, spaceBytes].map((bytes) => figure(bytes, KB)),
    ]);
    yield ["growth", table(["Turns", "Time, ms", "Round trips", "Sent, KB", "Stored, KB", "Space, KB"], rows, 0)];
  }
  if (soak) {
    const rows = soak.map((at) => [figure(at.runs), figure(at.liveBytes, MB), figure(at.residentBytes, MB)]);
    yield ["soak", table(["Runs", "Live, MB", "Resident, MB"], rows, 0)];
  }
  if (times) {
    const rows = [
      ["`pawl`", figure(times.pawlMs)],
      ["`xstate` and `zod`", figure(times.baseMs)],
      ["`pawl`, with a first run in memory", figure(times.firstRunMs)],
    ];
    yield ["import", table(["Import", "Time, ms"], rows)];
  }
  const verdicts = [...targetsOf(results)].map((t) => [t.what, t.wanted, t.measured, t.isMet ? "met" : "**missed**"]);
  if (verdicts.length > 0) yield ["targets", table(["Target", "Wanted", "Measured", "Verdict"], verdicts, 4)];
}

/** Puts each table between its two marks. */
export function fillPage(page: string, results: Results): string {
  return [...tablesOf(results)].reduce((text, [name, markdown]) => {
    const place = new RegExp(`(<!-- bench:${name} -->).*?(<!-- /bench -->)`, "s");
    if (!place.test(text)) throw new Error(`The page has no <!-- bench:${name} --> mark. Put it back, and run again.`);
    return text.replace(place, (_, start, end) => `${start}\n\n${markdown}\n\n${end}`);
  }, page);
}
