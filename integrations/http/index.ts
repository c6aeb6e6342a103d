export { type ChatInput, chatInput } from "./chat/input.ts";
export type { ChatData } from "./chat/message.ts";
export { createHandler, type Handler } from "./handler.ts";
export type { HandlerOptions, Login } from "./options.ts";
export type { Detail, ShownRun } from "./views.ts";
