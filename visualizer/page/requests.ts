const TOKEN = "pawl-token";

/**
 * Takes the token out of the address, and so out of the tab's history. Unlike a cookie, what is kept here is not shared
 * with other ports of this host.
 */
export function keepToken(): void {
  const token = /^#token=([\w-]+)$/.exec(location.hash)?.[1];
  if (!token) return;
  localStorage.setItem(TOKEN, token);
  history.replaceState(null, "", "#/runs");
}

/** Gets, or posts `body`. An error's message is fit to show. */
export async function ask<T>(path: string, body?: object): Promise<T> {
  const headers = { authorization: `Bearer ${localStorage.getItem(TOKEN)}`, "content-type": "application/json" };
  const init = body ? { method: "POST", body: JSON.stringify(body) } : {};
  const response = await fetch(`/api/${path}`, { headers, ...init }).catch(() => {
    throw new Error("The studio does not answer. Start `pawl studio` again, and open the link that it prints.");
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.message);
  return answer;
}
