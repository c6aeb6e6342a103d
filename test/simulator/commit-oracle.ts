import type { Commit, ControlEvent } from "pawl";
import { type Lease, REMEMBERED_COMMITS } from "../../persistence/ports/store.ts";
import type { RunRecord } from "../../run/record.ts";
import { unpackEvents } from "../../run/stored/log.ts";
import type { Case } from "./cases.ts";
import type { Process } from "./process.ts";
import { BUDGETS } from "./workflows.ts";
import type { World } from "./world.ts";

// Looks at each write as it lands. Nothing here uses the chart, its guards or its actions.

const edges =
  (...ids: string[]) =>
  (event: ControlEvent) =>
    ids.includes(event.transition ?? "");

/** A transaction that is being closed shows as running too, though its tool is not called. */
const isRunning = ({ kind, call }: ControlEvent, at: number, all: ControlEvent[]): boolean =>
  kind === "call" && call?.status === "running" && all[at - 1]?.transition !== "closeTransaction";

/** A child and a client's tool are pending without having run. No model asked for a fallback's child. */
const isPendingAtOnce = ({ call }: ControlEvent, at: number, all: ControlEvent[]): boolean =>
  call?.status === "pending" &&
  call.toolCallId !== "fallback" &&
  all.findIndex((other) => other.call?.id === call.id) === at;

/** The events that each cost one unit of a budget. */
export const SPENDERS = {
  toolCalls: (event: ControlEvent, at: number, all: ControlEvent[]) =>
    isRunning(event, at, all) || isPendingAtOnce(event, at, all),
  repairs: edges("repair", "revise"),
  replays: edges("replay", "repeatCalls"),
  regenerations: edges("regenerate"),
  reprepares: edges("reprepare"),
  reroutes: edges("reroute"),
  clarifications: edges("askForInput", "askForRoute", "clarify"),
  takeovers: edges("takeOver", "loseAttempt", "loseCalls"),
  throttles: edges("wait"),
  checkRetries: ({ transition = "" }: ControlEvent) => transition.startsWith("postpone"),
};

/** An attempt takes the place of the one before it, if that was turned away as busy. */
export function countedCalls(events: ControlEvent[]): number {
  let [count, isPrepaid] = [0, false];
  for (const { transition, reason, usage } of events) {
    if (transition === "invoke" && !isPrepaid) count += 1;
    if (transition === "invoke" || transition === "replay") isPrepaid = false;
    if (transition === "failAttempt") isPrepaid = !usage?.inputTokens && /^(rate_limited|credit_refused)$/.test(reason);
  }
  return count;
}

export async function afterCommit<Answer>(world: World, process: Process, commit: Commit, answer: Answer) {
  const subject = world.cases.of(commit);
  const { key } = subject;
  const stored = await world.store.load(commit.runId);
  if (stored && stored.version !== subject.version) {
    world.check("G2", [commit.runId, ""].includes(subject.runId), `${key} has two runs`);
    world.check("G2", commit.expectedVersion === subject.version, `${key} took a commit made from an old version`);
    world.check("G2", !subject.commitIds.has(commit.id), `${key} took one commit twice`);
    world.check("G3", !subject.hasEnded, `${key} changed after it had ended`);
    const record: RunRecord = JSON.parse(stored.record);
    const events = unpackEvents(commit.runId, commit.events).filter(({ kind }) => kind !== "ignored");
    world.log(`${process.name}: ${key} v${stored.version} ${events.map(describe).join(" ")} -> ${record.state}`);
    world.checkDiscreet(commit.events, `an event of ${key}`);
    for (const event of events) follow(world, process, subject, event, stored.version);
    noteIntentions(process, subject, record, commit, events);
    Object.assign(subject, { runId: commit.runId, version: stored.version, record, lease: stored.lease });
    if (commit.lease !== "keep") subject.leaseOwner = process;
    subject.commitIds.add(commit.id);
    checkRecord(world, subject, record, commit);
    checkTransactions(world, subject);
    const asks = world.inbox.follow(subject, commit);
    subject.chat?.follow(subject, events, commit, asks);
    world.onCommit(subject, events, commit);
  } else if (answer === "conflict") world.fault("version conflict", `${process.name}, ${key}`);
  // A store remembers only its latest commits, so an older one that comes again may be told "conflict".
  const known = [...subject.commitIds];
  const isTrue =
    answer === "committed" ? known.includes(commit.id) : !known.slice(-REMEMBERED_COMMITS).includes(commit.id);
  world.check("G2", isTrue, `${key}: wrong answer to a commit`);
  return answer;
}

