import type { ComponentChildren } from "preact";
import { RUN_STATUSES } from "../../run/states.ts";
import type { RunRow } from "../api/runs.ts";
import { type Address, linkTo } from "./address.ts";
import { Field, filterBy, PagedTable } from "./lists.tsx";
import { anyOf, Choice, Empty, Status, Text } from "./parts.tsx";
import type { Connected } from "./store.ts";
import { between, moment } from "./wording.ts";

const COLUMNS = ["Run", "Workflow", "Status", "Tenant", "Actor", "Started", "Took"];

function cells({ runId, workflow, status, tenant, actor, createdAt, endedAt, isChild, isStalled }: RunRow) {
  return (
    <>
      <td class="run-id">
        <a href={linkTo("runs", runId)}>{runId}</a>
      </td>
      <td>
        <Text of={workflow} />
        {isChild && <span class="muted small"> child</span>}
      </td>
      <td>
        <Status of={status} /> {isStalled && <Status of="stalled" />}
      </td>
      <td class="wide-only">
        <Text of={tenant ?? "–"} />
      </td>
      <td class="wide-only">
        <Text of={actor ?? "–"} />
      </td>
      <td class="muted started">{moment(createdAt)}</td>
      <td class="wide-only muted">{endedAt ? between(createdAt, endedAt) : "–"}</td>
    </>
  );
}

export function RunTable(props: { address: Address; rows: RunRow[]; nothing: ComponentChildren }) {
  return <PagedTable {...props} columns={COLUMNS} cells={cells} />;
}

export function RunList({ address, loaded: { runs }, setup }: Connected) {
  const { query } = address;
  const nothing =
    Object.keys(query).length > 0 ? (
      <Empty title="No run matches">
        <a href={linkTo("runs")}>Clear the filters</a>
      </Empty>
    ) : (
      <Empty title="No runs yet">
        Start one with <code>pawl run</code> or from your own code. It shows here if it uses the same database; a memory
        store is not shared.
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
            onChoose={filterBy(address, "workflow")}
          />
          <Choice
            label="Status"
            value={query.status}
            options={anyOf(RUN_STATUSES)}
            onChoose={filterBy(address, "status")}
          />
          <Field label="Tenant" value={query.tenant} onEnter={filterBy(address, "tenant")} />
          <Field label="Actor" value={query.actor} onEnter={filterBy(address, "actor")} />
          <Field label="Go to run id" onEnter={(id) => location.assign(linkTo("runs", id))} />
        </div>
      </header>
      {runs && <RunTable address={address} rows={runs} nothing={nothing} />}
    </>
  );
}
