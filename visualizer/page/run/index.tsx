import { isTerminal } from "../../../run/states.ts";
import { marksOf } from "../../chart/bundles.ts";
import { usageText } from "../../figures.ts";
import { linkTo, linkToThread } from "../address.ts";
import { ChartCard } from "../chart.tsx";
import { Conversation } from "../conversation/index.tsx";
import { Ancestry, TreeCard } from "../family.tsx";
import { Status, Text } from "../parts.tsx";
import { type RunProps, stepOf } from "../store.ts";
import { moment, ownerText } from "../wording.ts";
import { Controls } from "./actions.tsx";
import { Budget } from "./budget.tsx";
import { Outcome, Stalled } from "./outcome.tsx";
import { Replay } from "./replay.tsx";
import { Step } from "./step.tsx";
import { Timeline } from "./timeline.tsx";

function Reading({ address, setup: { costUnit }, runId, run }: RunProps) {
  return (
    <div class="talk">
      <div class="stack aside">
        <Outcome {...run} />
        {run.view && <Controls view={run.view} />}
        <Budget title="Budget" events={run.events} unit={costUnit} />
      </div>
      <Conversation address={address} story={run} path={`runs/${runId}`} unit={costUnit} />
    </div>
  );
}

function Path(props: RunProps) {
  const { setup, bundle, run } = props;
  const at = stepOf(props);
  const upToShown = run.events.slice(0, at + 1);
  return (
    <div class="run">
      {at >= 0 && (
        <div class="side">
          <Timeline events={run.events} step={at} />
          <Step events={run.events} at={at} unit={setup.costUnit} />
        </div>
      )}
      <ChartCard chart={setup.chart} marks={marksOf(upToShown)} bundle={bundle} />
      <Budget title="Budget at this event" events={upToShown} unit={setup.costUnit} />
      <Outcome {...run} />
    </div>
  );
}

const TABS = [
  { tab: undefined, name: "Conversation", Content: Reading },
  { tab: "chart", name: "Chart and timeline", Content: Path },
  { tab: "replay", name: "Replay", Content: Replay },
] as const;

function Heading({ runId, run: { events, view, standing } }: RunProps) {
  const [first] = events;
  // A run whose text is erased has no view.
  const status = view?.status ?? events.findLast(({ to }) => to && isTerminal(to))?.to;
  const [request] = view?.status === "waiting" && view.on === "approval" ? view.approvalIds : [];
  const facts = first && [
    `version ${first.workflowVersion}`,
    moment(first.at),
    ownerText(standing ?? {}),
    first.correlationId !== runId && `correlation ${first.correlationId}`,
  ];
  const related = (name: string, id: string, href = linkTo("runs", id)) => (
    <a class="small" href={href}>
      {name} <Text of={id} />
    </a>
  );
  return (
    <header class="title">
      <div class="run-title">
        <h1>
          <Text of={first?.workflow ?? view?.workflow ?? "Run"} />
        </h1>
        <span role="status">{status && <Status of={status} />}</span>
        <span class="muted small">
          <code>{runId}</code> {facts && <Text of={`· ${facts.filter(Boolean).join(" · ")}`} />}
        </span>
        {standing?.thread && related("In thread", standing.thread, linkToThread(standing.thread, standing))}
        {first?.forkOf && related("Fork of", first.forkOf)}
        {first?.supersedes && !first.forkOf && related("Supersedes", first.supersedes)}
      </div>
      {request && (
        <a class="button primary" href={linkTo("inbox", request)}>
          Review the request
        </a>
      )}
    </header>
  );
}

export function Run(props: RunProps) {
  const { address, setup, runId, run } = props;
  const { view, tree, standing } = run;
  const tabs = TABS.filter(({ tab }) => tab !== "replay" || (view && isTerminal(view.status)));
  const shown = tabs.find(({ tab }) => tab === address.query.tab) ?? TABS[0];
  return (
    <>
      {view && <Ancestry of={view} />}
      <Heading {...props} />
      {standing && <Stalled runId={runId} standing={standing} />}
      {tree && <TreeCard tree={tree} runId={runId} unit={setup.costUnit} />}
      <div class="tabs">
        <nav aria-label="Parts of the run">
          {tabs.map(({ tab, name }) => (
            <a key={name} href={linkTo("runs", runId, { tab })} aria-current={tab === shown.tab && "page"}>
              {name}
            </a>
          ))}
        </nav>
        <span class="muted small">{view && usageText(view.usage, setup.costUnit)}</span>
      </div>
      <shown.Content {...props} />
    </>
  );
}
