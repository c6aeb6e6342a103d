import * as ai6 from "ai";
import { type ChatState, isToolUIPart, type UIMessage } from "ai";
import * as ai7 from "ai-7";
import { type ChatClient, chatClient, type UnsentOptions } from "pawl/chat";
import type { ChatData } from "pawl/http";
import { expect } from "vitest";

export type Message = UIMessage<unknown, ChatData>;

export interface PageOptions {
  id?: string;
  workflow?: string;
  /** With `pawl/chat`, as the docs say. Otherwise the page has only the SDK's stock parts. */
  helped?: boolean;
  body?: object;
  messages?: Message[];
  unsent?: UnsentOptions;
  /** Runs the page's tools. Without it they are cards, for the test to fill in. */
  run?: (tool: string, input: any) => unknown;
}

/** The AI SDK's own client, which useChat wraps, with plain state in place of React's. */
function chatOn(sdk: typeof ai6) {
  return class extends sdk.AbstractChat<Message> {
    readonly traffic: {
      requests: number;
      unanswered: number;
      finished: number;
      everShown: Set<string>;
      posted: any[];
      toolCalls: unknown[];
    };
    readonly client: ChatClient<Message>;

    constructor(url: string, login = "user", send: typeof fetch = fetch, options: PageOptions = {}) {
      const { id = "chat-1", workflow = "chat", helped, body, messages = [], unsent, run } = options;
      const traffic = {
        requests: 0,
        unanswered: 0,
        finished: 0,
        everShown: new Set<string>(),
        posted: [] as any[],
        toolCalls: [] as unknown[],
      };
      const state: ChatState<Message> = {
        status: "ready",
        error: undefined,
        messages,
        snapshot: (value) => structuredClone(value),
        popMessage: () => void state.messages.pop(),
        pushMessage: (message) => state.replaceMessage(state.messages.length, message),
        replaceMessage(index, message) {
          state.messages = Object.assign([...state.messages], { [index]: structuredClone(message) });
          for (const part of message.parts) if (part.type === "text") traffic.everShown.add(part.text);
        },
      };
      const counted: typeof fetch = (to, init) => {
        traffic.requests++;
        if (typeof init?.body === "string") traffic.posted.push(JSON.parse(init.body));
        traffic.unanswered++;
        return send(to, init).finally(() => traffic.unanswered--);
      };
      const stock = { api: `${url}/chat/${workflow}`, headers: { authorization: login }, body, fetch: counted };
      const client = chatClient<Message>({ ...stock, unsent });
      super({
        id,
        state,
        transport: new sdk.DefaultChatTransport(helped ? client.transport : stock),
        sendAutomaticallyWhen: helped
          ? client.sendAutomaticallyWhen
          : (chat) =>
              sdk.lastAssistantMessageIsCompleteWithApprovalResponses(chat) ||
              sdk.lastAssistantMessageIsCompleteWithToolCalls(chat),
        onToolCall: ({ toolCall: { toolName: tool, toolCallId, input } }) => {
          traffic.toolCalls.push([tool, input]);
          if (run) void this.addToolOutput({ tool, toolCallId, output: run(tool, input) });
        },
        onFinish: () => traffic.finished++,
      });
      this.traffic = traffic;
      this.client = client;
    }

    get #parts() {
      return this.lastMessage?.parts ?? [];
    }

    get texts() {
      return this.#parts.flatMap((part) => (part.type === "text" ? [part.text] : []));
    }

    /** The words of each message. */
    get said() {
      return this.messages.map(({ parts }) => parts.map((part) => (part.type === "text" ? part.text : "")).join(""));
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

    /** Answers a message's open requests, and waits for the reply that the client fetches by itself. */
    async respond(approved: boolean, message = this.lastMessage) {
      const { finished } = this.traffic;
      for (const { state, approval } of message?.parts.filter(isToolUIPart) ?? [])
        if (state === "approval-requested") await this.addToolApprovalResponse({ id: approval.id, approved });
      await expect.poll(() => this.traffic.finished, { timeout: 60_000 }).toBe(finished + 1);
    }
  };
}

export const Chat = chatOn(ai6);
export type Chat = InstanceType<typeof Chat>;

/** For `describe.each`. */
export const SDKS = [ai6, ai7 as unknown as typeof ai6].map((sdk, at) => ({
  version: 6 + at,
  Chat: at === 0 ? Chat : chatOn(sdk),
  validateUIMessages: sdk.validateUIMessages,
}));
