import { PawlError } from "../../base/errors.ts";
import type { Execution } from "../../execution/execution.ts";
import { errorText } from "../../execution/user-code.ts";
import { deadlineOf, statusOf, step } from "../../machines/step.ts";
import type { Commit, CommitAnswer, InboxEntry, Lease } from "../../persistence/ports/store.ts";
import { audienceOf, requestIdOf } from "../../run/approval.ts";
import { toInboxBody } from "../../run/approval-request.ts";
import type { ControlEvent } from "../../run/control-event.ts";
import type { RunEvent } from "../../run/events.ts";
import type { OpenRequest, RunRecord } from "../../run/record.ts";
import { isTerminal } from "../../run/states.ts";
import { correlationOf } from "../../run/stored/correlation.ts";
import { readRecord, saltIn, writeRecord } from "../../run/stored/format.ts";
import { packEvents, unpackEvents } from "../../run/stored/log.ts";
import { Payloads } from "../../run/stored/payloads.ts";
import { threadKeyIn } from "../../run/thread/ids.ts";
import { callsOf, isWrite } from "../../run/turn.ts";
import type { Definition } from "../../workflow/definition.ts";
import { parked } from "../catalogue.ts";
import type { Environment } from "../environment.ts";
import { Membership } from "../threads/membership.ts";
import { changeForTree, WriteLog, writeLogKeyOf } from "../threads/write-log.ts";
import { audit } from "./audit.ts";
import { refreshed } from "./lease.ts";

const NO_SUCH_VERSION = 2 ** 31 - 1;

/** Anything else can't name a run, and never reaches a store's keys. */
export function isRunId(id: unknown): id is string {
  return typeof id === "string" && /^[\w-]{1,128}$/.test(id);
}

/** One process's copy of a run: what is stored, and the steps that have been taken since. */
export class WorkingCopy {
  readonly env: Environment;
  readonly payloads: Payloads;
  readonly membership: Membership | undefined;
  readonly writeLog: WriteLog | undefined;
  /** With the steps that are not stored yet. */
  record: RunRecord;
  /** Of what is stored. 0: the run is not. */
  version = 0;
  lease: Lease | null = null;
  payloadsErased = false;
  /** The latest commit was sent more than once. It may have been stored long before the store confirmed it. */
  wasResent = false;
  #isWorthWaiting: (() => boolean) | undefined;
  #stored: RunRecord | undefined;
  #events: ControlEvent[] = [];

  constructor(env: Environment, record: RunRecord, payloads = new Payloads(env.store, record.context.run)) {
    this.env = env;
    this.record = record;
    this.payloads = payloads;
    const key = threadKeyIn(record.context.run.id);
    this.membership = key === undefined ? undefined : new Membership(key);
    // A deploy may have given the workflow children since the record was written.
    const logKey = writeLogKeyOf({ ...record.context, policy: this.definition?.policy ?? record.context.policy });
    this.writeLog = logKey === undefined ? undefined : new WriteLog(logKey);
  }

  /** `held` are the run's payloads as another copy has them, with those that it has not stored. */
  static async open(env: Environment, runId: string, held?: Payloads): Promise<WorkingCopy | undefined> {
    const stored = isRunId(runId) ? await env.store.load(runId) : undefined;
    if (!stored) return undefined;
    const salt = saltIn(stored.record) ?? "";
    const payloads = held ?? new Payloads(env.store, { id: runId, salt }, env.caches.get(runId));
    const record = await readRecord(runId, stored.record, payloads);
    if (isTerminal(record.state)) env.caches.delete(runId);
    // A lease is given up only once every charge is settled.
    const copy = new WorkingCopy(env, stored.lease ? record : { ...record, unsettled: undefined }, payloads);
    copy.#stored = record;
    return Object.assign(copy, {
      version: stored.version,
      lease: stored.lease,
      payloadsErased: stored.payloadsErased,
    });
  }

  /** Opens a copy that waits for a store that is away, from its first read on, for as long as `isWorthWaiting` says. */
  static async openPatiently(
    env: Environment,
    runId: string,
    isWorthWaiting: () => boolean,
    held?: Payloads,
  ): Promise<WorkingCopy | undefined> {
    const copy = await env.outages.outlast(() => WorkingCopy.open(env, runId, held), isWorthWaiting, runId);
    copy?.waitOutOutages(isWorthWaiting);
    return copy;
  }

  get runId(): string {
    return this.record.context.run.id;
  }

  get definition(): Definition | undefined {
    return this.env.catalogue.of(this.record.context);
  }

  /** Reads the run's thread, if it is in one. */
  get thread(): Execution["thread"] {
    return this.membership && this.#readLog;
  }

