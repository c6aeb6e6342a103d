import type { Payload } from "../../run/stored/payloads.ts";
import { homeOf } from "../../run/thread/ids.ts";
import { dueAt, remember } from "../commit-rules.ts";
import { DUE_LANE, ENDED_LANES, listScopes, requestLanes } from "../lanes.ts";
import { listingOf } from "../listing.ts";
import type { Position } from "../paging.ts";
import type { Commit, Erasable, InboxEntry, Lease, Listing } from "../ports/store.ts";
import { LaneIndex } from "./lane-index.ts";

export interface Run {
  id: string;
  version: number;
  commits: string[];
  record: string;
  listing: Listing;
  scopes: string[];
  lease: Lease | null;
  deadlineAtMs: number | undefined;
  ignored: number;
  log: string[];
  payloads: Map<string, string>;
  payloadsErased: boolean;
  text: string[];
  requests: Map<string, InboxEntry>;
}

const positionOf = (run: Run, atMs: number, id = ""): Position => ({ atMs, runId: run.id, id });

/** The runs and their index, which every method here keeps in step. */
export class Runs {
  readonly byId = new Map<string, Run>();
  readonly index = new LaneIndex();

  apply(commit: Commit): void {
    const run = this.byId.get(commit.runId) ?? this.#create(commit);
    run.version += 1;
    run.commits = remember(run.commits, commit.id);
    run.record = commit.record;
    if (commit.dropsText) run.text = [];
    this.append(run, commit.events, commit.payloads);
    this.schedule(run, commit.lease === "keep" ? run.lease : commit.lease, commit.deadlineAtMs);
    if (run.listing.status !== commit.listing.status || run.listing.endedAtMs !== commit.listing.endedAtMs) {
      this.#list("remove", run);
      run.listing = listingOf(commit.listing);
      this.#list("add", run);
    }
    for (const { id } of [...commit.closed, ...commit.opened]) this.#closeRequest(run, id);
    for (const entry of commit.opened) {
      run.requests.set(entry.id, { ...entry });
      this.#listRequest("add", run, entry);
    }
  }

  append(run: Run, events: string, payloads: Payload[]): void {
    run.log.push(events);
    if (run.payloadsErased) return;
    for (const [id, text] of payloads) run.payloads.set(id, text);
  }

  schedule(run: Run, lease: Lease | null, deadlineAtMs: number | undefined): void {
    const wasDueAtMs = dueAt(run.lease, run.deadlineAtMs);
    const dueAtMs = dueAt(lease, deadlineAtMs);
    run.lease = lease && { ...lease };
    run.deadlineAtMs = deadlineAtMs;
    if (wasDueAtMs === dueAtMs) return;
    if (wasDueAtMs !== undefined) this.index.remove(DUE_LANE, positionOf(run, wasDueAtMs));
    if (dueAtMs !== undefined) this.index.add(DUE_LANE, positionOf(run, dueAtMs));
  }

  erase(run: Run, part: Erasable): void {
    this.#list("remove", run);
    if (part === "payloads") {
      run.payloads.clear();
      run.text = [];
      run.payloadsErased = true;
      this.#list("add", run);
      return;
    }
    this.schedule(run, null, undefined);
    for (const id of run.requests.keys()) this.#closeRequest(run, id);
    this.byId.delete(run.id);
  }

  #create({ runId, listing, correlation }: Commit): Run {
    const run: Run = {
      id: runId,
      version: 0,
      commits: [],
      record: "",
      listing: listingOf(listing),
      scopes: listScopes(listing, correlation),
      lease: null,
      deadlineAtMs: undefined,
      ignored: 0,
      log: [],
      payloads: new Map(),
      payloadsErased: false,
      text: [],
      requests: new Map(),
    };
    this.byId.set(runId, run);
    this.#list("add", run);
    return run;
  }

  #list(change: "add" | "remove", run: Run): void {
    const { status, createdAtMs, endedAtMs } = run.listing;
    const created = positionOf(run, createdAtMs);
    for (const scope of run.scopes) this.index[change](scope + status, created);
    if (endedAtMs === undefined || homeOf(run.id)) return;
    const ended = positionOf(run, endedAtMs);
    this.index[change](ENDED_LANES.run, ended);
    if (!run.payloadsErased) this.index[change](ENDED_LANES.payloads, ended);
  }

  #listRequest(change: "add" | "remove", run: Run, entry: InboxEntry): void {
    const opened = positionOf(run, entry.openedAtMs, entry.id);
    for (const lane of requestLanes(run.id, run.listing.tenant, entry.audience)) this.index[change](lane, opened);
  }

  #closeRequest(run: Run, id: string): void {
    const entry = run.requests.get(id);
    if (entry) this.#listRequest("remove", run, entry);
    run.requests.delete(id);
  }
}
