import { describeReason } from "../../run/reasons.ts";
import { RUN_STATUSES } from "../../run/states.ts";
import type { Setup } from "../api.ts";
import type { Overview } from "../overview.ts";
import { linkTo } from "./address.ts";
import { ChartCard } from "./chart.tsx";
import { OVERVIEW_SIZES } from "./loading.ts";
import { anyOf, Choice, Empty, Gauge } from "./parts.tsx";
import type { PageState } from "./store.ts";
import { figure, moment, plural } from "./wording.ts";

const MOST_REASONS = 10;
const SIZES = Object.fromEntries(OVERVIEW_SIZES.map((size) => [size, `Newest ${figure(size)}`]));

function Tallies({ overview: { runs, statuses, reasons }, workflow }: { overview: Overview; workflow?: string }) {
  const status = (name: keyof typeof statuses) => {
    const count = statuses[name] ?? 0;
    const label = <a href={linkTo("runs", undefined, { workflow, status: name })}>{name}</a>;
    return count > 0 && <Gauge key={name} label={label} text={figure(count)} share={count / runs} tone={name} />;
  };
  const reason = ({ code, runs: count }: Overview["reasons"][number]) => {
    const label = <code title={describeReason(code)}>{code}</code>;
    return <Gauge key={code} label={label} text={plural(count, "run")} share={count / runs} />;
  };
  return (
    <div class="tallies">
      <section class="card">
        <h2>Where they stand</h2>
        <ul class="plain">{RUN_STATUSES.map(status)}</ul>
      </section>
      <section class="card" aria-label="Commonest reasons">
        <h2>Commonest reasons</h2>
        <p class="muted small">Why runs stopped, had to recover, or had a call denied.</p>
        {reasons.length === 0 && <p>None of these runs met any trouble.</p>}
        <ul class="plain">{reasons.slice(0, MOST_REASONS).map(reason)}</ul>
      </section>
    </div>
  );
}

function summaryOf({ runs, since, unreadable }: Overview): string {
  const lacking = unreadable > 0 ? ` ${figure(unreadable)} could not be read.` : "";
  return since
    ? `How often each edge was taken in the newest ${plural(runs, "run")}, since ${moment(since)}.${lacking}`
    : "";
}

export function OverviewPage({
  address: { query },
  loaded: { overview },
  setup,
  bundle,
}: PageState & { setup: Setup }) {
  const choose = (name: string) => (value: string) =>
    location.assign(linkTo("overview", undefined, { ...query, [name]: value }));
  return (
    <>
      <header class="title">
        <div>
          <h1>Overview</h1>
          <p class="muted small">{overview && summaryOf(overview)}</p>
        </div>
        <div class="fields">
          <Choice
            label="Workflow"
            value={query.workflow}
            options={anyOf(setup.workflows)}
            onChoose={choose("workflow")}
          />
          <Choice
            label="Runs"
            value={query.limit ?? String(OVERVIEW_SIZES[0])}
            options={SIZES}
            onChoose={choose("limit")}
          />
        </div>
      </header>
      {overview?.runs === 0 && (
        <div class="card">
          <Empty title="Nothing to count yet">Once there are runs, this shows the edges that they take, and why.</Empty>
        </div>
      )}
      {overview && overview.runs > 0 && (
        <div class="overview">
          <Tallies overview={overview} workflow={query.workflow} />
          <ChartCard chart={setup.chart} marks={{ taken: overview.taken }} bundle={bundle} />
        </div>
      )}
    </>
  );
}
