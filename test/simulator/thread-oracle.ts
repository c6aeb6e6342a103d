import { isDeepStrictEqual } from "node:util";
import type { Commit, ControlEvent, Harness } from "pawl";
import type { ScriptedCall } from "pawl/testing";
import type { Case } from "./cases.ts";
import { START_MS, STORM_MS, type World } from "./world.ts";

// Keeps a thread's line, branch and writes a second time, from nothing but the order in which its runs' commits land.
// It never reads the thread's own head or log.

/** How the thread stood when a run got the turn. */
export interface Outlook {
  /** The turns that were stored and not replaced, in that order. */
  branch: Case[];
  /** Those that a request must hold, and those whose answer it must hold too. */
  spoken: Case[];
  answered: Case[];
}

/** A lease, a sweep and the slowest outside work, twice over. */
const LONGEST_STANDSTILL_MS = 6_000;

const hasSpoken = ({ events }: Case): boolean => events.some(({ transition }) => transition === "invoke");
const isWork = ({ transition, call }: ControlEvent): boolean => transition === "invoke" || call?.status === "running";

/** What may have been the cause of a run's end is kept from later turns. */
const mayBeLeftOut = ({ state, events, record }: Case): boolean =>
  state === "rejected" ||
  events.some(({ reason }) => reason === "provider_rejected") ||
  [record?.context.failure, record?.context.origin].some(
    (failure) =>
      (failure?.exhausted === "tokens" && !record?.context.lent?.tokens) || failure?.code === "request_too_large",
  );

export class Chat {
  readonly id: string;
  readonly tenant: string;
  /** In the order in which they were stored. */
  readonly turns: Case[] = [];
  /** The one that is sent after the faults have stopped. */
  last: Case | undefined;
  readonly #world: World;
  #branch: Case[] = [];
  #line: Case[] = [];
  #outlook: Outlook | undefined;
  #movedAtMs = 0;
  /** The calls that were dispatched, in that order. */
  readonly #dispatched: { subject: Case; callId: string }[] = [];

  constructor(world: World, id: string, tenant: string) {
    this.#world = world;
    this.id = id;
    this.tenant = tenant;
  }

