import { api, element, find, showAccount } from "./page.js";

let shown;

export async function openInbox() {
  await refresh();
  find("#inbox").hidden = false;
  setInterval(refresh, 2_000);
}

async function refresh() {
  const [{ approvals }] = await Promise.all([api("/pawl/approvals"), showAccount()]);
  const digests = approvals.map(({ digest }) => digest).join();
  if (digests === shown) return;
  shown = digests;
  const cards = approvals.length > 0 ? approvals.map(card) : [element("li", "empty", "Nothing is waiting.")];
  find("#requests").replaceChildren(...cards);
}

function card({ id, digest, args, evidence: order, requester, expiresAt }) {
  function button(label, decision) {
    const made = element("button", decision, label);
    made.addEventListener("click", () => api(`/pawl/approvals/${id}/decision`, { digest, decision }).finally(refresh));
    return made;
  }
  const subject = order ? `${order.item}, $${(order.cents / 100).toFixed(2)}` : "no such order";
  const about = element(
    "div",
    "",
    element("h3", "", `Refund ${args.orderId}: ${subject}`),
    element("p", "", `Asked by ${requester}. Expires ${new Date(expiresAt).toLocaleString()}.`),
  );
  return element("li", "request", about, button("Reject", "reject"), button("Approve", "approve"));
}
