// Pawl's time against each peer's, as the median of their ratio in each round.

import { type Entry, LIBRARIES, storeNameOf } from "../entries.ts";
import type { Standing } from "../measure/race.ts";
import type { Results } from "../measure/results.ts";
import { median } from "../measure/statistics.ts";
import { LOOP_TURNS, SHORT_LOOP_TURNS } from "../workloads.ts";
import { figure, table } from "./figures.ts";

const isPawl = ({ entry }: Standing) => entry.library === "pawl";
const isAlike = (a: Entry, b: Entry) => a.store === b.store && a.fsync === b.fsync;

/** A slow spell of the machine falls on both sides of one round's ratio, and so cancels out. */
function comparison(pawl: Standing, peer: Standing, inFlight: number): string {
  const [ours, theirs] = [pawl.speeds[inFlight]!.rates, peer.speeds[inFlight]!.rates];
  const leads = ours.slice(0, theirs.length).map((rate, round) => rate / theirs[round]!);
  const isFaster = median(leads) >= 1;
  const shown = (lead: number) => (isFaster ? lead : 1 / lead);
  const [least, most] = [Math.min(...leads.map(shown)), Math.max(...leads.map(shown))];
  return `**${figure(shown(median(leads)))}× as ${isFaster ? "fast" : "long"}** (${figure(least)}–${figure(most)})`;
}

/** `generateText` has no store, so it is set against Pawl on each. The others meet Pawl on their own store. */
function loopTable({ "short-loop": short = [], loop: long = [] }: Results): string | undefined {
  const rows = new Map<string, string[]>();
  for (const library of Object.keys(LIBRARIES).filter((name) => name !== "pawl")) {
    for (const [column, standings] of [[3, long] as const, [2, short] as const]) {
      for (const peer of standings.filter(({ entry }) => entry.library === library)) {
        const isRival = ({ entry }: Standing) => library === "generate-text" || isAlike(entry, peer.entry);
        for (const pawl of standings.filter(isPawl).filter(isRival)) {
          const row = rows.get(library + pawl.entry.id) ?? [
            LIBRARIES[peer.entry.library],
            storeNameOf(pawl.entry),
            "–",
            "–",
          ];
          rows.set(library + pawl.entry.id, row.with(column, comparison(pawl, peer, 1)));
        }
      }
    }
  }
  const head = ["A tool loop, against", "Pawl's store", `${SHORT_LOOP_TURNS} turns`, `${LOOP_TURNS} turns`];
  return rows.size > 0 ? table(head, [...rows.values()], 2) : undefined;
}

/** Mastra's SQLite has no setting for fsync, so it is the peer of both of Pawl's. */
function wTable({ w = [] }: Results): string | undefined {
  const loads = Object.keys(w[0]?.speeds ?? {}).map(Number);
  const rows = w.filter(isPawl).flatMap((pawl) => {
    const isRival = ({ entry }: Standing) =>
      isAlike(entry, pawl.entry) || (entry.store === "sqlite" && pawl.entry.store === "sqlite");
    const peers = w.filter((standing) => !isPawl(standing) && isRival(standing));
    if (peers.length === 0) return [];
    const cells = loads.flatMap((inFlight) => {
      const rate = ({ speeds }: Standing) => median(speeds[inFlight]!.rates);
      const fastest = peers.reduce((a, b) => (rate(b) > rate(a) ? b : a));
      const caveat = fastest.entry.fsync === pawl.entry.fsync ? "" : ", no fsync";
      return [comparison(pawl, fastest, inFlight), LIBRARIES[fastest.entry.library] + caveat];
    });
    return [[storeNameOf(pawl.entry), ...cells]];
  });
  const head = ["Workload W, on", ...loads.flatMap((inFlight) => [`${inFlight} in flight`, "Fastest peer"])];
  return rows.length > 0 ? table(head, rows, head.length) : undefined;
}

export const summaryOf = (results: Results) => [loopTable(results), wTable(results)].filter(Boolean).join("\n\n");
