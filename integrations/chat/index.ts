// For browsers. This folder imports nothing outside itself: not Node, not the core, and no version of `ai`.

export { type ChatClient, type ChatClientOptions, chatClient } from "./client.ts";
export type { ChatMessage, LiveChat } from "./messages.ts";
export type { ChatPage } from "./server.ts";
export type { UnsentOptions } from "./unsent.ts";
export type { WatchOptions } from "./watch.ts";
