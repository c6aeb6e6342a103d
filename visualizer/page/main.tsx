import { render } from "preact";
import { type Address, addressOf, linkTo, linkWith } from "./address.ts";
import { Inbox } from "./inbox/index.tsx";
import { PAGE_SIZE, refresh } from "./loading.ts";
import { FigurePage, OverviewPage } from "./overview.tsx";
import { Problem } from "./parts.tsx";
import { takeToken } from "./requests.ts";
import { Run } from "./run/index.tsx";
import { RunList } from "./run-list.tsx";
import { expectScroll, rememberScrolling, restoreScroll } from "./scrolling.ts";
import { type Connected, type PageState, store, type Theme } from "./store.ts";
import { Thread, ThreadList } from "./threads.tsx";

/** A browser limits how often the address may be replaced, and a held key steps faster than that. */
const SETTLE_MS = 60;
const THEME = "pawl-theme";

function switchTheme(): void {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const theme = (store.getSnapshot().context.theme ?? system) === "dark" ? "light" : "dark";
  localStorage.setItem(THEME, theme);
  store.trigger.themeChosen({ theme });
}

function View(state: Connected) {
  const { address, loaded } = state;
  const { view, id } = address;
  if (view === "inbox") return <Inbox {...state} />;
  if (view === "threads" && !address.query.id) return <ThreadList {...state} />;
  if (view === "overview" && !id) return <OverviewPage {...state} />;
  if (view === "runs" && !id) return <RunList {...state} />;
  if (loaded.thread) return <Thread {...state} thread={loaded.thread} />;
  if (loaded.figure) return <FigurePage address={address} counted={loaded.figure} />;
  return loaded.run && id ? <Run key={id} {...state} runId={id} run={loaded.run} /> : null;
}

const hasContent = ({ loaded }: PageState): boolean => Object.values(loaded).some(Boolean);

function Page(state: PageState) {
  const { address, setup, problem, waiting = [] } = state;
  const tab = (view: Address["view"], name: string, count = 0) => (
    <a href={linkTo(view)} aria-current={view === address.view && "page"}>
      {name}
      {count > 0 && <span class="tab-count">{count > PAGE_SIZE ? `${PAGE_SIZE}+` : count}</span>}
    </a>
  );
  return (
    <>
      <header class="bar">
        <span class="brand">
          <img src="/icon.svg" alt="" />
          <span class="wide-only">
            Pawl <span class="muted">studio</span>
          </span>
        </span>
        <nav aria-label="Views">
          {tab("runs", "Runs")}
          {tab("threads", "Threads")}
          {tab("overview", "Overview")}
          {tab("inbox", "Inbox", waiting.length)}
        </nav>
        <button type="button" class="icon" aria-label="Switch theme" title="Switch theme" onClick={switchTheme}>
          <svg viewBox="0 0 16 16" aria-hidden="true">
            <circle cx="8" cy="8" r="6" />
            <path d="M8 2a6 6 0 0 1 0 12z" fill="currentColor" />
          </svg>
        </button>
      </header>
      <main>
        <Problem of={problem} />
        {setup && <View {...state} setup={setup} />}
        {!problem && !hasContent(state) && <p class="loading muted">Loading…</p>}
      </main>
    </>
  );
}

let addressTimer: ReturnType<typeof setTimeout> | undefined;

/** Stepping through a timeline changes the address, so that a reload or a copied link keeps the event. */
function followAddress(address: Address): void {
  const [wanted, from] = [linkWith(address, {}), location.hash];
  clearTimeout(addressTimer);
  if (wanted !== linkWith(addressOf(from), {}))
    addressTimer = setTimeout(
      () => location.hash === from && history.replaceState(history.state, "", wanted),
      SETTLE_MS,
    );
}

function navigate(): void {
  takeToken();
  const [from, to] = [store.getSnapshot().context.address, addressOf(location.hash)];
  expectScroll(to.id !== undefined && to.view === "runs" && from.id === to.id && from.query.tab === to.query.tab);
  store.trigger.navigated({ address: to });
  void refresh();
}

store.trigger.themeChosen({ theme: (localStorage.getItem(THEME) as Theme | null) ?? undefined });
store.subscribe(({ context }) => {
  document.documentElement.style.colorScheme = context.theme ?? "";
  render(<Page {...context} />, document.body);
  followAddress(context.address);
  if (hasContent(context)) restoreScroll();
});
rememberScrolling();
addEventListener("hashchange", navigate);
document.addEventListener("visibilitychange", () => document.hidden || void refresh());
navigate();
