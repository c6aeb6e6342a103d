import { useEffect, useState } from "preact/hooks";

const TOKEN = "pawl-token";

/** The token of the link that opened this tab, until the server has taken it. An old one must not displace a good one. */
let offered: string | undefined;

/**
 * Takes the token out of the address, and so out of the tab's history. Unlike a cookie, what is kept here is not shared
 * with other ports of this host.
 */
export function takeToken(): void {
  const token = /^#token=([\w-]+)$/.exec(location.hash)?.[1];
  if (!token) return;
  offered = token;
  history.replaceState(null, "", "#/runs");
}

/** Gets, or posts `body`. An error's message is fit to show. */
export async function ask<T>(path: string, body?: object): Promise<T> {
  const token = offered ?? localStorage.getItem(TOKEN);
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  const init = body ? { method: "POST", body: JSON.stringify(body) } : {};
  const response = await fetch(`/api/${path}`, { headers, ...init }).catch(() => {
    throw new Error("The studio does not answer. Start `pawl studio` again, and open the link that it prints.");
  });
  if (token === offered && response.status !== 401) {
    localStorage.setItem(TOKEN, token);
    offered = undefined;
  }
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.message);
  return answer;
}

/** So that a held key does not ask for every place that it passes. */
const SETTLE_MS = 40;

/** What a path gives, once it is there. It is asked again when `version` changes, and not at all without a path. */
export function useAnswer<T>(path: string | undefined, version?: unknown): { answer?: T; problem?: string } {
  const [found, setFound] = useState<{ path?: string; answer?: T; problem?: string }>({});
  useEffect(() => {
    if (path === undefined) return undefined;
    let isWanted = true;
    const load = (): Promise<unknown> =>
      ask<T>(path).then(
        (answer) => isWanted && setFound({ path, answer }),
        (error: Error) => isWanted && setFound({ path, problem: error.message }),
      );
    const timer = setTimeout(() => void load(), SETTLE_MS);
    return () => {
      isWanted = false;
      clearTimeout(timer);
    };
  }, [path, version]);
  return found.path === path ? found : {};
}

type Send = (click: MouseEvent, work: () => Promise<void>) => void;

/** For a form: runs one piece of work at a time, and keeps why it failed. */
export function useSending(): { isSending: boolean; problem?: string; send: Send } {
  const [state, setState] = useState<{ isSending: boolean; problem?: string }>({ isSending: false });
  function send(click: MouseEvent, work: () => Promise<void>): void {
    // The second click of a double click could land on a form that the first has brought up.
    if (click.detail > 1) return;
    setState({ isSending: true });
    work().then(
      () => setState({ isSending: false }),
      (error: Error) => setState({ isSending: false, problem: error.message }),
    );
  }
  return { ...state, send };
}
