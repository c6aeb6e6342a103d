import type { ChatMessage, LiveChat } from "./messages.ts";
import { Outbox, type Sending } from "./outbox.ts";
import { type Link, REPLAY, refresh } from "./refresh.ts";
import { type ChatPage, read, type ServerOptions } from "./server.ts";
import { type UnsentOptions, UnsentStorage } from "./unsent.ts";
import { type WatchOptions, watch } from "./watch.ts";

export interface ChatClientOptions extends ServerOptions {
  /** Extra fields for the workflow's input, sent with each message. */
  body?: object | (() => object | PromiseLike<object>);
  /** Where to keep a message until the server has it, so that it outlasts its tab. Otherwise it is kept in memory. */
  unsent?: UnsentOptions;
}

export interface ChatClient<Message extends ChatMessage = ChatMessage> {
  /** The options for the AI SDK's `DefaultChatTransport`. With them it sends only the new message. */
  transport: Omit<ChatClientOptions, "unsent"> & {
    prepareSendMessagesRequest: (sending: Sending) => { body: object };
    prepareReconnectToStreamRequest: (resuming: Pick<Sending, "requestMetadata">) => { api?: string };
  };
  /** For the chat's option of that name. It sends a response to an approval, or a tool's output, once, whichever message asked. */
  sendAutomaticallyWhen: (chat: { messages: ChatMessage[] }) => boolean;
  /** The newest turns of a chat, or those before an earlier page. */
  load: (id: string, page?: { limit?: number; before?: string }) => Promise<ChatPage<Message>>;
  /** For a list of chats: the start of the user's first message. */
  titleOf: (id: string) => Promise<string | undefined>;
  /** Brings the chat up to date, once. */
  refresh: (chat: LiveChat<Message>) => Promise<void>;
  /** Loads the chat and keeps it up to date, until the function that this returns is called. */
  watch: (chat: LiveChat<Message>, options?: WatchOptions) => () => void;
  /** Whether a passing fault has held this message up. `watch` and `refresh` send it. */
  isUnsent: (message: ChatMessage) => boolean;
  /** The ids of the chats that have such a message. The server may not know them yet. */
  unsentChats: () => string[];
  /** Takes an unsent message out of its chat, so that it is never sent. It leaves any other message alone. */
  discard: (chat: LiveChat<Message>, message: ChatMessage) => void;
}

/** Connects the AI SDK's chats to one of the handler's `/chat/{workflow}` endpoints. */
export function chatClient<Message extends ChatMessage = ChatMessage>(options: ChatClientOptions): ChatClient<Message> {
  const { unsent: keeping, ...rest } = options;
  const server = { ...rest, api: options.api.replace(/\/$/, "") };
  const outbox = new Outbox(keeping && new UnsentStorage(server.api, keeping));
  const link: Link = { server, outbox, checked: new WeakMap() };
  return {
    transport: {
      ...server,
      prepareSendMessagesRequest: (sending) => outbox.prepare(sending),
      prepareReconnectToStreamRequest({ requestMetadata }) {
        const messageId = (requestMetadata as { [REPLAY]?: string } | undefined)?.[REPLAY];
        return { api: messageId && `${server.api}/${encodeURIComponent(messageId)}/stream` };
      },
      fetch(url, init) {
        const { fetch: send = fetch } = server;
        return init?.method === "POST" ? outbox.post(init.body, () => send(url, init)) : send(url, init);
      },
    },
    sendAutomaticallyWhen: ({ messages }) => outbox.hasResponsesToSend(messages),
    load: (id, page = {}) => read(server, [id], page),
    titleOf: async (id) => (await read<{ title?: string }>(server, [id], { limit: "0", title: "true" })).title,
    async refresh(chat) {
      await refresh(chat, link);
    },
    watch: (chat, watchOptions) => watch(chat, link, watchOptions),
    isUnsent: (message) => outbox.find(message) !== undefined,
    unsentChats: () => outbox.recover(),
    discard(chat, message) {
      const unsent = outbox.find(message);
      if (!unsent) return;
      outbox.settle(unsent);
      chat.messages = chat.messages.filter(({ id }) => id !== message.id);
      if (outbox.unsentIn(chat.id).length === 0) chat.clearError();
    },
  };
}
