import type { ThreadSummary } from "../../runtime/api/threads.ts";
import type { ThreadPage, Turn } from "../api/threads.ts";
import { type CostUnit, usageText } from "../figures.ts";
import { linkTo, linkToThread, linkWith } from "./address.ts";
import { Said } from "./conversation/passage.tsx";
import { Field, filterBy, PagedTable } from "./lists.tsx";
import { Empty, Status, Text } from "./parts.tsx";
import type { Connected } from "./store.ts";
import { moment, ownerText, plural } from "./wording.ts";

function cells(thread: ThreadSummary) {
  const { id, tenant, actor, createdAt, updatedAt } = thread;
  return (
    <>
      <td class="thread-id">
        <a href={linkToThread(id, thread)}>
          <Text of={id} />
        </a>
      </td>
      <td class="wide-only">
        <Text of={tenant ?? "–"} />
      </td>
      <td>
        <Text of={actor ?? "–"} />
      </td>
      <td class="wide-only muted">{moment(createdAt)}</td>
      <td class="muted started">{moment(updatedAt)}</td>
    </>
  );
}

export function ThreadList({ address, loaded: { threads } }: Connected) {
  const { tenant, actor } = address.query;
  const nothing = (
    <Empty title={tenant || actor ? "No thread matches" : "No threads yet"}>
      A run that is started with a <code>thread</code> is a turn of that thread.
    </Empty>
  );
  const columns = ["Thread", "Tenant", "Actor", "Started", "Last used"];
  return (
    <>
      <header class="title">
        <h1>Threads</h1>
        <div class="fields">
          <Field label="Tenant" value={tenant} onEnter={filterBy(address, "tenant")} />
          <Field label="Actor" value={actor} onEnter={filterBy(address, "actor")} />
        </div>
      </header>
      {threads && <PagedTable address={address} columns={columns} rows={threads} cells={cells} nothing={nothing} />}
    </>
  );
}

function TurnCard({
  turn: { number, runId, workflow, status, usage, passages },
  unit,
}: {
  turn: Turn;
  unit: CostUnit;
}) {
  return (
    <section class="card turn" aria-label={`Turn ${number}`}>
      <header>
        <h2>Turn {number}</h2>
        {status && <Status of={status} />}
        <span class="muted small">
          <Text of={workflow} />
          {usage && ` · ${usageText(usage, unit)}`}
        </span>
        <a href={linkTo("runs", runId)}>See its run</a>
      </header>
      {passages.map((passage) => (
        <Said key={passage.whole} passage={passage} />
      ))}
      {passages.length === 0 && <p class="muted">None of its text is stored.</p>}
    </section>
  );
}

export function Thread({ address, setup, thread: { turns, total, earlier } }: Connected & { thread: ThreadPage }) {
  const { id = "", after } = address.query;
  return (
    <div class="reading">
      <header class="title">
        <div class="run-title">
          <h1>
            Thread <Text of={id} />
          </h1>
          <span class="muted small">
            <Text of={[plural(total, "turn"), ownerText(address.query)].filter(Boolean).join(" · ")} />
          </span>
        </div>
        <nav class="pager" aria-label="Pages">
          {earlier && <a href={linkWith(address, { after: earlier })}>Earlier</a>}
          {after && <a href={linkWith(address, { after: undefined })}>Latest</a>}
        </nav>
      </header>
      {total === 0 && (
        <Empty title="This thread has no turns">It was erased, or it is another tenant's or actor's.</Empty>
      )}
      {turns.map((turn) => (
        <TurnCard key={turn.runId} turn={turn} unit={setup.costUnit} />
      ))}
    </div>
  );
}
