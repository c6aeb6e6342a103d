import type { Ancestor } from "../../run/result.ts";
import type { RunTree } from "../../runtime/family/tree.ts";
import { linesUsedIn, rowsOf, SHARED_NAMES, type SharedLine, spendText, type TreeRow } from "../family.ts";
import { type CostUnit, costText } from "../figures.ts";
import { linkTo } from "./address.ts";
import { Gauge, Status, Text } from "./parts.tsx";

/** The runs above a child run, or above the one that made a request. */
export function Ancestry({ of: { ancestors, workflow } }: { of: { ancestors?: Ancestor[]; workflow: string } }) {
  if (!ancestors) return null;
  return (
    <nav class="ancestry muted" aria-label="Ancestry">
      {ancestors.map((above) => (
        <span key={above.runId}>
          <a href={linkTo("runs", above.runId)}>
            <Text of={above.workflow} />
          </a>
          {" › "}
        </span>
      ))}
      <Text of={workflow} />
    </nav>
  );
}

function Member({
  run,
  lines,
  isShown,
  unit,
}: {
  run: TreeRow;
  lines: SharedLine[];
  isShown: boolean;
  unit: CostUnit;
}) {
  const { runId, workflow, callId, status, depth, total, budget } = run;
  const gauge = (line: SharedLine) => (
    <Gauge
      key={line}
      label={SHARED_NAMES[line]}
      text={spendText(run, line, line === "cost" ? (cost) => costText(cost, unit) : undefined)}
      share={(total[line] ?? 0) / (budget[line] || Infinity)}
    />
  );
  return (
    <li aria-current={isShown} style={{ "--depth": depth }}>
      <span class="member">
        <a href={linkTo("runs", runId)} title={runId}>
          <Text of={workflow} />
        </a>
        {callId && <code class="muted small">{callId}</code>}
        <Status of={status} />
      </span>
      <ul class="plain spending">{lines.map(gauge)}</ul>
    </li>
  );
}

export function TreeCard({ tree, runId, unit }: { tree: RunTree; runId: string; unit: CostUnit }) {
  const runs = rowsOf(tree);
  const lines = linesUsedIn(runs);
  return (
    <section class="card flush tree" aria-label="Tree">
      <header>
        <h2>Tree</h2>
        <span class="muted small">What each run and its descendants have spent of its share</span>
      </header>
      <ul class="plain">
        {runs.map((run) => (
          <Member key={run.runId} run={run} lines={lines} isShown={run.runId === runId} unit={unit} />
        ))}
      </ul>
    </section>
  );
}