const isStopping = (subject?: Case): boolean =>
  subject?.events.some(({ transition = "" }) => /^(defer|stop(?!Circling))/.test(transition)) === true;

function describe({ transition, call }: ControlEvent): string {
  return transition ?? `(${call?.id} ${call?.tool} ${call?.status})`;
}

/** `subject` is still as it was before the commit, but for its events. */
function follow(world: World, process: Process, subject: Case, event: ControlEvent, version: number): void {
  const { key, events, lease } = subject;
  const last = events.at(-1);
  const isNext = event.sequence === events.length + 1 && event.from === (last?.to ?? "received");
  world.check("G2", isNext && event.version === version, `${key}: event ${event.sequence} does not follow on`);
  world.check("G3", !last?.outcome || event.kind !== "transition", `${key} moved on from ${last?.to}`);
  events.push(event);
  if (!event.transition) return;
  world.count(`edge ${event.transition}`);

  if (event.trigger === "worker.lost")
    world.check("G2", lease && lease.untilMs <= process.clock.now(), `${key} was taken from a live lease`);
  if (event.checks?.some(({ code, status }) => code === "forbidden" && status !== "passed"))
    world.check("G5", event.to === "rejected" || SPENDERS.checkRetries(event), `${key} went on after a hard failure`);
  if (event.transition === "loseAttempt") {
    const lost = subject.attempts.get(subject.record?.context.attempt?.id ?? "");
    // A process may well take over what an earlier shift of its own has cut off.
    const isOwn = lost?.process === process && lost.isSent && !world.host;
    world.check("runtime", !isOwn, `${key} was taken over by its own process`);
  }
  if (event.transition === "fault" || event.transition === "stopAfterFault")
    world.check("runtime", subject.hasFaultyCode, `${key} blames user code that did nothing wrong`);
  if (event.trigger === "run.cancelled")
    world.check("runtime", subject.hasBeenCancelled || isStopping(subject.parent), `${key} was cancelled by nobody`);
  if (event.from === "invoking" && event.trigger.startsWith("model.")) {
    const attempt = subject.attempts.get(subject.record?.context.attempt?.id ?? "");
    const isOwn = attempt?.process === process && !attempt.committed;
    const isReported = attempt?.reported?.inputTokens === event.usage?.inputTokens;
    world.check("G3", isOwn && (isReported || event.trigger === "model.failed"), `${key} took another attempt's reply`);
    if (attempt) attempt.committed = event.usage;
    if (event.transition === "receiveReply") subject.lastAnswered = attempt;
  }
  const decided = event.approvals?.find(({ decision }) => decision !== undefined);
  if (decided && !event.transition.endsWith("Overreach")) {
    const verdict = subject.verdicts.get(`${decided.id} ${decided.reviewer ?? "policy"}`);
    world.check("G7", verdict?.decision === decided.decision, `${key} took a decision that nobody made`);
    world.check("G7", !verdict?.flaw, `${key} took a decision ${verdict?.flaw}`);
    world.check("G7", !subject.winners.has(decided.id), `${key}: a request was decided twice`);
    world.check("G7", !verdict || event.at < verdict.saw.expiresAt, `${key} took a decision after its expiry`);
    world.check("G7", !verdict || !subject.votes.has(verdict), `${key} counted one reviewer twice`);
    if (verdict && event.transition.endsWith("Vote")) subject.votes.add(verdict);
    else if (verdict) subject.winners.set(decided.id, verdict);
  }
}

/** What a commit entitles its process to do, once. */
function noteIntentions(process: Process, subject: Case, record: RunRecord, commit: Commit, events: ControlEvent[]) {
  for (const { id } of commit.opened) subject.requestIds.add(id);
  for (const [at, event] of events.entries()) {
    if (event.transition === "invoke")
      subject.attempts.set(event.attempt?.id ?? "", { process, follows: subject.lastAnswered });
    if (!isRunning(event, at, events)) continue;
    const call = record.context.turn?.calls.find(({ id }) => id === event.call?.id);
    if (!call) continue;
    const dispatch = {
      process,
      isDurable: commit.durable,
      deadlineAtMs: call.deadlineAtMs ?? 0,
      approvalId: event.approvals?.[0]?.id,
    };
    subject.dispatches.set(call.id, [...(subject.dispatches.get(call.id) ?? []), dispatch]);
  }
}

