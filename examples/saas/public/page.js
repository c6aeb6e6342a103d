export const find = (selector) => document.querySelector(selector);

/** A string among the children becomes text, whatever markup it holds. */
export function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

export async function api(path, body) {
  const post = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`/api${path}`, body && post);
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.title);
  return answer;
}

export async function showAccount() {
  const me = await api("/me");
  document.body.dataset.tenant = find("#tenant").textContent = me.tenant;
  find("#credits").textContent = me.credits.available.toLocaleString("en");
  find("#model").textContent = me.description;
  return me;
}
