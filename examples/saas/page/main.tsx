import "./no-eval.ts";
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { ACCOUNTS } from "../demo-login.ts";
import { account, usePolled } from "./api.ts";
import { Chats } from "./chats.tsx";
import { Inbox } from "./inbox.tsx";

function Desk() {
  const { data: me, problem } = usePolled<{ credits: number; description: string }>("/me");
  return (
    <div className={`desk ${account?.tenant}`}>
      <nav className="demo" aria-label="Demo login">
        <strong>Demo login. Anyone can be anyone:</strong>
        {ACCOUNTS.map(({ actor }) => (
          <a key={actor} href={`?as=${actor}`} aria-current={actor === account?.actor}>
            {actor}
          </a>
        ))}
      </nav>
      <header>
        <h1>
          <span>{account?.tenant}</span> support
        </h1>
        {me && <p className="credits">{me.credits.toLocaleString("en")} credits left</p>}
      </header>
      {account?.roles?.includes("manager") ? <Inbox /> : <Chats />}
      <footer>{me?.description}</footer>
      {problem && (
        <p className="toast" role="alert">
          {problem}. Trying again…
        </p>
      )}
    </div>
  );
}

createRoot(document.querySelector("#app")!).render(
  <StrictMode>
    <Desk />
  </StrictMode>,
);
