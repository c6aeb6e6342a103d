import { audit } from "../actors/audit.ts";
import type { Job } from "../actors/job.ts";
import { errorText } from "../actors/user-code.ts";
import { audienceOf, requestIdOf } from "../contract/approval.ts";
import { seal } from "../contract/approval-request.ts";
import type { ControlEvent } from "../contract/control-event.ts";
import { PawlError } from "../contract/errors.ts";
import type { RunEvent } from "../contract/events.ts";
import { Payloads } from "../contract/payloads.ts";
import type { OpenRequest, RunRecord } from "../contract/record.ts";
import { isTerminal } from "../contract/states.ts";
import type { Commit, InboxEntry, Lease, Store } from "../contract/store.ts";
import { isWriteInFlight } from "../guards/calls.ts";
import { deadlineOf, statusOf, step } from "../machines/step.ts";
import type { Definition } from "../workflow/definition.ts";
import { parked } from "./catalogue.ts";
import type { Core } from "./core.ts";
import { readRecord } from "./stored-format.ts";
import { packEvents } from "./stored-log.ts";

/** Anything else can't name a run, and never reaches a store's keys. */
export function isRunId(id: unknown): id is string {
  return typeof id === "string" && /^[\w-]{1,128}$/.test(id);
}

/** A store that throws may have committed all the same, and it recognises the commit when it comes again. */
const COMMIT_TRIES = 3;

/** One process's copy of a run: what is stored, and the steps that have been taken since. */
export class Journal {
  readonly core: Core;
  readonly payloads: Payloads;
  /** With the steps that are not stored yet. */
  record: RunRecord;
  /** Of what is stored. 0: the run is not. */
  version = 0;
  lease: Lease | null = null;
  payloadsErased = false;
  #stored: RunRecord | undefined;
  #events: ControlEvent[] = [];

  constructor(core: Core, record: RunRecord, payloads = new Payloads(core.store, record.context.run)) {
    this.core = core;
    this.record = record;
    this.payloads = payloads;
  }

  static async open(core: Core, runId: string, payloads?: Payloads): Promise<Journal | undefined> {
    const stored = isRunId(runId) ? await core.store.load(runId) : undefined;
    if (!stored) return undefined;
    const record = readRecord(runId, stored.record);
    // A lease is given up only once every charge is settled.
    const journal = new Journal(core, stored.lease ? record : { ...record, unsettled: undefined }, payloads);
    journal.#stored = record;
    return Object.assign(journal, {
      version: stored.version,
      lease: stored.lease,
      payloadsErased: stored.payloadsErased,
    });
  }

  get runId(): string {
    return this.record.context.run.id;
  }

  get definition(): Definition | undefined {
    return this.core.catalogue.of(this.record.context);
  }

  /** Whether there are steps to commit. */
  get isAhead(): boolean {
    return this.record.sequence !== this.#stored?.sequence;
  }

  /** Whether the effect that is open is the one that the lease's holder is working on. */
  get hasSameEffect(): boolean {
    return this.record.effect !== undefined && this.record.effect.id === this.#stored?.effect?.id;
  }

  /** A copy to read from, which later steps leave as it is. */
  snapshot(): Journal {
    return Object.assign(new Journal(this.core, this.record, this.payloads), { payloadsErased: this.payloadsErased });
  }

  job(signal: AbortSignal): Job {
    const { definition, payloads, record, core } = this;
    if (!definition) throw parked(record.context);
    return { context: record.context, definition, payloads, services: core.services, signal };
  }

  /** Takes a step, in memory. Says whether the chart had a use for the event. */
  apply(event: RunEvent): boolean {
    const { record, events, applied } = step(this.record, event, this.version + 1);
    this.record = record;
    this.#events.push(...events);
    return applied;
  }

  /** Stores the steps taken, all or none. After anything but "committed", this journal is out of date. */
  async commit(lease: Commit["lease"], ifLeaseEndedByMs?: number): Promise<"committed" | "conflict" | "missing"> {
    const { core, record } = this;
    const { run, nowMs } = record.context;
    const events = await this.#takeEvents();
    const hasRequests = record.context.requests !== undefined || this.#stored?.context.requests !== undefined;
    const { opened, closed } = hasRequests ? await this.#inboxChanges() : { opened: [], closed: [] };
    const commit: Commit = {
      runId: run.id,
      id: core.newId(),
      expectedVersion: this.version,
      ifLeaseEndedByMs,
      record: JSON.stringify(record),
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
      durable: isWriteInFlight(record.context),
    };
    const answer = await insisting(core, commit);
    if (answer !== "committed") return answer;
    this.#stored = record;
    this.version += 1;
    if (lease !== "keep") this.lease = lease;
    this.payloads.markSaved(commit.payloads);
    this.#publish(events);
    return answer;
  }

  /** Stores an event that changed nothing. A late receipt is kept, with its payloads, however many came before it. */
  async note(): Promise<void> {
    const events = await this.#takeEvents();
    const keep = events.some(({ trigger }) => trigger === "receipt.arrived");
    await this.core.store.note(this.runId, {
      events: packEvents(events),
      payloads: keep ? this.payloads.unsaved() : [],
      keep,
    });
    this.#publish(events);
  }

  #takeEvents(): Promise<ControlEvent[]> {
    const events = this.#events;
    this.#events = [];
    for (const event of events) if (event.kind === "ignored") event.id += `.${this.core.newId()}`;
    return audit({ services: this.core.services, payloads: this.payloads, definition: this.definition }, events);
  }

  async #inboxChanges(): Promise<Pick<Commit, "opened" | "closed">> {
    const { run, requests: now = [] } = this.record.context;
    const before = this.#stored?.context.requests ?? [];
    const absentFrom = (others: OpenRequest[]) => (request: OpenRequest) =>
      !others.some(({ number }) => number === request.number);
    const entryOf = ({ number, gate, openedAtMs }: OpenRequest): Omit<InboxEntry, "body"> => ({
      id: requestIdOf(run.id, number),
      audience: audienceOf(gate, run.actor),
      openedAtMs,
    });
    const opened: InboxEntry[] = [];
    for (const request of now.filter(absentFrom(before))) {
      opened.push({ ...entryOf(request), body: JSON.stringify(await seal(run, request, this.payloads)) });
    }
    return { opened, closed: before.filter(absentFrom(now)).map(entryOf) };
  }

  #publish(events: ControlEvent[]): void {
    const { core } = this;
    core.changes.announce(this.runId);
    if (!core.options.onEvent) return;
    const run = { tenant: this.record.context.run.tenant };
    // A copy, since events share parts with the record; and in the background, since no run waits for a hook.
    for (const event of structuredClone(events)) core.inBackground((async () => core.options.onEvent?.(event, run))());
  }
}

async function insisting(core: Core, commit: Commit, triesLeft = COMMIT_TRIES): ReturnType<Store["commit"]> {
  try {
    return await core.store.commit(commit);
  } catch (cause) {
    if (cause instanceof PawlError && cause.code !== "store_unavailable") throw cause;
    if (triesLeft > 1) return insisting(core, commit, triesLeft - 1);
    const advice = "Nothing was done on the strength of it. If the run is stored, `wait` or a worker carries it on.";
    throw new PawlError(
      "store_unavailable",
      `A commit of run ${commit.runId} was not confirmed: ${errorText(core.services, cause)} ${advice}`,
    );
  }
}