function checkRecord(world: World, subject: Case, { state, effect, context }: RunRecord, commit: Commit): void {
  const { key, events, lease } = subject;
  const budget = BUDGETS[subject.workflow];
  world.check("G1", events.at(-1)?.to === state, `${key} is ${state}, and its events say otherwise`);
  for (const [line, spends] of Object.entries(SPENDERS) as [keyof typeof SPENDERS, (typeof SPENDERS)["repairs"]][]) {
    const used = events.filter(spends).length;
    world.check("G4", used === (context.spent[line] ?? 0), `${key} used ${used} ${line}, and counted otherwise`);
    world.check("G4", used <= budget[line], `${key} is over its budget for ${line}`);
  }
  const calls = countedCalls(events);
  world.check(
    "G4",
    calls === (context.spent.modelCalls ?? 0),
    `${key} made ${calls} model calls, and counted otherwise`,
  );
  world.check("G4", calls <= budget.modelCalls, `${key} is over its budget for modelCalls`);
  world.check("G4", subject.requestIds.size <= budget.approvals, `${key} is over its budget for approvals`);
  for (const once of ["fallBack", "requestWaiver"])
    world.check("G4", events.filter(edges(once)).length <= 1, `${key} took ${once} twice`);
  if (subject.hasEnded) return;
  world.check("G4", !effect || lease, `${key} has work to do, and no lease that could run out`);
  const lastMomentMs = context.run.createdAtMs + budget.lifetimeMs;
  world.check(
    "G4",
    context.ending || (commit.deadlineAtMs ?? Infinity) <= lastMomentMs,
    `${key} has no deadline in its lifetime`,
  );
}

/** Only the loss of the worker that was looking, with no takeover left, may leave a transaction unknown. */
function checkTransactions(world: World, { key, events, record }: Case): void {
  for (const { id, tool, status } of record?.context.turn?.calls ?? []) {
    if (status !== "unknown" || !world.isTransactional(tool)) continue;
    world.check("G8", record?.state !== "awaitingReconciliation", `${key}: ${id} waits for an operator`);
    const last = events.findLast(({ transition = "" }) =>
      /^(closeTransaction|repeatCalls|dispatchWrite)$/.test(transition),
    );
    const isSpent = events.some(({ transition = "" }) => /^(exhaust|stopAfter)Takeovers$/.test(transition));
    world.check("G8", last?.transition === "closeTransaction" && isSpent, `${key}: ${id} is left unknown`);
    world.count("transaction left unknown");
  }
}

export function afterSwap(
  world: World,
  process: Process,
  swap: { runId: string; holder: string; next: Lease | null },
  isSwapped: boolean,
) {
  const subject = world.cases.ofRun(swap.runId);
  if (!subject) return isSwapped;
  const isHolder = subject.lease !== null && [swap.holder, swap.next?.holder].includes(subject.lease.holder);
  world.check("G2", isSwapped === isHolder, `${subject.key}: a lease was swapped against its holder`);
  if (!isSwapped) world.fault("lease lost", `${process.name}, ${subject.key}`);
  else {
    // A shift that has no time for a repeat leaves it, committed, to whoever claims the run.
    for (const dispatches of swap.holder.startsWith("offer:") ? subject.dispatches.values() : []) {
      const left = dispatches.at(-1)!;
      if (!left.isRun) Object.assign(left, { process, isLeaseConfirmed: false });
    }
    subject.lease = swap.next;
    subject.leaseOwner = process;
    world.check("G4", swap.next || !subject.record?.effect, `${subject.key} was let go with work to do`);
    for (const dispatches of subject.dispatches.values())
      for (const dispatch of dispatches)
        if (dispatch.process === process && swap.next?.holder === swap.holder) dispatch.isLeaseConfirmed = true;
  }
  return isSwapped;
}
