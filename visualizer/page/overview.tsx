import { describeReason } from "../../run/reasons.ts";
import { RUN_STATUSES } from "../../run/states.ts";
import type { Figure, FigureRuns, Overview } from "../api/overview.ts";
import { type Address, linkTo } from "./address.ts";
import { ChartCard } from "./chart.tsx";
import { filterBy } from "./lists.tsx";
import { OVERVIEW_SIZES } from "./loading.ts";
import { anyOf, Choice, Empty, Gauge, Text } from "./parts.tsx";
import { RunTable } from "./run-list.tsx";
import type { Connected } from "./store.ts";
import { figure, moment, plural } from "./wording.ts";

const SIZES = Object.fromEntries(OVERVIEW_SIZES.map((size) => [size, `Newest ${figure(size)}`]));

const runsOf = ({ id }: Overview, chosen: Figure = {}): string => linkTo("overview", id, { ...chosen });

function Tallies({ overview }: { overview: Overview }) {
  const { runs, statuses, reasons, stalled, unreadable } = overview;
  const tally = (name: string, count: number, chosen: Figure, tone?: string) =>
    count > 0 && (
      <Gauge
        key={name}
        label={chosen.reason ? <code title={describeReason(name)}>{name}</code> : name}
        text={plural(count, "run")}
        share={count / runs}
        tone={tone}
        href={runsOf(overview, chosen)}
      />
    );
  return (
    <div class="tallies">
      <section class="card" aria-label="Where they stand">
        <h2>Where they stand</h2>
        <ul class="plain">
          {RUN_STATUSES.map((status) => tally(status, statuses[status] ?? 0, { status }, status))}
          {tally("of these, driven by nobody", stalled, { only: "stalled" }, "stalled")}
          {tally("of these, unreadable", unreadable, { only: "unreadable" }, "failed")}
        </ul>
      </section>
      <section class="card" aria-label="Reasons">
        <h2>Reasons</h2>
        <p class="muted small">Why runs stopped, had to recover, or had a call go wrong.</p>
        {reasons.length + stalled + unreadable === 0 && <p>None of these runs met any trouble.</p>}
        <ul class="plain">{reasons.map(({ code, runs: count }) => tally(code, count, { reason: code }))}</ul>
      </section>
    </div>
  );
}

export function OverviewPage({ address, loaded: { overview }, setup, bundle }: Connected) {
  const { workflow, limit = String(OVERVIEW_SIZES[0]) } = address.query;
  return (
    <>
      <header class="title">
        <div>
          <h1>Overview</h1>
          {overview?.since && (
            <p class="muted small">
              Of <a href={runsOf(overview)}>the newest {plural(overview.runs, "run")}</a>, since{" "}
              {moment(overview.since)}. Choose a figure to see its runs.
            </p>
          )}
        </div>
        <div class="fields">
          <Choice
            label="Workflow"
            value={workflow}
            options={anyOf(setup.workflows)}
            onChoose={filterBy(address, "workflow")}
          />
          <Choice label="Runs" value={limit} options={SIZES} onChoose={filterBy(address, "limit")} />
        </div>
      </header>
      {overview?.runs === 0 && (
        <div class="card">
          <Empty title="Nothing to count yet">Once there are runs, this shows the edges that they take, and why.</Empty>
        </div>
      )}
      {overview && overview.runs > 0 && (
        <div class="overview">
          <Tallies overview={overview} />
          <ChartCard
            chart={setup.chart}
            marks={{ taken: overview.taken }}
            bundle={bundle}
            takers={{
              counts: overview.takers,
              linkOf: (edges) => runsOf(overview, { edges: edges.map(({ id }) => id).join() }),
            }}
          />
        </div>
      )}
    </>
  );
}

function figureText({ status, reason, edges, only }: Figure): string {
  if (only) return only === "stalled" ? "that nobody drives" : "that could not be read";
  if (edges) return `that took ${new Intl.ListFormat("en-GB", { type: "disjunction" }).format(edges.split(","))}`;
  if (reason) return `with ${reason}`;
  return status ? `with the status ${status}` : "in the overview";
}

export function FigurePage({
  address,
  counted: { total, runs, countedAt },
}: {
  address: Address;
  counted: FigureRuns;
}) {
  return (
    <>
      <header class="title">
        <div>
          <h1>
            {plural(total, "run")} <Text of={figureText(address.query)} />
          </h1>
          <p class="muted small">
            As they stood when the overview counted them, at {moment(countedAt)}.{" "}
            {describeReason(address.query.reason ?? "")}
          </p>
        </div>
      </header>
      <RunTable address={address} rows={runs} nothing={<Empty title="No run matches" />} />
    </>
  );
}
