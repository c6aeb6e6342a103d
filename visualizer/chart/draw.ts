import { isTerminal, type State } from "../../run/states.ts";
import { type Bundle, bundlesOf, type Chart, isChip, type Marks, routeOf, vertexName } from "./bundles.ts";
import {
  ANY,
  BOXES,
  type Box,
  CELL_PX,
  GROUPS,
  isLettered,
  MAIN_LINE_Y,
  type Point,
  pointsOf,
  SIZE,
  type Vertex,
  wayOut,
} from "./layout.ts";

export type Attributes = Record<string, unknown>;

/** Makes one SVG element: a node of the page, or markup for a file. */
export type Element<Node> = (tag: string, attributes: Attributes, ...children: (Node | string)[]) => Node;

export interface Drawing {
  marks?: Marks;
  /** More attributes for a bundle's line or chip, to make it a button. */
  control?: (bundle: Bundle) => Attributes;
  /** The same for an ending that was reached. */
  endingControl?: (ending: Vertex) => Attributes;
}

const CORNER_PX = 7;
const ARROW_PX = 7;
const CHIP_PITCH_PX = 20;

const px = (cells: number): number => Math.round(cells * CELL_PX);
const rect = ([x, y, width, height]: Box) => ({ x: px(x), y: px(y), width: px(width), height: px(height) });
const classes = (...names: unknown[]): string => names.filter((name) => typeof name === "string").join(" ");
const compact = new Intl.NumberFormat("en-US", { notation: "compact" });

/** Chips stand in the order of the endings, after the loop. */
const rankOf = ({ from, to }: Bundle): number => (from === to ? 0 : BOXES[to][1]);

/** The point `distancePx` from one point towards another, in pixels. */
function towards([x, y]: Point, [toX, toY]: Point, distancePx: number): Point {
  return [px(x) + Math.sign(toX - x) * distancePx, px(y) + Math.sign(toY - y) * distancePx];
}

/** Corners are rounded, so lines that merge look unlike lines that cross. */
function strokeOf(points: Point[]): string {
  const parts = points.map((point, at) => {
    const [before, after] = [points[at - 1], points[at + 1]];
    const near = (other: Point, distancePx: number): string => towards(point, other, distancePx).join(" ");
    if (!before) return `M${near(point, 0)}`;
    if (!after) return `L${near(before, ARROW_PX - 1)}`;
    return `L${near(before, CORNER_PX)}Q${near(point, 0)} ${near(after, CORNER_PX)}`;
  });
  return parts.join("");
}

function arrowOf(points: Point[], halfPx: number): string {
  const [before, tip] = points.slice(-2) as [Point, Point];
  const [x, y] = towards(tip, before, ARROW_PX + 1);
  const [dx, dy] = before[0] === tip[0] ? [halfPx, 0] : [0, halfPx];
  return `M${px(tip[0])} ${px(tip[1])}L${x + dx} ${y + dy}L${x - dx} ${y - dy}Z`;
}

