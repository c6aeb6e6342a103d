import { MAX_IGNORED_EVENTS } from "../../base/limits.ts";
import { answerWithoutWriting, maySwap } from "../commit-rules.ts";
import { DUE_LANE, ENDED_LANES, inboxLanes, listLanes, pageWithNames } from "../lanes.ts";
import { checkLimit, cursorAt, newestStartOf, type Position, startOf } from "../paging.ts";
import type { StoreWithLedger } from "../ports/ledger.ts";
import { memoryLedger } from "./ledger.ts";
import { type Run, Runs } from "./runs.ts";
import { memoryThreads } from "./threads.ts";

/** Keeps runs in this process, and loses them when it exits. For tests, and for work that needn't survive. */
export function memoryStore(): StoreWithLedger {
  const runs = new Runs();
  const { byId, index } = runs;
  const { threads, change } = memoryThreads();
  const runAt = (position: Position): Run => byId.get(position.runId)!;
  const rowAt = (position: Position) => ({ runId: position.runId, cursor: cursorAt(position) });

  return {
    ledger: memoryLedger(),
    threads,

    async commit(commit) {
      const answer = answerWithoutWriting(byId.get(commit.runId), commit);
      if (answer) return answer;
      if (commit.thread && !change(commit.thread)) return "thread_conflict";
      runs.apply(commit);
      return "committed";
    },
    async load(runId) {
      const run = byId.get(runId);
      if (!run) return undefined;
      const { version, record, lease, ignored, payloadsErased } = run;
      return { version, record, lease: lease && { ...lease }, ignored, payloadsErased };
    },
    async payloads(runId, ids) {
      const stored = byId.get(runId)?.payloads ?? new Map<string, string>();
      return Object.fromEntries(ids ? ids.filter((id) => stored.has(id)).map((id) => [id, stored.get(id)!]) : stored);
    },
    events: async (runId, skip) => byId.get(runId)?.log.slice(skip) ?? [],
    async note(runId, note) {
      const run = byId.get(runId);
      if (!run) return;
      run.ignored += 1;
      if (note.keep || run.ignored <= MAX_IGNORED_EVENTS) runs.append(run, note.events, note.payloads);
    },
    async swapLease(runId, holder, next) {
      const run = byId.get(runId);
      if (!run || !maySwap(run.lease, holder, next)) return false;
      runs.schedule(run, next, run.deadlineAtMs);
      return true;
    },

    async appendText(runId, chunk) {
      const run = byId.get(runId);
      if (run && run.listing.endedAtMs === undefined) run.text.push(chunk);
    },
    text: async (runId, skip) => byId.get(runId)?.text.slice(skip) ?? [],

    async due(nowMs, page) {
      const positions = index.oldest([DUE_LANE], page.limit, startOf(page));
      return positions.filter(({ atMs }) => atMs <= nowMs).map(rowAt);
    },
    list: (filter, first, search = {}) =>
      pageWithNames(filter, first, async (page) =>
        index
          .newest(listLanes(filter, search.correlation), page.limit, newestStartOf(page, search))
          .filter(({ atMs }) => atMs >= (search.sinceMs ?? -Infinity))
          .map((position) => ({ ...rowAt(position), ...runAt(position).listing })),
      ),
    async inbox(filter, page) {
      return index
        .oldest(inboxLanes(filter), page.limit, startOf(page))
        .filter((position) => filter.tenant === undefined || filter.tenant === (runAt(position).listing.tenant ?? ""))
        .map((position) => ({ ...rowAt(position), ...runAt(position).requests.get(position.id)! }));
    },
    async ended(part, endedByMs, limit) {
      checkLimit(limit);
      const positions = index.oldest([ENDED_LANES[part]], limit);
      return positions.filter(({ atMs }) => atMs <= endedByMs).map(({ runId }) => runId);
    },
    async erase(runId, part) {
      const run = byId.get(runId);
      if (!run) return "missing";
      if (run.listing.endedAtMs === undefined) return "live";
      runs.erase(run, part);
      return "erased";
    },
    async rewriteLog(runId, entries) {
      const log = byId.get(runId)?.log ?? [];
      for (const [number, text] of entries) if (number < log.length) log[number] = text;
    },
    async dropPayloads(runId, ids) {
      for (const id of ids) byId.get(runId)?.payloads.delete(id);
    },

    verify: async () => "In memory: every run is lost when this process exits.",
    close: async () => {},
  };
}