  #check(holds: unknown, otherwise: string): void {
    this.#world.check("thread", holds, otherwise);
  }

  /** `subject` has taken the commit in already. `asks` says that it opens a request for approval. */
  follow(subject: Case, events: ControlEvent[], commit: Commit, asks: boolean): void {
    const [first] = this.#line;
    this.#check(
      first === subject || !(events.some(isWork) || asks),
      `${subject.key} worked in the turn of ${first?.key}`,
    );
    if (subject.version === 1) this.#add(subject);
    for (const { transition, attempt, call, reason } of events) {
      if (transition === "invoke") subject.attempts.get(attempt?.id ?? "")!.outlook = this.#outlook;
      if (call?.status === "running") this.#dispatched.push({ subject, callId: call.id });
      if (reason === "duplicate_call") this.#world.count("twin denied");
    }
    this.#place(subject, commit.listing.status === "running");
    if (first === subject || first !== this.#line[0]) this.#movedAtMs = this.#world.nowMs;
    if (first !== this.#line[0]) this.#outlook = this.#lookBack();
  }

  #add(subject: Case): void {
    const at = this.#branch.findIndex((turn) => turn === subject.supersedes);
    const dropped = at < 0 ? [] : this.#branch.splice(at);
    if (dropped.some(({ hasEnded }) => !hasEnded)) this.#world.count("live turn replaced");
    this.#branch.push(subject);
    this.turns.push(subject);
  }

  #place(subject: Case, isRunning: boolean): void {
    if (this.#line.includes(subject) === isRunning) return;
    if (!isRunning) {
      if (this.#line[0] !== subject) this.#world.count("turn ended in line");
      this.#line = this.#line.filter((other) => other !== subject);
    } else if (this.#line.push(subject) > 1)
      this.#world.count(subject.version > 1 ? "resumed in line" : "turn in line");
  }

  #lookBack(): Outlook {
    const spoken = this.#branch.filter((turn) => hasSpoken(turn) && !mayBeLeftOut(turn));
    return { branch: [...this.#branch], spoken, answered: spoken.filter(({ state }) => state === "accepted") };
  }

  checkRequest(subject: Case, { branch, spoken, answered }: Outlook, prompt: ScriptedCall["prompt"]): void {
    const textOf = (wanted: string): string => JSON.stringify(prompt.filter(({ role }) => role === wanted));
    const named = (textOf("user").match(/case-\d+/g) ?? []).map((key) => this.#world.cases.namedIn(key));
    // A turn that is replaced while it is live may still be at work for a moment.
    const held = [...new Set(named)].filter((turn) => turn !== subject || branch.includes(turn));
    const request = `a request of ${subject.key}`;
    const keys = held.map(({ key }) => key).join(", ");
    if (held.length > 1) this.#world.count("request with earlier turns");
    if (held.at(-1) !== subject) this.#world.count("request with later turns");

    for (const turn of held) this.#check(branch.includes(turn), `${request} holds ${turn.key}, of another branch`);
    for (const turn of branch.filter((each) => each === subject || spoken.includes(each)))
      this.#check(held.includes(turn), `${request} has lost ${turn.key}: ${keys}`);
    const isInOrder = branch.filter((turn) => held.includes(turn)).every((turn, at) => turn === held[at]);
    this.#check(isInOrder, `${request} is out of order: ${keys}`);
    // The other workflows have a second prompt for a later stage, or after an answer.
    for (const turn of held.filter(({ workflow }) => ["support", "hurried", "ruled"].includes(workflow)))
      this.#check(named.indexOf(turn) === named.lastIndexOf(turn), `${request} holds ${turn.key} twice`);
    const said = textOf("assistant").replaceAll("\\", "");
    for (const { key, answers } of answered) {
      const isHeld = [...answers.keys()].some((serial) => said.includes(`"serial":${serial},"quality"`));
      this.#check(isHeld, `${request} has lost the answer to ${key}`);
    }
  }

  /** Of two equal writes that both happened, the one that was dispatched later needs a person who knew of the other. */
  checkWrite(subject: Case, callId: string): void {
    const write = subject.writes.get(callId);
    if (!write?.happened) return;
    const twins = this.#dispatched.filter((each, at, all) => {
      const other = each.subject.writes.get(each.callId);
      const isFirst = all.findIndex((one) => isSameCall(one, each)) === at;
      // An operator who ruled too early was told the truth by nobody.
      const isKnown = other?.happened && !each.subject.ruledOutEarly.has(each.callId);
      return isFirst && isKnown && other.tool === write.tool && isDeepStrictEqual(other.args, write.args);
    });
    for (const { subject: later, callId: id } of twins.slice(1)) {
      const verdict = later.winners.get(later.dispatches.get(id)?.[0]?.approvalId ?? "");
      const isSeen = verdict?.saw.duplicateOf !== undefined;
      this.#check(isSeen, `${later.key}: ${write.tool} ${id} is a repeat, and nobody saw that`);
      if (isSeen && later === subject && twins[0]?.subject !== subject) this.#world.count("repeat approved");
    }
  }

  /** Once the faults have stopped, the first in line gets on with its work. */
  checkMoving(): void {
    const { nowMs, troubleUntilMs } = this.#world;
    const [first] = this.#line;
    if (!first?.record?.effect) return;
    const stillMs = nowMs - Math.max(this.#movedAtMs, troubleUntilMs, START_MS + STORM_MS);
    this.#check(stillMs < LONGEST_STANDSTILL_MS, `the thread stands still at ${first.key}`);
  }

  async checkEnding(observer: Harness): Promise<void> {
    const { last, id, tenant } = this;
    this.#check(
      last && (hasSpoken(last) || last.hasBeenCancelled || last.events.some(isRefusal)),
      "the thread is blocked",
    );
    const listed = await observer.threads.turns(id, { tenant, actor: last?.actor });
    const runIdsOf = (turns: { runId: string }[]): string => turns.map(({ runId }) => runId).join();
    this.#check(runIdsOf(listed) === runIdsOf(this.#branch), "the thread lists other turns than were stored");
  }
}

const isRefusal = ({ reason }: ControlEvent): boolean => reason === "credit_refused";
const isSameCall = (a: { subject: Case; callId: string }, b: typeof a): boolean =>
  a.subject === b.subject && a.callId === b.callId;
