import { createStore } from "@xstate/store";
import type { StillOpen } from "../../integrations/deciding.ts";
import type { InboxRow, OpenedRequest, RunReport, RunRow, Setup } from "../api.ts";
import type { Overview } from "../overview.ts";
import type { Address } from "./address.ts";

/** What has been loaded for the address at hand. */
export interface Loaded {
  runs?: RunRow[];
  run?: RunReport;
  overview?: Overview;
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
  /** The index of the event shown. Left out, the page follows the newest. */
  step?: number;
  /** The bundle of edges whose contracts are open. */
  bundle?: string;
  /** As typed, with commas between the roles. */
  reviewer: { id: string; roles: string; tenant: string };
  decided?: Decided;
  /** Left out: the system's. */
  theme?: Theme;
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
      return { setup, waiting, reviewer, theme, address, loaded: { inbox } };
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
      return { ...state, step: isNewest ? undefined : Math.max(0, to) };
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
