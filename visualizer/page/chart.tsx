import { h, type VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";
import type { ChartEdge } from "../../machines/graph.ts";
import { describeReason } from "../../run/reasons.ts";
import { type Bundle, bundlesOf, type Chart, type Marks, vertexName } from "../chart/bundles.ts";
import { drawChart, type Element, LEGEND } from "../chart/draw.ts";
import { Facts } from "./parts.tsx";
import { store } from "./store.ts";
import { plural } from "./wording.ts";

function control({ key }: Bundle) {
  const open = (): void => store.trigger.bundleChosen({ bundle: key });
  function onKeyDown(event: KeyboardEvent): void {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    open();
  }
  return { key, role: "button", tabindex: 0, onClick: open, onKeyDown };
}

function Contract({ edge, count }: { edge: ChartEdge; count: number }) {
  const { id, trigger, guard, owner, influence, actions, reasons } = edge;
  return (
    <section class="contract">
      <h3>
        <code>{id}</code>
        {count > 0 && <span class="status tone-running">taken {plural(count, "time")}</span>}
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

function Contracts({ bundle: { from, to, edges }, marks }: { bundle: Bundle; marks: Marks }) {
  const dialog = useRef<HTMLDialogElement>(null);
  useEffect(() => dialog.current?.showModal(), []);
  const close = (): void => dialog.current?.close();
  return (
    <dialog
      ref={dialog}
      aria-labelledby="contracts"
      onClose={() => store.trigger.bundleChosen({})}
      onClick={(event) => event.target === dialog.current && close()}
    >
      <header>
        <h2 id="contracts">{from === to ? `Within ${vertexName(from)}` : `${vertexName(from)} → ${to}`}</h2>
        <button type="button" onClick={close}>
          Close
        </button>
      </header>
      {edges.map((edge) => (
        <Contract key={edge.id} edge={edge} count={marks.taken[edge.id] ?? 0} />
      ))}
    </dialog>
  );
}

export function ChartCard({ chart, marks, bundle }: { chart: Chart; marks: Marks; bundle?: string }) {
  const frame = useRef<HTMLDivElement>(null);
  // On a narrow screen the chart scrolls sideways, and follows the run.
  useEffect(() => {
    const [outer, inner] = [frame.current, frame.current?.querySelector(".current")].map((node) =>
      node?.getBoundingClientRect(),
    );
    if (outer && inner) frame.current?.scrollBy(inner.x + inner.width / 2 - outer.x - outer.width / 2, 0);
  }, [marks.path?.last?.to]);
  const chosen = bundle && bundlesOf(chart.edges).find(({ key }) => key === bundle);
  return (
    <section class="card chart-card" aria-label="Statechart">
      <div ref={frame} class="chart-frame">
        {drawChart(h as Element<VNode>, chart, { marks, control })}
      </div>
      <p class="muted small">{LEGEND} Choose any edge to see its contract.</p>
      {chosen && <Contracts bundle={chosen} marks={marks} />}
    </section>
  );
}
