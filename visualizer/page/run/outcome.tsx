import type { Denial, Reason, Receipt, RunView, UnknownWrite, Wait } from "../../../run/result.ts";
import type { Stall, Standing } from "../../../runtime/api/standing.ts";
import type { RunTree } from "../../../runtime/family/tree.ts";
import type { RunReport } from "../../api/runs.ts";
import { rowsOf } from "../../family.ts";
import { linkTo } from "../address.ts";
import { Facts, Message, Text, Value } from "../parts.tsx";
import { moment, plural } from "../wording.ts";
import { ActionForm, Pending, Question, Unknown } from "./actions.tsx";

const STALLS: Record<Stall["cause"], string> = {
  lost: "The process that held it has stopped, and its lease ran out",
  unclaimed: "No process has taken it since it became due",
  overdue: "Nothing has fired its deadline, which passed",
};

const WAITS: Record<Wait["on"], string> = {
  approval: "a reviewer",
  clarification: "an answer",
  reconciliation: "someone to find out whether a write happened",
  completion: "a pending call",
};

/** More than this many receipts or denials are folded away. */
const MOST_UNFOLDED = 3;

/** Says why a run does not move, if it should have. */
export function Stalled({ runId, standing: { stall, isParked } }: { runId: string; standing: Standing }) {
  if (isParked)
    return (
      <p class="notice banner tone-stalled">
        This config has neither the run's version of its workflow nor a migration from it, so the studio can't carry it
        on. Register that version, or cancel the run.
      </p>
    );
  if (!stall) return null;
  return (
    <section class="notice banner tone-stalled" aria-label="Stalled">
      <p>
        <b>
          Nobody drives{" "}
          {stall.runId === runId ? "this run" : <a href={linkTo("runs", stall.runId)}>one of its child runs</a>}.
        </b>{" "}
        {STALLS[stall.cause]} at {moment(stall.since)}. Carry it on in the studio's process, or start a worker with{" "}
        <code>pawl work</code>.
      </p>
      <ActionForm runId={runId} action="resume" buttons={[["Carry it on", () => ({}), "primary"]]} />
    </section>
  );
}

function Because({ reason: { code, message, cause, exhausted } }: { reason: Reason }) {
  return (
    <>
      <p class="words">
        <code>{code}</code> <Text of={message} />
      </p>
      <Facts of={{ Cause: cause, "Budget spent": exhausted }} />
    </>
  );
}

function runningText({ stall, isInLine }: Partial<Standing> = {}): string {
  if (stall) return "It has not ended, and nobody drives it.";
  return isInLine ? "It waits for an earlier turn of its thread." : "The run is at work. This page follows it.";
}

/** How a run ended, or what it is doing. */
export function Result({ view, standing }: { view: RunView; standing?: Standing }) {
  if (view.status === "running") return <p class="muted">{runningText(standing)}</p>;
  if (view.status === "accepted") return <Value label="Value" of={view.value} />;
  if (view.status === "waiting")
    return (
      <p>
        It waits for {WAITS[view.on]}. Its next deadline {standing?.stall?.cause === "overdue" ? "was" : "is"}{" "}
        {moment(view.expiresAt)}.
      </p>
    );
  if (view.status === "degraded")
    return (
      <>
        <p class="notice tone-degraded">
          <Text of={view.notice} />
        </p>
        <Facts of={{ Label: view.label, Kept: view.preserves.join(", "), Lost: view.lost.join(", ") }} />
        <Because reason={view.reason} />
        <Value label="Partial value" of={view.partial} />
      </>
    );
  if (view.status !== "transferred") return <Because reason={view.reason} />;
  return (
    <>
      <Facts of={{ Owner: view.owner, Due: moment(view.dueAt), "To decide": view.decision }} />
      <Because reason={view.reason} />
      <Value label="Last candidate" of={view.evidence.candidate} />
    </>
  );
}

function receiptOf({ tool, args, output, byRule, reviewer, reviewers, reconciled, runId }: Receipt) {
  const approver = byRule ? "rule" : (reviewers?.join(", ") ?? reviewer);
  const label = [
    `Receipt for ${tool}${runId ? ` in ${runId}` : ""}`,
    approver && `approved by ${approver}`,
    reconciled && "vouched for by an operator",
  ];
  return <Value label={label.filter(Boolean).join(", ")} of={{ args, output }} />;
}

const denialOf = ({ tool, code, args, message }: Denial) => (
  <Value label={`Denied ${tool}: ${code}`} of={{ args, message }} />
);

function Effects({ view: { receipts, denials } }: { view: RunView }) {
  if (receipts.length + denials.length === 0) return null;
  const counts = [
    receipts.length > 0 && plural(receipts.length, "receipt"),
    denials.length > 0 && plural(denials.length, "denial"),
  ];
  return (
    <details class="fold" open={receipts.length + denials.length <= MOST_UNFOLDED}>
      <summary>{counts.filter(Boolean).join(" and ")}</summary>
      <div class="stack">{[...receipts.map(receiptOf), ...denials.map(denialOf)]}</div>
    </details>
  );
}

/** What a person can settle. The keys keep a half-written answer with its own question or call. */
function Needs({ view, tree }: { view: RunView; tree?: RunTree }) {
  const below = tree ? rowsOf(tree).map((run) => run.runId) : [];
  const { runId, unknownWrites } = view;
  const wait = view.status === "waiting" ? view : undefined;
  // A fork inherits its origin's unknown writes, for which no run waits any more.
  const isOwed = (write: UnknownWrite): boolean => write.runId === undefined || below.includes(write.runId);
  return (
    <>
      {wait?.on === "clarification" && <Question key={wait.questionNumber} runId={runId} wait={wait} />}
      {unknownWrites.map((write) => (
        <Unknown key={write.callId} runId={runId} write={write} isOpen={wait !== undefined && isOwed(write)} />
      ))}
      {wait?.pending?.map((call) => (
        <Pending key={`${call.runId} ${call.callId}`} runId={runId} call={call} />
      ))}
    </>
  );
}

export function Outcome({ view, standing, tree, unreadable = "" }: RunReport) {
  return (
    <section class="card outcome" aria-label="Outcome">
      <h2>Outcome</h2>
      {view ? (
        <>
          <Result view={view} standing={standing} />
          <Needs view={view} tree={tree} />
          <Effects view={view} />
        </>
      ) : (
        <p>
          <Message of={unreadable} />
        </p>
      )}
    </section>
  );
}
