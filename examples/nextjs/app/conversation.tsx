"use client";

import { Chat, useChat } from "@ai-sdk/react";
import { DefaultChatTransport } from "ai";
import { useRouter } from "next/navigation";
import { chatClient } from "pawl/chat";
import { type SubmitEvent, useEffect, useState } from "react";
import { type DeskMessage, Message, writesIn } from "./message";

const { transport, sendAutomaticallyWhen, watch } = chatClient<DeskMessage>({ api: "/api/pawl/chat/support" });

export function Conversation({ id }: { id: string }) {
  const [chat] = useState(
    () => new Chat<DeskMessage>({ id, transport: new DefaultChatTransport(transport), sendAutomaticallyWhen }),
  );
  // Loads the chat, and brings in what happens while no stream is open, such as work that the cron route carries on.
  useEffect(() => watch(chat), [chat]);
  const { messages, sendMessage, addToolApprovalResponse, status, error } = useChat({ chat });
  const [text, setText] = useState("");
  const isBusy = status === "submitted" || status === "streaming";

  // The server renders the orders, so it is asked again after each refund.
  const router = useRouter();
  const refunds = messages.flatMap(writesIn).filter((write) => write.status === "done").length;
  useEffect(() => {
    if (refunds > 0) router.refresh();
  }, [refunds, router]);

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
            <Message key={message.id} message={message} respond={addToolApprovalResponse} />
          ))}
          {error && <li role="alert">The reply did not come through.</li>}
        </ol>
      </div>
      <form onSubmit={send}>
        <input
          aria-label="Message"
          placeholder="Try “Refund $20 of A-100”"
          autoComplete="off"
          value={text}
          onChange={(event) => setText(event.target.value)}
        />
        <button disabled={isBusy || !text.trim()}>Send</button>
      </form>
    </section>
  );
}
