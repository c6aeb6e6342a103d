/** Each colour in the light theme and in the dark one. The page takes its own from here too. */
const COLOURS = {
  page: ["#f5f6f9", "#0c0f16"],
  card: ["#ffffff", "#141923"],
  inset: ["#f3f5f9", "#1b212e"],
  border: ["#dfe3eb", "#2a3243"],
  line: ["#8993a6", "#6c7890"],
  faint: ["#c9cfdb", "#394357"],
  text: ["#1a2030", "#e7eaf2"],
  muted: ["#5d677c", "#98a2b8"],
  accent: ["#3f51d8", "#8d9cff"],
  tint: ["#ebeeff", "#232a52"],
  waiting: ["#0b7285", "#5cc8db"],
  accepted: ["#16794a", "#52cd8f"],
  degraded: ["#946200", "#e8b64c"],
  transferred: ["#7c3fc4", "#c29af5"],
  rejected: ["#b8490e", "#ff9d61"],
  failed: ["#c4263c", "#ff8090"],
  stopping: ["#0b7285", "#5cc8db"],
  cancelled: ["#5d677c", "#a3adc2"],
} as const;

type Colour = keyof typeof COLOURS;

const LETTERED = ["accepted", "degraded", "transferred", "rejected", "failed", "cancelled", "stopping"] as const;

const FONTS = '-apple-system, BlinkMacSystemFont, "Segoe UI", Roboto, "Liberation Sans", Arial, sans-serif';

const SHAPES = `
.chart { font-family: ${FONTS}; }
.chart text { text-anchor: middle; font-weight: 600; }
.chart .group text { text-anchor: start; font-size: 10.5px; letter-spacing: 0.06em; text-transform: uppercase; }
.chart .name { font-size: 14.5px; }
.chart .terminal .name, .chart .legend { text-anchor: start; }
.chart .legend { font-size: 12.5px; font-weight: 400; }
.chart .chip text, .chart .count text { font-size: 10.5px; }
.chart .stroke, .chart .chip path { fill: none; }
.chart .box, .chart .chip circle, .chart .chip path { stroke-width: 1.3px; }
.chart .anywhere .box { stroke-dasharray: 4 3; }
.chart:not(.marked) .main .stroke { stroke-width: 2.4px; }
.chart .visited .box { stroke-width: 1.8px; }
.chart .current .box { stroke-width: 3.4px; }
.chart .count { pointer-events: none; }`;

function paint(c: (colour: Colour) => string): string {
  const lettered = (name: Colour): string => `
.chart .chip.is-${name} circle { stroke: ${c(name)}; }
.chart .chip.is-${name} text { fill: ${c(name)}; }
.chart .chip.taken.is-${name} circle, .chart .visited.is-${name} .chip.is-${name} circle { fill: ${c(name)}; }
.chart .chip.taken.is-${name} text, .chart .visited.is-${name} .chip.is-${name} text { fill: ${c("card")}; }
.chart .visited.is-${name} .box { stroke: ${c(name)}; fill: ${c("card")}; }`;
  return `
.chart .paper, .chart .chip circle { fill: ${c("card")}; }
.chart .group rect { fill: ${c("inset")}; }
.chart .group text, .chart .legend, .chart.marked .name { fill: ${c("muted")}; }
.chart .stroke, .chart .chip circle { stroke: ${c("line")}; }
.chart .head { fill: ${c("line")}; }
.chart .box { fill: ${c("card")}; stroke: ${c("line")}; }
.chart .name, .chart .visited .name { fill: ${c("text")}; }
.chart .chip path { stroke: ${c("muted")}; }
.chart.marked .stroke, .chart.marked .state:not(.visited) .box { stroke: ${c("faint")}; }
.chart.marked .head { fill: ${c("faint")}; }
.chart .edge.taken .stroke, .chart:not(.marked) .main .stroke { stroke: ${c("accent")}; }
.chart:not(.marked) .main .head { fill: ${c("accent")}; }
.chart .edge.taken .head, .chart .count rect, .chart .chip.taken circle { fill: ${c("accent")}; }
.chart .count text { fill: ${c("card")}; }
.chart .chip.taken path { stroke: ${c("card")}; }
.chart .visited .box { fill: ${c("tint")}; stroke: ${c("accent")}; }${LETTERED.map(lettered).join("")}`;
}

/** For a file. It holds no variables, which few programs but browsers understand. */
export const FILE_STYLE = `${SHAPES}${paint((colour) => COLOURS[colour][0])}
@media (prefers-color-scheme: dark) {${paint((colour) => COLOURS[colour][1])}
}`;

const variables = Object.entries(COLOURS).map(([name, pair]) => `--${name}: light-dark(${pair.join(", ")});`);

export const PAGE_STYLE = `:root { --sans: ${FONTS}; ${variables.join(" ")} }${SHAPES}${paint((colour) => `var(--${colour})`)}`;
