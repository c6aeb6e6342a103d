import { asSize, stringify } from "../../base/json.ts";
import type { ToolOutput } from "../../base/model.ts";
import type { ChildWrites } from "../../execution/calls/reports.ts";
import { keepOutput } from "../../execution/user-code.ts";
import { isChildNews } from "../../guards/pending.ts";
import { statusOf } from "../../machines/step.ts";
import { SHARED_LINES, spend } from "../../run/budget.ts";
import type { CallOutcome, Fact } from "../../run/events.ts";
import type { Call } from "../../run/record.ts";
import type { RunView } from "../../run/result.ts";
import { isTerminal } from "../../run/states.ts";
import { liveChildren } from "../../run/turn.ts";
import { viewOf } from "../api/results.ts";
import type { WorkingCopy } from "../driver/working-copy.ts";
import { seenFromAbove } from "./roll-up.ts";

// A child's commit that changes its status leaves it due until its parent has heard. A report says how the child
// stands, and not what has changed, so one that comes late or twice changes nothing.

/** What a family needs of the coordinator, which calls it. */
export interface Messenger {
  submit(
    runId: string,
    eventFor: (copy: WorkingCopy) => Promise<Fact | undefined> | Fact | undefined,
  ): Promise<unknown>;
  setGoing(copy: WorkingCopy): Promise<void>;
}

/** The parent's model must not take the child's writes for undone because the child did not finish. */
function toldOfFailure(view: RunView, summary: string): ToolOutput {
  const listed = (heading: string, writes: { tool: string; args: unknown }[]): string[] =>
    writes.length > 0 ? [heading, ...writes.map(({ tool, args }) => `- ${tool} with ${stringify(args, asSize)}`)] : [];
  const partial =
    view.status === "degraded" ? [view.notice, `What it has is not accepted: ${stringify(view.partial, asSize)}`] : [];
  const lines = [
    summary,
    ...partial,
    ...listed("These calls of it took effect:", view.receipts),
    ...listed("These calls of it may have taken effect:", view.unknownWrites),
  ];
  return { type: "error-text", value: lines.join("\n") };
}

function outcomeOf({ payloads, env }: WorkingCopy, callId: string, view: RunView): CallOutcome {
  if (view.status === "accepted")
    return { callId, status: "succeeded", result: keepOutput({ payloads, services: env.services }, view.value) };
  const why = "reason" in view ? ` (${view.reason.code}). ${view.reason.message}` : ".";
  const summary = `The run of "${view.workflow}" ended as ${view.status}${why}`;
  return { callId, status: "failed", result: payloads.put(summary), shown: payloads.put(toldOfFailure(view, summary)) };
}

async function endOf(parent: WorkingCopy, callId: string, child: WorkingCopy): Promise<Fact> {
  const view = await viewOf(child);
  const keep = (write: unknown): string =>
    keepOutput({ payloads: parent.payloads, services: parent.env.services }, write);
  const { receipts, unknownWrites } = seenFromAbove(view);
  const writes: ChildWrites = { receipts: receipts.map(keep), unknownWrites: unknownWrites.map(keep) };
  const { spent, lent = {}, writtenOff, unbilled } = child.record.context;
  const total = spend(spent, lent);
  const { activeMs: _own, ...usage } = view.usage;
  const tally = {
    spent: Object.fromEntries(SHARED_LINES.flatMap((line) => (total[line] ? [[line, total[line]]] : []))),
    usage,
    hasLostCall: (writtenOff ?? unbilled) !== undefined || undefined,
    writes: receipts.length + unknownWrites.length > 0 ? parent.payloads.put(writes) : undefined,
  };
  return { type: "call.completed", outcome: outcomeOf(parent, callId, view), tally };
}

const awaits = (parent: WorkingCopy, callId: string): boolean =>
  liveChildren(parent.record.context).some(({ id }) => id === callId);

/** `child` is as it was committed. */
export async function tellParent(messenger: Messenger, child: WorkingCopy): Promise<void> {
  const { record, version } = child;
  const { runId = "", callId = "" } = record.context.run.ancestors?.at(-1) ?? {};
  const moved = { type: "child.moved", callId, version, isWaiting: statusOf(record) === "waiting" } as const;
  await messenger.submit(runId, (parent) => {
    if (isTerminal(record.state)) return awaits(parent, callId) ? endOf(parent, callId, child) : undefined;
    return isChildNews(parent.record.context, moved) ? moved : undefined;
  });
}

/** A child that can't be read can't run either. Nobody knows what it spent, so that counts as its whole share. */
export async function reportLostChild(
  messenger: Messenger,
  { runId }: WorkingCopy,
  { id, child }: Call,
): Promise<void> {
  const usage = { modelCalls: 0, toolCalls: 0, inputTokens: 0, outputTokens: 0, cost: 0, estimated: true };
  const told = `The run of "${child?.workflow}" can't be read. Its calls may have taken effect.`;
  await messenger.submit(runId, (parent) => {
    const outcome = { callId: id, status: "failed", result: parent.payloads.put(told) } as const;
    const writes = parent.payloads.put({ receipts: [], unknownWrites: [] } satisfies ChildWrites);
    const tally = { spent: child?.share ?? {}, usage, writes };
    return awaits(parent, id) ? { type: "call.completed", outcome, tally } : undefined;
  });
}
