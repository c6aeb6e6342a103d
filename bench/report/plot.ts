import { groupOf, nameOf } from "../entries.ts";
import type { Standing } from "../measure/race.ts";
import { median } from "../measure/statistics.ts";
import { figure } from "./figures.ts";

const [WIDTH, MARGIN, LABELS, PANEL, LONGEST_BAR, ROW] = [880, 20, 210, 325, 255, 22];

// It paints its own background, so it stays legible where the page's theme is not the system's.
const STYLE = `
  svg { --paper: #fff; --ink: #1f2328; --soft: #59636e; --rule: #d1d9e0; --pawl: #0969da; --peer: #9aa4af }
  @media (prefers-color-scheme: dark) {
    svg { --paper: #0d1117; --ink: #f0f6fc; --soft: #9198a1; --rule: #3d444d; --pawl: #4493f8; --peer: #656c76 }
  }
  text { font: 13px system-ui, sans-serif; fill: var(--ink) }
  .paper { fill: var(--paper) } line { stroke: var(--rule) } .note { fill: var(--soft) }
  .title { font-size: 16px } .title, .head, text.pawl { font-weight: 600 }
  rect.pawl { fill: var(--pawl) } rect.peer { fill: var(--peer) }`;

const text = (x: number, y: number, kind: string, content: string) =>
  `<text x="${x.toFixed(1)}" y="${y}" class="${kind}">${content}</text>`;

/** Runs a second, as bars from zero. */
export function plotOf(standings: Standing[]): string {
  const loads = Object.keys(standings[0]!.speeds).map(Number);
  const leftOf = (panel: number) => MARGIN + LABELS + panel * PANEL;
  const title = "Runs a second on workload W";
  const marks = [
    text(MARGIN, 32, "title", title),
    text(MARGIN, 52, "note", "Medians of interleaved rounds. Longer is faster. Each group has a scale of its own."),
    ...loads.map((inFlight, panel) => text(leftOf(panel), 82, "head", `${inFlight} in flight`)),
  ];

  let y = 92;
  for (const group of new Set(standings.map(({ entry }) => groupOf(entry)))) {
    const rows = standings.filter(({ entry }) => groupOf(entry) === group);
    const most = Math.max(...rows.flatMap(({ speeds }) => loads.map((inFlight) => median(speeds[inFlight]!.rates))));
    marks.push(
      `<line x1="${MARGIN}" x2="${WIDTH - MARGIN}" y1="${y}" y2="${y}"/>`,
      text(MARGIN, (y += 20), "note", group),
    );
    for (const { entry, speeds } of rows) {
      const kind = entry.library === "pawl" ? "pawl" : "peer";
      marks.push(text(MARGIN, (y += ROW), kind, nameOf(entry)));
      for (const [panel, inFlight] of loads.entries()) {
        const rate = median(speeds[inFlight]!.rates);
        const length = Math.max(1, (LONGEST_BAR * rate) / most);
        marks.push(
          `<rect x="${leftOf(panel)}" y="${y - 12}" width="${length.toFixed(1)}" height="15" rx="2" class="${kind}"/>`,
          text(leftOf(panel) + length + 6, y, kind, figure(rate)),
        );
      }
    }
    y += 16;
  }

  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${y + 4}" viewBox="0 0 ${WIDTH} ${y + 4}" role="img">`,
    `<title>${title}</title>`,
    `<style>${STYLE}\n</style>`,
    `<rect width="100%" height="100%" rx="6" class="paper"/>`,
    ...marks,
    "</svg>\n",
  ].join("\n");
}
