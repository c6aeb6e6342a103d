import { isDeepStrictEqual } from "node:util";
import type { ControlEvent } from "pawl";
import type { ToolRun } from "../../../tools/tool.ts";
import type { Attempt, Case } from "../cases.ts";
import { BUDGETS } from "../workflows.ts";
import { price, type World } from "../world.ts";
import { EXPLICIT_BUDGETS } from "./workflows.ts";

// Holds a tree against what its provider, its tools and its reviewers saw. It never reads a share, what a run has lent,
// or the tree's log of writes.

const LINES = ["modelCalls", "toolCalls", "approvals", "tokens", "cost"] as const;

/**
 * A call whose worker was lost, or whose run was stopped, counts in full. One that timed out counts only its prompt,
 * which is a stated limit of G4.
 */
function billFor({ billed = { inputTokens: 0, outputTokens: 0 }, committed }: Attempt) {
  return committed?.outputTokens === 0 ? { ...billed, outputTokens: 0 } : billed;
}

function usedBy({ used, requestIds, attempts }: Case, line: (typeof LINES)[number]): number {
  if (line === "approvals") return requestIds.size;
  if (line === "modelCalls" || line === "toolCalls") return used[line];
  const bills = [...attempts.values()].map(billFor);
  return bills.reduce((sum, bill) => sum + (line === "cost" ? price(bill) : bill.inputTokens + bill.outputTokens), 0);
}

/** A run and all below it stay within its workflow's budget, and within what `asTool` was given for it. */
export function checkSpending(world: World, subject: Case): void {
  const family = subject.family;
  const declared: Record<string, number> = BUDGETS[subject.workflow];
  const asked = EXPLICIT_BUDGETS[subject.startedAs ?? ""] ?? {};
  for (const line of LINES) {
    const most = Math.min(declared[line] ?? Infinity, asked[line] ?? Infinity);
    const used = family.reduce((sum, each) => sum + usedBy(each, line), 0);
    world.check("tree", used <= most, `${subject.key} and its descendants used ${used} ${line} of ${most}`);
    const isTight = !subject.parent && family.length > 1 && used >= 0.7 * most;
    if (isTight) world.count(`tree used most of its ${line}`);
  }
}

function checkBirth(world: World, subject: Case, parent: Case): void {
  const { key, callId } = subject;
  const started = parent.events.find(({ call }) => call && call.id === callId && call.status === "pending");
  world.check("tree", started, `${key} was started for a call that its parent has not committed`);
  const twin = parent.children.find((other) => other !== subject && other.callId === callId);
  world.check("tree", !twin, `${key} and ${twin?.key} were both started for one call`);
  subject.startedAs = started?.call?.tool;
  subject.isFallback = started?.call?.toolCallId === "fallback";
  // A fallback is given the messages that its parent has stored.
  if (subject.isFallback) for (const text of parent.steers.keys()) subject.steers.set(text, undefined);
  world.count(subject.isFallback ? "fallback child" : `child at depth ${subject.depth}`);
  if (parent.children.some((other) => other !== subject && !other.hasEnded)) world.count("child beside another");
  if (subject.root.chat) world.count("child of a thread's turn");
  if (subject.state === "cancelled") world.count("child created as cancelled");
}

/** The messages that the run has stored must all have been in the request that its model last answered. */
function checkHeeded(world: World, subject: Case, before: ControlEvent[], what: string): void {
  const stored = before.filter(({ trigger, transition }) => transition && trigger === "run.steered");
  const count = stored.filter(({ transition }) => transition === "steer" || transition === "withdrawReview").length;
  if (count === 0) return;
  const seen = subject.lastAnswered?.steers?.length ?? 0;
  world.check("steering", seen >= count, `${subject.key} ${what} by a model that saw ${seen} of ${count} messages`);
  world.count(`steered run ${what}`);
}

function followCompletion(world: World, subject: Case, { id, status, child }: NonNullable<ControlEvent["call"]>): void {
  const name = `${subject.key}: ${id}`;
  if (child) {
    const run = subject.children.find(({ callId }) => callId === id);
    world.check("tree", run?.hasEnded, `${name} has an outcome before its child has ended`);
    const isTrue = (status === "succeeded") === (run?.state === "accepted");
    return world.check("tree", isTrue, `${name} has ${status}, and its child is ${run?.state}`);
  }
  const job = subject.jobs.get(id);
  world.check("token", job?.isSent && job.succeeds === (status === "succeeded"), `${name} was completed by nobody`);
  world.check("token", !job?.isCommitted, `${name} was completed twice`);
  if (job) job.isCommitted = true;
}

/** `subject` has taken the commit in already. */
export function followTree(world: World, subject: Case, events: ControlEvent[]): void {
  const { key, parent } = subject;
  if (parent && subject.version === 1) checkBirth(world, subject, parent);
  world.check("tree", !parent?.hasEnded, `${key} moved after its parent had ended`);
  if (subject.hasEnded) {
    subject.endedAtStep = world.steps;
    const alive = subject.children.find(({ hasEnded }) => !hasEnded);
    world.check("tree", !alive, `${key} ended before its child ${alive?.key}`);
  }
  for (const [at, event] of events.entries()) {
    const { transition, call, outcome, reason } = event;
    const before = () => subject.events.slice(0, event.sequence - 1);
    if (reason === "duplicate_call") world.count("twin denied");
    if (reason === "steered") world.count("call denied by a message");
    if (transition && outcome === "accepted") checkHeeded(world, subject, before(), "was accepted");
    const isBegun = call && (call.status === "running" || call.status === "pending") && call.toolCallId !== "fallback";
    if (isBegun && !before().some((earlier) => earlier.call?.id === call.id)) {
      checkHeeded(world, subject, before(), "had a call proposed");
      // A child and a client's tool have no code that could count their call.
      if (call.status === "pending") subject.used.toolCalls += 1;
      if (call.risk === "write") world.dispatched.push({ subject, callId: call.id });
    }
    // A completion that overrules an operator changes no call of the present turn.
    if (transition === "completeAfterAll")
      for (const { callId, result } of subject.record?.context.ruledOut ?? []) {
        const job = subject.jobs.get(callId);
        if (job && result) job.isCommitted = job.isSent;
      }
    const completed = transition === "completeCall" && events[at + 1]?.call;
    if (completed) followCompletion(world, subject, completed);
  }
}

/**
 * Of two equal writes that both happened in a tree, or in the trees of one thread, the one that was dispatched later
 * needs a person who knew of the other.
 */
export function checkTwins(world: World, { runId, callId }: ToolRun): void {
  const subject = world.cases.ofRun(runId);
  const write = subject?.writes.get(callId);
  if (!subject || !write?.happened) return;
  const twins = world.dispatched.filter((each) => {
    const other = each.subject.writes.get(each.callId);
    // An operator who ruled too early was told the truth by nobody.
    const isKnown = other?.happened && !each.subject.ruledOutEarly.has(each.callId);
    const isSame = isKnown && other.tool === write.tool && isDeepStrictEqual(other.args, write.args);
    return isSame && each.subject.home === subject.home;
  });
  for (const { subject: later, callId: id } of twins.slice(1)) {
    const verdict = later.winners.get(later.dispatches.get(id)?.[0]?.approvalId ?? "");
    const isSeen = verdict?.saw.duplicateOf !== undefined;
    world.check("tree", isSeen, `${later.key}: ${write.tool} ${id} is a repeat, and nobody saw that`);
    if (isSeen && later === subject && twins[0]?.subject !== subject) world.count("repeat approved in a tree");
  }
}
