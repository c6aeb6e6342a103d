import { RUN_STATUSES } from "../../run/states.ts";
import type { RunRow, Setup } from "../api.ts";
import { linkTo } from "./address.ts";
import { PAGE_SIZE } from "./loading.ts";
import { anyOf, Choice, Empty, Status, Text } from "./parts.tsx";
import type { PageState } from "./store.ts";
import { between, moment } from "./wording.ts";

function Field({ label, value = "", onEnter }: { label: string; value?: string; onEnter: (value: string) => void }) {
  return (
    <label>
      {label}
      <input key={value} defaultValue={value} onChange={(event) => onEnter(event.currentTarget.value.trim())} />
    </label>
  );
}

function Row({ run: { runId, workflow, status, tenant, actor, createdAt, endedAt, isChild } }: { run: RunRow }) {
  return (
    <tr>
      <td class="run-id">
        <a href={linkTo("runs", runId)}>{runId}</a>
      </td>
      <td>
        <Text of={workflow} />
        {isChild && <span class="muted small"> child</span>}
      </td>
      <td>
        <Status of={status} />
      </td>
      <td class="wide-only">
        <Text of={tenant ?? "–"} />
      </td>
      <td class="wide-only">
        <Text of={actor ?? "–"} />
      </td>
      <td class="muted started">{moment(createdAt)}</td>
      <td class="wide-only muted">{endedAt ? between(createdAt, endedAt) : "–"}</td>
    </tr>
  );
}

function Table({ runs }: { runs: RunRow[] }) {
  return (
    <table class="runs">
      <thead>
        <tr>
          {["Run", "Workflow", "Status", "Tenant", "Actor", "Started", "Took"].map((name) => (
            <th key={name}>{name}</th>
          ))}
        </tr>
      </thead>
      <tbody>
        {runs.map((run) => (
          <Row key={run.runId} run={run} />
        ))}
      </tbody>
    </table>
  );
}

export function RunList({ address: { query }, loaded: { runs }, setup }: PageState & { setup: Setup }) {
  const { after, ...filters } = query;
  const go = (hash: string): void => location.assign(hash);
  const filterBy = (name: string) => (value: string) => go(linkTo("runs", undefined, { ...filters, [name]: value }));
  const last = runs?.[PAGE_SIZE - 1];
  const nothing =
    Object.keys(query).length > 0 ? (
      <Empty title={after ? "No older runs" : "No run matches"}>
        <a href={linkTo("runs")}>Show the newest runs</a>
      </Empty>
    ) : (
      <Empty title="No runs yet">
        Start one with <code>pawl run</code> or from your own code. It shows here if it uses the same SQLite file or
        Redis; a memory store is not shared.
      </Empty>
    );
  return (
    <>
      <header class="title">
        <h1>Runs</h1>
        <div class="fields">
          <Choice
            label="Workflow"
            value={query.workflow}
            options={anyOf(setup.workflows)}
            onChoose={filterBy("workflow")}
          />
          <Choice label="Status" value={query.status} options={anyOf(RUN_STATUSES)} onChoose={filterBy("status")} />
          <Field label="Tenant" value={query.tenant} onEnter={filterBy("tenant")} />
          <Field label="Actor" value={query.actor} onEnter={filterBy("actor")} />
          <Field label="Go to run id" onEnter={(id) => go(linkTo("runs", id))} />
        </div>
      </header>
      {runs && <div class="card flush">{runs.length > 0 ? <Table runs={runs} /> : nothing}</div>}
      <nav class="pager" aria-label="Pages">
        {after && <a href={linkTo("runs", undefined, filters)}>Newest</a>}
        {last && <a href={linkTo("runs", undefined, { ...filters, after: last.cursor })}>Older</a>}
      </nav>
    </>
  );
}