export function drawChart<Node>(h: Element<Node>, chart: Chart, { marks, control, endingControl }: Drawing = {}): Node {
  const { taken = {}, path } = marks ?? {};
  const last = path?.last;
  const countOf = ({ edges }: Bundle): number => edges.reduce((sum, { id }) => sum + (taken[id] ?? 0), 0);
  const isLast = ({ edges }: Bundle): boolean => edges.some(({ id }) => id === last?.transition);
  const bundles = bundlesOf(chart.edges);
  const most = Math.max(1, ...bundles.map(countOf));

  function bundled(bundle: Bundle, kind: string, ...children: Node[]): Node {
    const { key, from, to, edges } = bundle;
    const count = countOf(bundle);
    const ends = from === to ? `within ${vertexName(from)}` : `${vertexName(from)} to ${to}`;
    const title = `${ends}: ${edges.map(({ id }) => id).join(", ")}${count > 0 ? ` (×${count})` : ""}`;
    const names = classes(kind, count > 0 && "taken", isLast(bundle) && "last");
    return h("g", { class: names, "data-bundle": key, ...control?.(bundle) }, h("title", {}, title), ...children);
  }

  function arrow(points: Point[], widthPx: number): Node[] {
    return [
      h("path", { class: "stroke", d: strokeOf(points), "stroke-width": widthPx.toFixed(1) }),
      h("path", { class: "head", d: arrowOf(points, 2.8 + widthPx / 1.5) }),
    ];
  }

  function line(bundle: Bundle): Node[] {
    const route = routeOf(bundle);
    if (!route) return [];
    const [points, count] = [pointsOf(route[0]), countOf(bundle)];
    const widthPx = count === 0 ? 1.3 : path ? 2.4 : 1.5 + 3 * Math.sqrt(count / most);
    const isMain = points.every(([, y]) => y === MAIN_LINE_Y);
    const target = control ? [h("path", { class: "target", d: strokeOf(points) })] : [];
    return [bundled(bundle, isMain ? "edge main" : "edge", ...target, ...arrow(points, widthPx))];
  }

  function badge([x, y]: Point, count: number): Node[] {
    if (count < (path ? 2 : 1)) return [];
    const text = compact.format(count);
    const width = 9 + 6.5 * text.length;
    const pill = h("rect", { x: px(x) - width / 2, y: px(y) - 8, width, height: 16, rx: 8 });
    return [h("g", { class: "count" }, pill, h("text", { x: px(x), y: px(y) + 4 }, text))];
  }

  /** With the letter of a state, or without one a loop. */
  function disc(x: number, y: number, vertex?: Vertex): Node[] {
    const loop = `M${x + 3.5} ${y - 1.5}a3.8 3.8 0 1 0 0 3M${x + 4} ${y - 4.5}v3.3h-3.3`;
    const sign = vertex ? h("text", { x, y: y + 3.7 }, vertex.charAt(0).toUpperCase()) : h("path", { d: loop });
    return [h("circle", { cx: x, cy: y, r: 8.5 }), sign];
  }

  function state(vertex: Vertex, kind: string, description: string): Node {
    const box = rect(BOXES[vertex]);
    const [middleX, middleY] = [box.x + box.width / 2, box.y + box.height / 2];
    const chips = bundles
      .filter((bundle) => bundle.from === vertex && isChip(bundle))
      .sort((a, b) => rankOf(a) - rankOf(b));
    const arrivals = bundles.filter(({ to }) => to === vertex).reduce((sum, bundle) => sum + countOf(bundle), 0);
    const isVisited = path ? path.visited.includes(vertex as State) : arrivals > 0 || (marks && vertex === "received");
    const isCurrent = path && (last?.to ?? "received") === vertex;
    const names = classes("state", kind, `is-${vertex}`, isVisited && "visited", isCurrent && "current");
    const name = (x: number, y: number): Node => h("text", { class: "name", x, y }, vertexName(vertex));
    const chip = (bundle: Bundle, at: number): Node => {
      const x = middleX + (at - (chips.length - 1) / 2) * CHIP_PITCH_PX;
      const to = bundle.to === vertex ? undefined : bundle.to;
      return bundled(bundle, `chip is-${bundle.to}`, ...disc(x, middleY + 11, to));
    };
    const letter = isLettered(vertex)
      ? [h("g", { class: `chip is-${vertex}` }, ...disc(box.x + 19, middleY, vertex))]
      : [];
    const inside = isTerminal(vertex)
      ? [
          ...letter,
          name(box.x + 35, middleY + 5),
          ...badge([BOXES[vertex][0] + BOXES[vertex][2] - 1.6, BOXES[vertex][1]], path ? 0 : arrivals),
        ]
      : [
          ...letter,
          name(middleX + 8 * letter.length, chips.length > 0 ? middleY - 5 : middleY + 5),
          ...chips.map(chip),
        ];
    const frame = h("rect", { class: "box", ...box, rx: kind === "terminal" ? 20 : 8 });
    const more = isTerminal(vertex) && arrivals > 0 ? endingControl?.(vertex) : undefined;
    return h("g", { class: names, "data-state": vertex, ...more }, h("title", {}, description), frame, ...inside);
  }

  const groups = Object.entries(GROUPS).map(([title, box]) => {
    const label = h("text", { x: px(box[0] + 1.2), y: px(box[1] + 1.7) }, title);
    return h("g", { class: "group" }, h("rect", { ...rect(box), rx: 12 }), label);
  });
  // Where lines merge, the busier one is on top.
  const lines = bundles.toSorted((a, b) => Number(isLast(a)) - Number(isLast(b)) || countOf(a) - countOf(b));
  const endsByChip =
    last && last.from !== last.to && isLettered(last.to) && bundles.some((bundle) => isLast(bundle) && isChip(bundle));
  const counts = bundles.flatMap((bundle) => {
    const route = routeOf(bundle);
    return route ? badge(route[1], countOf(bundle)) : [];
  });

  return h(
    "svg",
    { class: classes("chart", marks && "marked"), viewBox: `0 0 ${px(SIZE.width)} ${px(SIZE.height)}` },
    h("g", {}, ...groups),
    h("g", {}, ...lines.flatMap(line)),
    h("g", { class: "edge taken last way-out" }, ...(endsByChip ? arrow(wayOut(last.from, last.to), 2.4) : [])),
    ...chart.states.map(({ name, kind, description }) => state(name, kind, description)),
    state(ANY, "anywhere", "These edges can be taken from every state but an ending."),
    h("g", {}, ...counts),
  );
}

export const LEGEND =
  "A letter in a state is an edge to the state with that letter. A loop is an edge that stays in its state.";
