import { useEffect, useState } from "react";
import { ACCOUNTS } from "../demo-login.ts";

// The account is in the address, and not in a cookie, which all of a browser's tabs would share.
const wanted = new URLSearchParams(location.search).get("as");
export const account = ACCOUNTS.find(({ actor }) => actor === wanted) ?? ACCOUNTS[0];
export const headers = { "x-demo-account": account?.actor ?? "" };

/** With a body, it posts. What it throws can be shown to the user. */
export async function api<T>(path: string, body?: object): Promise<T> {
  const response = await fetch(`/api${path}`, {
    method: body ? "POST" : "GET",
    headers: { ...headers, "content-type": "application/json" },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(10_000),
  }).catch(() => undefined);
  const answer = await response?.json().catch(() => undefined);
  if (!response?.ok || !answer) throw new Error(answer?.title ?? "The server can't be reached");
  return answer;
}

/** The server's latest answer. A `problem` lasts only until a request gets through. */
export function usePolled<T>(path: string): { data?: T; problem?: string } {
  const [state, setState] = useState<{ data?: T; problem?: string }>({});
  useEffect(() => {
    let isStopped = false;
    async function poll() {
      if (isStopped) return;
      await api<T>(path).then(
        (data) => setState({ data }),
        (error: Error) => setState(({ data }) => ({ data, problem: error.message })),
      );
      setTimeout(poll, 1_000);
    }
    void poll();
    return () => void (isStopped = true);
  }, [path]);
  return state;
}
