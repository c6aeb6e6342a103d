import {
  AbstractChat,
  type ChatState,
  DefaultChatTransport,
  isToolUIPart,
  lastAssistantMessageIsCompleteWithApprovalResponses,
  type UIMessage,
} from "ai";
import type { ChatData } from "pawl/http";
import { expect } from "vitest";

type Message = UIMessage<unknown, ChatData>;

/** The AI SDK's own client, which useChat wraps, with plain state in place of React's. */
export class Chat extends AbstractChat<Message> {
  readonly traffic: { requests: number; finished: number; everShown: Set<string> };

  constructor(url: string, login = "user", send: typeof fetch = fetch) {
    const traffic = { requests: 0, finished: 0, everShown: new Set<string>() };
    const state: ChatState<Message> = {
      status: "ready",
      error: undefined,
      messages: [],
      snapshot: (value) => structuredClone(value),
      popMessage: () => void state.messages.pop(),
      pushMessage: (message) => state.replaceMessage(state.messages.length, message),
      replaceMessage(index, message) {
        state.messages = Object.assign([...state.messages], { [index]: structuredClone(message) });
        for (const part of message.parts) if (part.type === "text") traffic.everShown.add(part.text);
      },
    };
    super({
      id: "chat-1",
      state,
      transport: new DefaultChatTransport({
        api: `${url}/chat/chat`,
        headers: { authorization: login },
        fetch: (...request) => (traffic.requests++, send(...request)),
      }),
      sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
      onFinish: () => traffic.finished++,
    });
    this.traffic = traffic;
  }

  get #parts() {
    return this.lastMessage?.parts ?? [];
  }

  get texts() {
    return this.#parts.flatMap((part) => (part.type === "text" ? [part.text] : []));
  }

  get draft() {
    return this.#parts.map((part) => (part.type === "data-draft" ? part.data.text : "")).join("");
  }

  get run() {
    return this.#parts.find((part) => part.type === "data-run")?.data;
  }

  get tools() {
    return this.#parts.filter(isToolUIPart);
  }

  /** Answers every open request, and waits for the reply that the client fetches by itself. */
  async respond(approved: boolean) {
    const { finished } = this.traffic;
    for (const { state, approval } of this.tools)
      if (state === "approval-requested") await this.addToolApprovalResponse({ id: approval.id, approved });
    await expect.poll(() => this.traffic.finished, { timeout: 60_000 }).toBe(finished + 1);
  }
}
