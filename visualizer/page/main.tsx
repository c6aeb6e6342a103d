import { render } from "preact";
import { type Address, addressOf, linkTo } from "./address.ts";
import { Inbox } from "./inbox.tsx";
import { PAGE_SIZE, refresh } from "./loading.ts";
import { OverviewPage } from "./overview.tsx";
import { Message } from "./parts.tsx";
import { keepToken } from "./requests.ts";
import { Run } from "./run.tsx";
import { RunList } from "./run-list.tsx";
import { type PageState, store, type Theme } from "./store.ts";

const THEME = "pawl-theme";

function switchTheme(): void {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const theme = (store.getSnapshot().context.theme ?? system) === "dark" ? "light" : "dark";
  localStorage.setItem(THEME, theme);
  store.trigger.themeChosen({ theme });
}

function View(state: PageState) {
  const { setup, address, loaded } = state;
  if (!setup) return null;
  if (address.view === "inbox") return <Inbox {...state} />;
  if (address.view === "overview") return <OverviewPage {...state} setup={setup} />;
  if (!address.id) return <RunList {...state} setup={setup} />;
  return loaded.run ? <Run {...state} setup={setup} run={loaded.run} /> : null;
}

function Page(state: PageState) {
  const { address, loaded, problem, waiting = [] } = state;
  const tab = (view: Address["view"], name: string, count = 0) => (
    <a href={linkTo(view)} aria-current={view === address.view && "page"}>
      {name}
      {count > 0 && <span class="tab-count">{count === PAGE_SIZE ? `${count}+` : count}</span>}
    </a>
  );
  return (
    <>
      <header class="bar">
        <span class="brand">
          <img src="/icon.svg" alt="" />
          Pawl <span class="muted wide-only">studio</span>
        </span>
        <nav aria-label="Views">
          {tab("runs", "Runs")}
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
        {problem && (
          <p role="alert" class="notice tone-failed">
            <Message of={problem} />
          </p>
        )}
        <View {...state} />
        {!problem && !Object.values(loaded).some(Boolean) && <p class="loading muted">Loading…</p>}
      </main>
    </>
  );
}

function navigate(): void {
  keepToken();
  scrollTo(0, 0);
  store.trigger.navigated({ address: addressOf(location.hash) });
  void refresh();
}

store.subscribe(({ context }) => {
  document.documentElement.style.colorScheme = context.theme ?? "";
  render(<Page {...context} />, document.body);
});
store.trigger.themeChosen({ theme: (localStorage.getItem(THEME) as Theme | null) ?? undefined });
addEventListener("hashchange", navigate);
document.addEventListener("visibilitychange", () => document.hidden || void refresh());
navigate();
