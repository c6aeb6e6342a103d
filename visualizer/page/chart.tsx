import { h, type VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";
import type { ChartEdge } from "../../machines/graph.ts";
import { describeReason } from "../../run/reasons.ts";
import { type Bundle, bundlesOf, type Chart, type Marks, vertexName } from "../chart/bundles.ts";
import { drawChart, type Element, LEGEND } from "../chart/draw.ts";
import { Dialog, Facts } from "./parts.tsx";
import { store } from "./store.ts";
import { plural } from "./wording.ts";

/** In an overview: how many runs took each edge, and the link to the runs that took any of some edges. */
interface Takers {
  counts: Record<string, number>;
  linkOf: (edges: readonly ChartEdge[]) => string;
}

function buttonFor(key: string, act: () => void) {
  function onKeyDown(event: KeyboardEvent): void {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    act();
  }
  return { key, role: "button", tabindex: 0, onClick: act, onKeyDown };
}

const control = ({ key }: Bundle) => buttonFor(key, () => store.trigger.bundleChosen({ bundle: key }));

function Contract({ edge, count, takers }: { edge: ChartEdge; count: number; takers?: Takers }) {
  const { id, trigger, guard, owner, influence, actions, reasons } = edge;
  return (
    <section class="contract">
      <h3>
        <code>{id}</code>
        {count > 0 && <span class="status tone-running">taken {plural(count, "time")}</span>}
        {count > 0 && takers && <a href={takers.linkOf([edge])}>in {plural(takers.counts[id] ?? 0, "run")}</a>}
      </h3>
      <Facts
        of={{ Trigger: trigger, Guard: guard, "Decided by": owner, Model: influence, Actions: actions.join(", ") }}
      />
      <ul class="plain">
        {reasons.map((code) => (
          <li key={code}>
            <code>{code}</code>{" "}
            <span class="muted">{describeReason(code) ?? "The code of the check, guard or fault at hand."}</span>
          </li>
        ))}
      </ul>
    </section>
  );
}

function Contracts({ bundle: { from, to, edges }, marks, takers }: { bundle: Bundle; marks: Marks; takers?: Takers }) {
  const taken = edges.filter(({ id }) => marks.taken[id]);
  return (
    <Dialog
      title={from === to ? `Within ${vertexName(from)}` : `${vertexName(from)} → ${to}`}
      buttons={takers && taken.length > 1 && <a href={takers.linkOf(taken)}>Runs that took any</a>}
      onClose={() => store.trigger.bundleChosen({})}
    >
      {edges.map((edge) => (
        <Contract key={edge.id} edge={edge} count={marks.taken[edge.id] ?? 0} takers={takers} />
      ))}
    </Dialog>
  );
}

export function ChartCard({
  chart,
  marks,
  bundle,
  takers,
}: {
  chart: Chart;
  marks: Marks;
  bundle?: string;
  takers?: Takers;
}) {
  const frame = useRef<HTMLDivElement>(null);
  // On a narrow screen the chart scrolls sideways, and follows the run.
  useEffect(() => {
    const [outer, inner] = [frame.current, frame.current?.querySelector(".current")].map((node) =>
      node?.getBoundingClientRect(),
    );
    if (outer && inner) frame.current?.scrollBy(inner.x + inner.width / 2 - outer.x - outer.width / 2, 0);
  }, [marks.path?.last?.to]);
  const arrivals = (ending: string): ChartEdge[] =>
    chart.edges.filter(({ id, to }) => to === ending && marks.taken[id]);
  const endingControl =
    takers && ((ending: string) => buttonFor(ending, () => location.assign(takers.linkOf(arrivals(ending)))));
  const chosen = bundle && bundlesOf(chart.edges).find(({ key }) => key === bundle);
  return (
    <section class="card chart-card" aria-label="Statechart">
      <div ref={frame} class="chart-frame">
        {drawChart(h as Element<VNode>, chart, { marks, control, endingControl })}
      </div>
      <p class="muted small">
        {LEGEND} Choose any edge to see its contract{takers && " and its runs"}.
      </p>
      {chosen && <Contracts bundle={chosen} marks={marks} takers={takers} />}
    </section>
  );
}
