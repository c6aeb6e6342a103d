// The browser would restore a place's scroll before its content has been loaded, so the page does it.

/** Where to scroll to, once the address at hand has loaded. */
let wanted: number | undefined;

function remember(): void {
  if (wanted === undefined) history.replaceState({ scrollY }, "");
}

export function rememberScrolling(): void {
  history.scrollRestoration = "manual";
  addEventListener("scrollend", remember);
  addEventListener("click", remember, { capture: true });
}

/** A new entry of the history has no position yet. It starts at the top, unless it only opens something in place. */
export function expectScroll(isInPlace: boolean): void {
  wanted = (history.state as { scrollY: number } | null)?.scrollY ?? (isInPlace ? scrollY : 0);
}

export function restoreScroll(): void {
  if (wanted !== undefined) scrollTo(0, wanted);
  wanted = undefined;
}
