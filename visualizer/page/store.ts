import { createStore } from "@xstate/store";
import type { StillOpen } from "../../integrations/deciding.ts";
import type { ThreadSummary } from "../../runtime/api/threads.ts";
import type { InboxRow, OpenedRequest } from "../api/inbox.ts";
import type { Setup } from "../api/index.ts";
import type { FigureRuns, Overview } from "../api/overview.ts";
import type { RunReport, RunRow } from "../api/runs.ts";
import type { ThreadPage } from "../api/threads.ts";
import type { Address } from "./address.ts";

/** What has been loaded for the address at hand. */
export interface Loaded {
  runs?: RunRow[];
  run?: RunReport;
  threads?: ThreadSummary[];
  thread?: ThreadPage;
  overview?: Overview;
  figure?: FigureRuns;
  inbox?: InboxRow[];
  opened?: OpenedRequest;
}

export interface Decided {
  id: string;
  runId: string;
  decision: string;
  stillOpen?: StillOpen;
}

export type Theme = "light" | "dark";

export interface PageState {
  address: Address;
  setup?: Setup;
  loaded: Loaded;
  /** The oldest open requests, for the count in the header. */
  waiting?: InboxRow[];
  problem?: string;
  /** The bundle of edges whose contracts are open. */
  bundle?: string;
  /** As typed, with commas between the roles. */
  reviewer: { id: string; roles: string; tenant: string };
  decided?: Decided;
  /** Left out: the system's. */
  theme?: Theme;
}

export type Connected = PageState & { setup: Setup };

export type RunProps = Connected & { runId: string; run: RunReport };

/** The index of the event shown. Where the address names none, the page follows the newest. */
export function stepOf({ address, loaded }: PageState): number {
  const [named, count] = [Number.parseInt(address.query.event ?? ""), loaded.run?.events.length ?? 0];
  return (named >= 1 ? Math.min(named, count) : count) - 1;
}

const initial: PageState = {
  address: { view: "runs", query: {} },
  loaded: {},
  reviewer: { id: "", roles: "", tenant: "" },
};

export const store = createStore({
  context: initial,
  on: {
    connected(state, { setup }: { setup: Setup }): PageState {
      const { id = "", roles = [], tenant = "" } = setup.reviewer;
      return { ...state, setup, reviewer: { id, roles: roles.join(", "), tenant } };
    },
    navigated({ setup, waiting, reviewer, theme, ...state }, { address }: { address: Address }): PageState {
      // The inbox's list stays, so that it keeps the focus while a request is opened from it.
      const inbox = address.view === "inbox" ? state.loaded.inbox : undefined;
      const run = address.view === "runs" && address.id === state.address.id ? state.loaded.run : undefined;
      return { setup, waiting, reviewer, theme, address, loaded: { inbox, run } };
    },
    loaded: (state, { loaded, waiting }: Pick<PageState, "loaded" | "waiting">): PageState => ({
      ...state,
      loaded,
      waiting,
      problem: undefined,
    }),
    failed: (state, { problem }: { problem: string }): PageState => ({ ...state, problem }),
    stepped(state, { to }: { to: number }): PageState {
      const isNewest = to >= (state.loaded.run?.events.length ?? 0) - 1;
      const query = { ...state.address.query, event: isNewest ? "" : String(Math.max(0, to) + 1) };
      return { ...state, address: { ...state.address, query } };
    },
    bundleChosen: (state, { bundle }: { bundle?: string }): PageState => ({ ...state, bundle }),
    reviewerChanged: (state, { change }: { change: Partial<PageState["reviewer"]> }): PageState => ({
      ...state,
      reviewer: { ...state.reviewer, ...change },
    }),
    decided: (state, { decided }: { decided: Decided }): PageState =>
      decided.id === state.address.id ? { ...state, decided } : state,
    reopened: (state): PageState => ({ ...state, decided: undefined }),
    themeChosen: (state, { theme }: { theme?: Theme }): PageState => ({ ...state, theme }),
  },
});
