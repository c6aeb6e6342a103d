import { isTerminal } from "../../run/states.ts";
import type { InboxRow, RunReport } from "../api.ts";
import { searchOf } from "./address.ts";
import { ask } from "./requests.ts";
import { type Loaded, type PageState, store } from "./store.ts";

export const PAGE_SIZE = 50;
export const OVERVIEW_SIZES = [200, 1_000] as const;

const WHILE_RUNNING_MS = 400;
const AT_REST_MS = 2_000;

async function loadRun(id: string, known: RunReport | undefined): Promise<RunReport> {
  // A root ends after all its descendants, so nothing in its tree changes after that.
  if (known?.view && isTerminal(known.view.status) && isTerminal(known.tree?.status ?? known.view.status)) return known;
  // This one is no part of the log: it is added after whatever comes last.
  const kept = known?.events.filter(({ reason }) => reason !== "events_dropped") ?? [];
  const report = await ask<RunReport>(`runs/${encodeURIComponent(id)}${searchOf({ skip: kept.length })}`);
  return { ...report, events: known && report.events.length === 0 ? known.events : [...kept, ...report.events] };
}

async function load(
  { address: { view, id, query }, loaded }: PageState,
  waiting: Promise<InboxRow[]>,
): Promise<Loaded> {
  const page = searchOf({ ...query, limit: PAGE_SIZE });
  if (view === "runs") return id ? { run: await loadRun(id, loaded.run) } : { runs: await ask(`runs${page}`) };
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
    const asked = ask<InboxRow[]>(`approvals?limit=${PAGE_SIZE}`);
    const [loaded, waiting] = await Promise.all([load(state, asked), asked]);
    if (turn === latest) store.trigger.loaded({ loaded, waiting });
  } catch (error) {
    if (turn === latest) store.trigger.failed({ problem: (error as Error).message });
  }
  if (turn !== latest || document.hidden) return;
  const isRunning = store.getSnapshot().context.loaded.run?.view?.status === "running";
  timer = setTimeout(() => void refresh(), isRunning ? WHILE_RUNNING_MS : AT_REST_MS);
}