  get #readLog(): Execution["writeLog"] {
    const { writeLog, env } = this;
    return writeLog && (() => writeLog.read((key) => this.insist(() => env.threads.read(key))));
  }

  /** Whether there are steps to commit. */
  get isAhead(): boolean {
    return this.record.sequence !== this.#stored?.sequence;
  }

  /** Whether the effect that is open is the one that the lease's holder is working on. */
  get hasSameEffect(): boolean {
    return this.record.effect !== undefined && this.record.effect.id === this.#stored?.effect?.id;
  }

  waitOutOutages(isWorthWaiting: () => boolean): void {
    this.#isWorthWaiting = isWorthWaiting;
    this.payloads.source = { payloads: (runId, ids) => this.insist(() => this.env.store.payloads(runId, ids)) };
  }

  /** Makes a call of the store that is safe to repeat, with whatever patience this copy has. */
  insist<T>(call: () => Promise<T>): Promise<T> {
    return this.env.outages.outlast(call, () => this.#isWorthWaiting?.() === true, this.runId);
  }

  /** A copy to read from, which later steps leave as it is. */
  snapshot(): WorkingCopy {
    return Object.assign(new WorkingCopy(this.env, this.record, this.payloads), {
      version: this.version,
      payloadsErased: this.payloadsErased,
    });
  }

  /** The run's whole log, without the redacted text that `history` adds to it. */
  async storedEvents(): Promise<ControlEvent[]> {
    const { env, runId } = this;
    return (await env.store.events(runId, 0)).flatMap((entry) => unpackEvents(runId, entry));
  }

  assertHasPayloads(): void {
    if (!this.payloadsErased) return;
    throw new PawlError(
      "payload_erased",
      `Run ${this.runId} ended as ${this.record.state}, and retention has since removed its payloads. Its history remains.`,
    );
  }

  execution(signal: AbortSignal): Execution {
    const { definition, payloads, record, env } = this;
    if (!definition) throw parked(record.context);
    const insist = this.insist.bind(this);
    return {
      context: record.context,
      definition,
      payloads,
      services: env.services,
      signal,
      thread: this.thread,
      writeLog: this.#readLog,
      insist,
    };
  }

  /** Takes a step, in memory. Says whether the chart had a use for the event. */
  apply(event: RunEvent): boolean {
    const { record, events, applied } = step(
      this.record,
      { ...event, rules: this.definition?.policy },
      this.version + 1,
    );
    this.record = record;
    this.#events.push(...events);
    this.membership?.follow(record);
    this.writeLog?.follow(record);
    return applied;
  }

  /** Stores the steps taken, all or none. After anything but "committed", this copy is out of date. */
  async commit(lease: Commit["lease"], ifLeaseEndedByMs?: number): Promise<"committed" | "conflict" | "missing"> {
    const { env, record } = this;
    const { run, nowMs } = record.context;
    const events = await this.#takeEvents();
    const hasRequests = record.context.requests !== undefined || this.#stored?.context.requests !== undefined;
    const { opened, closed } = hasRequests ? await this.#inboxChanges() : { opened: [], closed: [] };
    const commit: Commit = {
      runId: run.id,
      id: env.newId(),
      expectedVersion: this.version,
      ifLeaseEndedByMs,
      record: writeRecord(record, this.payloads),
      events: packEvents(events),
      payloads: this.payloads.unsaved(),
      listing: {
        workflow: run.workflow,
        tenant: run.tenant,
        actor: run.actor,
        status: statusOf(record),
        createdAtMs: run.createdAtMs,
        endedAtMs: isTerminal(record.state) ? nowMs : undefined,
      },
      lease,
      deadlineAtMs: deadlineOf(record),
      opened,
      closed,
      correlation: run.correlationId && correlationOf(run.correlationId),
      durable: callsOf(record.context).some((call) => isWrite(call) && ["running", "pending"].includes(call.status)),
      dropsText: this.#dropsText(),
    };
    // A store that throws may have committed all the same, and it recognises the commit when it comes again.
    let tries = 0;
    const answer = await this.insist(() => {
      this.wasResent = ++tries > 1;
      return this.#send(commit);
    }).catch((cause: unknown) => Promise.reject(unconfirmed(env, run.id, cause)));
    if (answer !== "committed") return answer === "missing" ? answer : "conflict";
    this.membership?.committed();
    this.writeLog?.committed();
    this.#stored = record;
    this.version += 1;
    if (lease !== "keep") this.lease = lease;
    this.payloads.markSaved(commit.payloads);
    if (!record.effect) this.keepCache();
    this.#publish(events);
    return answer;
  }

  /** A thread, or a tree's log of writes, changes in its run's own commit, so that no crash can fall between the two. */
  #send(commit: Commit): Promise<CommitAnswer> {
    const { env, membership, writeLog, payloads, record } = this;
    const { context } = record;
    const send = (changes?: Partial<Commit>): Promise<CommitAnswer> =>
      env.store.commit({ ...commit, lease: refreshed(env, commit.lease), ...changes });
    if (!writeLog || !(membership || writeLog.mayHaveEntries(context))) return send();
    return env.threads.update<CommitAnswer>(writeLog.key, async (thread) => {
      const writes = await writeLog.entriesFor(thread, { context, payloads });
      // It is sent all the same, since an earlier try may have landed, and only the store knows that.
      if (!writes || membership?.hasLostTurn(thread)) return send({ expectedVersion: NO_SUCH_VERSION });
      const change = membership
        ? await membership.changeFor(thread, this.#stored, record, payloads, writes)
        : changeForTree(thread, context, writes);
      // What was put since the commit was made does not count as saved by it: the try that landed may have lacked that.
      return send({ thread: change, payloads: payloads.unsaved() });
    });
  }

  /** Provisional text is of use only while its attempt is open. After that, readers get it from the reply. */
  #dropsText(): boolean {
    const { run, attempt } = this.record.context;
    const before = this.#stored?.context.attempt;
    return (
      run.stream === true && (isTerminal(this.record.state) || (before !== undefined && before.id !== attempt?.id))
    );
  }

  /** Keeps what was worked out from a live run's payloads, for the next copy of the run that this process opens. */
  keepCache(): void {
    const { env, runId, record, payloads } = this;
    // Deleted first, since the size of an entry is taken only when it is added.
    env.caches.delete(runId);
    if (record.context.turn && !isTerminal(record.state)) env.caches.set(runId, payloads.cache);
  }

  /** Stores an event that changed nothing. A late receipt or a late bill is kept, however many came before it. */
  async note(): Promise<void> {
    const events = await this.#takeEvents();
    const hasReceipt = events.some(({ trigger }) => trigger === "receipt.arrived" || trigger === "call.completed");
    const keep = hasReceipt || events.some(({ cost }) => cost !== undefined);
    const note = { events: packEvents(events), payloads: hasReceipt ? this.payloads.unsaved() : [], keep };
    const store = (): Promise<void> => this.env.store.note(this.runId, note);
    // A note that is sent again may be stored twice, which is better only than losing one that is to be kept.
    await (keep ? this.insist(store) : store());
    this.#publish(events);
  }

  #takeEvents(): Promise<ControlEvent[]> {
    const events = this.#events;
    this.#events = [];
    for (const event of events) if (event.kind === "ignored") event.id += `.${this.env.newId()}`;
    return audit({ services: this.env.services, payloads: this.payloads, definition: this.definition }, events);
  }

  async #inboxChanges(): Promise<Pick<Commit, "opened" | "closed">> {
    const { run, requests: now = [] } = this.record.context;
    const before = this.#stored?.context.requests ?? [];
    // A request that has gained a vote is closed and opened again, so that its row shows who has approved.
    const absentFrom = (others: OpenRequest[]) => (request: OpenRequest) =>
      !others.some(({ number, votes }) => number === request.number && votes?.length === request.votes?.length);
    const entryOf = ({ number, gate, openedAtMs }: OpenRequest): Omit<InboxEntry, "body"> => ({
      id: requestIdOf(run.id, number),
      audience: audienceOf(gate, run.actor),
      openedAtMs,
    });
    const opened: InboxEntry[] = [];
    for (const request of now.filter(absentFrom(before))) {
      opened.push({ ...entryOf(request), body: JSON.stringify(await toInboxBody(run, request, this.payloads)) });
    }
    return { opened, closed: before.filter(absentFrom(now)).map(entryOf) };
  }

  #publish(events: ControlEvent[]): void {
    const { env } = this;
    env.changes.announce(this.runId);
    if (!env.options.onEvent) return;
    const run = { tenant: this.record.context.run.tenant };
    // A copy, since events share parts with the record.
    for (const event of structuredClone(events)) env.callHook(async () => env.options.onEvent?.(event, run));
  }
}

function unconfirmed(env: Environment, runId: string, cause: unknown): PawlError {
  if (cause instanceof PawlError && cause.code !== "store_unavailable") return cause;
  const advice = "Nothing was done on the strength of it. If the run is stored, `wait` or a worker carries it on.";
  return new PawlError(
    "store_unavailable",
    `A commit of run ${runId} was not confirmed: ${errorText(env.services, cause)} ${advice}`,
  );
}
