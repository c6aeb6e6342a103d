import { api, element, find, showAccount } from "./page.js";

/** The tab remembers what was asked, and which run answers it. The answers themselves are the server's. */
export function openChat({ actor }) {
  const asked = JSON.parse(sessionStorage.getItem(actor) ?? "[]");
  const turns = asked.map(showTurn);
  find("#chat").hidden = false;

  find("form").addEventListener("submit", async (event) => {
    event.preventDefault();
    const question = event.target.text.value.trim();
    if (!question) return;
    event.target.reset();
    const earlier = turns.flatMap((turn) =>
      turn.answer ? [said("user", turn.question), said("assistant", turn.answer)] : [],
    );
    const { runId } = await api("/pawl/workflows/support/runs", { input: [...earlier, said("user", question)] });
    asked.push({ question, runId });
    sessionStorage.setItem(actor, JSON.stringify(asked));
    turns.push(showTurn({ question, runId }));
  });
}

const said = (role, content) => ({ role, content });

function showTurn({ question, runId }) {
  const turn = { question, answer: undefined };
  const bubble = element("li", "draft");
  find("#messages").append(element("li", "user", question), bubble);
  let draft = { attempt: "", text: "" };
  function show(className, text) {
    Object.assign(bubble, { className, textContent: text });
    bubble.scrollIntoView({ block: "nearest" });
  }

  const stream = new EventSource(`/api/pawl/runs/${runId}/stream?follow=true`);
  const on = (name, handle) => stream.addEventListener(name, ({ data }) => handle(JSON.parse(data)));
  on("text", ({ attempt, text }) => {
    draft = { attempt, text: attempt === draft.attempt ? draft.text + text : text };
    show("draft", draft.text);
  });
  on("withdrawn", () => show("draft", ""));
  on("result", async ({ result }) => {
    if (result.status === "waiting")
      return show("waiting", "A manager has to look at this. The answer will appear here.");
    stream.close();
    turn.answer = result.value;
    if (result.status === "accepted") show("assistant", result.value);
    else show("failed", result.reason.message);
    await showAccount();
  });
  stream.addEventListener("error", () => {
    if (stream.readyState === EventSource.CLOSED) show("failed", "This answer is no longer available.");
  });
  return turn;
}
