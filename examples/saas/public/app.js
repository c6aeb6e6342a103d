import { openChat } from "./chat.js";
import { openInbox } from "./inbox.js";
import { find, showAccount } from "./page.js";

addEventListener("unhandledrejection", ({ reason }) => (find("#problem").textContent = reason.message));

const account = find("#account");
account.value = /demo_account=([\w-]+)/.exec(document.cookie)?.[1] ?? "acme-customer";
const logIn = () => (document.cookie = `demo_account=${account.value}; SameSite=Strict`);
logIn();
account.addEventListener("change", () => {
  logIn();
  location.reload();
});

const me = await showAccount();
if (me.roles.includes("manager")) await openInbox();
else openChat(me);
