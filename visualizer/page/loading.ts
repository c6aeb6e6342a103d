import { isTerminal } from "../../run/states.ts";
import type { InboxRow } from "../api/inbox.ts";
import type { RunReport } from "../api/runs.ts";
import { searchOf } from "./address.ts";
import { ask } from "./requests.ts";
import { type Loaded, type PageState, store } from "./store.ts";

export const PAGE_SIZE = 50;
export const OVERVIEW_SIZES = [200, 1_000] as const;

/** One more than a page shows whether another page follows. */
const limit = PAGE_SIZE + 1;

const WHILE_RUNNING_MS = 400;
const AT_REST_MS = 2_000;

async function loadRun(id: string, known: RunReport | undefined): Promise<RunReport> {
  // A root ends after all its descendants, so nothing in its tree changes after that.
  if (known?.view && isTerminal(known.view.status) && isTerminal(known.tree?.status ?? known.view.status)) return known;
  // This one is no part of the log: it is added after whatever comes last.
  const kept = known?.events.filter(({ reason }) => reason !== "events_dropped") ?? [];
  const report = await ask<RunReport>(`runs/${encodeURIComponent(id)}${searchOf({ skip: kept.length })}`);
  if (!known) return report;
  if (report.events.length === 0) return { ...report, events: known.events, items: known.items };
  const items = [...known.items.filter(({ at }) => at < kept.length), ...report.items];
  return { ...report, events: [...kept, ...report.events], items };
}

async function load(
  { address: { view, id, query }, loaded }: PageState,
  waiting: Promise<InboxRow[]>,
): Promise<Loaded> {
  const page = searchOf({ ...query, limit });
  if (view === "runs") return id ? { run: await loadRun(id, loaded.run) } : { runs: await ask(`runs${page}`) };
  if (view === "threads")
    return query.id
      ? { thread: await ask(`threads/turns${searchOf(query)}`) }
      : { threads: await ask(`threads${page}`) };
  if (view === "overview" && id)
    return { figure: loaded.figure ?? (await ask(`overview/${encodeURIComponent(id)}${page}`)) };
  if (view === "overview")
    return { overview: loaded.overview ?? (await ask(`overview${searchOf({ limit: OVERVIEW_SIZES[0], ...query })}`)) };
  return {
    opened: id ? await ask(`approvals/${encodeURIComponent(id)}`) : undefined,
    inbox: await (query.after ? ask<InboxRow[]>(`approvals${page}`) : waiting),
  };
}

let timer: ReturnType<typeof setTimeout> | undefined;
/** An answer that a later refresh has overtaken may be for another address. */
let latest = 0;

/** Loads what the address shows, and again every so often while the tab is in view. */
export async function refresh(): Promise<void> {
  clearTimeout(timer);
  const turn = ++latest;
  const state = store.getSnapshot().context;
  try {
    if (!state.setup) store.trigger.connected({ setup: await ask("setup") });
    const asked = ask<InboxRow[]>(`approvals?limit=${limit}`);
    const [loaded, waiting] = await Promise.all([load(state, asked), asked]);
    if (turn === latest) store.trigger.loaded({ loaded, waiting });
  } catch (error) {
    if (turn === latest) store.trigger.failed({ problem: (error as Error).message });
  }
  if (turn !== latest || document.hidden) return;
  const { view, standing } = store.getSnapshot().context.loaded.run ?? {};
  timer = setTimeout(
    () => void refresh(),
    view?.status === "running" && !standing?.stall ? WHILE_RUNNING_MS : AT_REST_MS,
  );
}
