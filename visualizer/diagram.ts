import { chartEdges, chartStates } from "../machines/graph.ts";
import { mermaidOf } from "../machines/mermaid.ts";
import type { ControlEvent } from "../run/control-event.ts";
import { marksOf } from "./chart/bundles.ts";
import { type Attributes, drawChart, LEGEND } from "./chart/draw.ts";
import { CELL_PX, SIZE } from "./chart/layout.ts";
import { FILE_STYLE } from "./chart/style.ts";

interface Markup {
  xml: string;
}

const LEGEND_HEIGHT_PX = 30;

const escape = (text: string): string => text.replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);

function element(tag: string, attributes: Attributes, ...children: (Markup | string)[]): Markup {
  const named = Object.entries(attributes).map(([name, value]) => ` ${name}="${escape(String(value))}"`);
  const inside = children.map((child) => (typeof child === "string" ? escape(child) : child.xml));
  return { xml: `<${tag}${named.join("")}>${inside.join("")}</${tag}>${tag === "g" ? "\n" : ""}` };
}

/** The chart as a file of its own, with the path of a run's events if they are given. */
export function svgDiagram(events?: readonly ControlEvent[]): string {
  const [width, height] = [SIZE.width * CELL_PX, SIZE.height * CELL_PX + LEGEND_HEIGHT_PX];
  // It brings its own background, since a viewer's theme need not be that of the page around the picture.
  const asFile: typeof element = (tag, attributes, ...children) =>
    tag === "svg"
      ? element(
          tag,
          { xmlns: "http://www.w3.org/2000/svg", ...attributes, viewBox: `0 0 ${width} ${height}`, width, height },
          element("title", {}, "Pawl's control loop"),
          element("style", {}, { xml: FILE_STYLE }),
          element("rect", { class: "paper", width, height, rx: 14 }),
          ...children,
          element("text", { class: "legend", x: 28, y: height - 15 }, LEGEND),
        )
      : element(tag, attributes, ...children);
  return drawChart(asFile, { states: chartStates, edges: chartEdges }, { marks: events && marksOf(events) }).xml;
}

/** The chart, or only the edges that a run's events took. */
export function mermaidDiagram(events?: readonly ControlEvent[]): string {
  if (!events) return mermaidOf(chartEdges);
  const taken = events.flatMap(({ transition: id, from, to }) => (id === undefined ? [] : [{ id, from, to }]));
  return mermaidOf([...new Map(taken.map((edge) => [`${edge.id} ${edge.from}`, edge])).values()]);
}
