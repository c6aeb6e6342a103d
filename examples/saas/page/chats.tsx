import { Chat, useChat } from "@ai-sdk/react";
import { DefaultChatTransport, generateId } from "ai";
import { chatClient } from "pawl/chat";
import { type SubmitEvent, useEffect, useState, useSyncExternalStore } from "react";
import { account, headers, usePolled } from "./api.ts";
import { type DeskMessage, Message } from "./message.tsx";

const { transport, watch, isUnsent, unsentChats, titleOf } = chatClient<DeskMessage>({
  api: "/api/pawl/chat/support",
  headers,
  unsent: { storage: localStorage, user: account?.actor ?? "" },
});

/** A chat stays here when the user turns to another, so that what they wrote in it offline is still sent. */
const opened = new Map<string, Chat<DeskMessage>>();

function openChat(id: string): Chat<DeskMessage> {
  const known = opened.get(id);
  if (known) return known;
  const chat = new Chat<DeskMessage>({ id, transport: new DefaultChatTransport(transport) });
  opened.set(id, chat);
  // Loads the chat from the server, and updates it when a manager decides.
  watch(chat, { everyMs: 1_000 });
  return chat;
}

// Sends what was still unsent when a tab was closed.
for (const id of unsentChats()) openChat(id);

/** The open chat's id is in the address, so that reloading, Back and bookmarks work. */
function idInAddress(): string {
  if (!location.hash) history.replaceState(null, "", `#${generateId()}`);
  return location.hash.slice(1);
}

function onHashChange(notify: () => void) {
  addEventListener("hashchange", notify);
  return () => removeEventListener("hashchange", notify);
}

export function Chats() {
  const id = useSyncExternalStore(onHashChange, idInAddress);
  const { data, problem } = usePolled<{ threads: { id: string }[] }>("/pawl/threads?limit=20");
  return (
    <main className="chats">
      <nav aria-label="Your chats">
        <button type="button" className="plain" onClick={() => (location.hash = generateId())}>
          New chat
        </button>
        {data?.threads.map((thread) => (
          <a key={thread.id} href={`#${thread.id}`} aria-current={thread.id === id}>
            <Title id={thread.id} isOnline={!problem} />
          </a>
        ))}
      </nav>
      <Conversation key={id} id={id} />
    </main>
  );
}

function Title({ id, isOnline }: { id: string; isOnline: boolean }) {
  const [title, setTitle] = useState<string>();
  useEffect(() => {
    if (isOnline) titleOf(id).then(setTitle, console.warn);
  }, [id, isOnline]);
  return title ?? "Chat";
}

function Conversation({ id }: { id: string }) {
  const { messages, sendMessage, status, error } = useChat({ chat: openChat(id) });
  const [text, setText] = useState("");
  const isBusy = status === "submitted" || status === "streaming";
  // A run that failed says so in its own message, and an unsent message goes out by itself.
  const last = messages.at(-1);
  const isExplained = last && (isUnsent(last) || last.parts.some(({ type }) => type === "data-run"));

  function send(event: SubmitEvent) {
    event.preventDefault();
    void sendMessage({ text });
    setText("");
  }

  return (
    <section>
      <div className="scroller">
        <ol aria-label="Messages" aria-live="polite" aria-busy={isBusy}>
          {messages.map((message) => (
            <Message key={message.id} message={message} isUnsent={isUnsent(message)} />
          ))}
          {error && !isExplained && <li className="problem">This message has not been answered.</li>}
        </ol>
      </div>
      <form onSubmit={send}>
        <input
          aria-label="Message"
          placeholder="Try “Show my orders”"
          autoComplete="off"
          value={text}
          onChange={(event) => setText(event.target.value)}
        />
        <button disabled={isBusy || !text.trim()}>Send</button>
      </form>
    </section>
  );
}
