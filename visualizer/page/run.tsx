import { BUDGET_LINES, type BudgetLine } from "../../run/budget.ts";
import type { ControlEvent } from "../../run/control-event.ts";
import type { AwaitedCall, RunView, Wait } from "../../run/result.ts";
import type { RunReport, Setup } from "../api.ts";
import { marksOf } from "../chart/bundles.ts";
import { linkTo } from "./address.ts";
import { ChartCard } from "./chart.tsx";
import { Ancestry, TreeCard } from "./family.tsx";
import { Facts, Gauge, Message, Status, Text, Value } from "./parts.tsx";
import { Step } from "./step.tsx";
import type { PageState } from "./store.ts";
import { Timeline } from "./timeline.tsx";
import { duration, figure, moment } from "./wording.ts";

/** These are always shown, and the other lines once something of them is spent. */
const NAMES: Partial<Record<BudgetLine, string>> = {
  modelCalls: "Model calls",
  toolCalls: "Tool calls",
  tokens: "Tokens",
  repairs: "Repairs",
  activeMs: "Active time",
};

function Budget({ events }: { events: ControlEvent[] }) {
  const limits = events.findLast(({ budget }) => budget.limits)?.budget.limits;
  const spent = events.at(-1)?.budget.after ?? {};
  const gauge = (line: BudgetLine) => {
    const [used, limit] = [spent[line] ?? 0, limits?.[line]];
    const say = line.endsWith("Ms") ? duration : figure;
    const share = limit ? used / limit : 0;
    const text = limit === undefined ? say(used) : `${say(used)} of ${say(limit)}`;
    return (
      <Gauge
        key={line}
        label={NAMES[line] ?? line}
        text={text}
        share={share}
        tone={share >= 1 ? "degraded" : undefined}
      />
    );
  };
  return (
    <section class="card budget" aria-label="Budget">
      <h2>Budget at this event</h2>
      <ul class="plain gauges">{BUDGET_LINES.filter((line) => NAMES[line] ?? spent[line]).map(gauge)}</ul>
    </section>
  );
}

const COMMANDS: Record<Wait["on"], string | undefined> = {
  approval: undefined,
  clarification: "answer",
  reconciliation: "reconcile",
  completion: "complete",
};

function Pending({ call: { runId, tool, args, expiresAt, token }, isOwn }: { call: AwaitedCall; isOwn: boolean }) {
  return (
    <>
      <p>
        The call of{" "}
        <code>
          <Text of={tool} />
        </code>{" "}
        is pending until {moment(expiresAt)}. {!isOwn && <a href={linkTo("runs", runId)}>See its run</a>}
      </p>
      <Value label="Its arguments" of={args} />
      <Value label="Its token" of={token} />
    </>
  );
}

function Standing({ view }: { view: RunView }) {
  if (view.status === "running") return <p class="muted">The run is at work. This page follows it.</p>;
  if (view.status === "accepted") return <Value label="Value" of={view.value} />;
  if (view.status !== "waiting")
    return (
      <>
        <p>
          <code>{view.reason.code}</code> <Text of={view.reason.message} />
        </p>
        {view.status === "degraded" && <Value label={`Partial value (${view.label})`} of={view.partial} />}
        {view.status === "transferred" && <Facts of={{ Owner: view.owner, Due: moment(view.dueAt) }} />}
      </>
    );
  return (
    <>
      <p>
        It waits for {view.on}. Its next deadline is {moment(view.expiresAt)}.{" "}
        {COMMANDS[view.on] && <Message of={`Use \`pawl ${COMMANDS[view.on]}\`.`} />}
      </p>
      {view.on === "clarification" && <Value label="Question" of={view.question} />}
      {view.pending?.map((call) => (
        <Pending key={`${call.runId} ${call.callId}`} call={call} isOwn={call.runId === view.runId} />
      ))}
    </>
  );
}

function Outcome({ view, unreadable }: RunReport) {
  const listed = (label: string, items: unknown[] = []) => items.length > 0 && <Value label={label} of={items} />;
  return (
    <section class="card outcome" aria-label="Outcome">
      <h2>Outcome</h2>
      {view ? (
        <Standing view={view} />
      ) : (
        <p>
          <Message of={unreadable ?? ""} />
        </p>
      )}
      {listed("Writes that may have happened", view?.unknownWrites)}
      {listed("Receipts", view?.receipts)}
    </section>
  );
}

export function Run({ address, setup, bundle, step, run }: PageState & { setup: Setup; run: RunReport }) {
  const { events, view, tree } = run;
  const at = step ?? events.length - 1;
  const [first, shown, upToShown] = [events[0], events[at], events.slice(0, at + 1)];
  const [request] = view?.status === "waiting" && view.on === "approval" ? view.approvalIds : [];
  return (
    <>
      {view && <Ancestry of={view} />}
      <header class="title">
        <div class="run-title">
          <h1>
            <Text of={first?.workflow ?? view?.workflow ?? "Run"} />
          </h1>
          <span role="status">{view && <Status of={view.status} />}</span>
          <span class="muted small">
            <code>{address.id}</code>
            {first && ` · version ${first.workflowVersion} · ${moment(first.at)}`}
          </span>
        </div>
        {request && (
          <a class="button primary" href={linkTo("inbox", request)}>
            Review the request
          </a>
        )}
      </header>
      {tree && <TreeCard tree={tree} runId={address.id} />}
      <div class="run">
        <div class="side">
          {shown && <Timeline events={events} step={at} />}
          {shown && <Step event={shown} events={events} />}
        </div>
        <ChartCard chart={setup.chart} marks={marksOf(upToShown)} bundle={bundle} />
        <Budget events={upToShown} />
        <Outcome {...run} />
      </div>
    </>
  );
}
