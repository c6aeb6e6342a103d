import {
  asksForOutput,
  type ChatMessage,
  clientCallsIn,
  isFromThread,
  isOpen,
  type LiveChat,
  outlineOf,
  runIdOf,
  runOf,
  wordsIn,
} from "./messages.ts";
import { AGAIN, type Outbox } from "./outbox.ts";
import { type Changes, type ChatPage, lacksThreads, Refusal, read, type ServerOptions } from "./server.ts";

export interface Link {
  server: ServerOptions;
  outbox: Outbox;
  /** For each chat, its last answer when it was last known to lack no turn. */
  checked: WeakMap<LiveChat, string | undefined>;
}

/** In a request's metadata, the id of the message to replay, in place of the chat's last. */
export const REPLAY = Symbol("replay");

/** The most messages that the server is asked about at once. */
const MOST_OPEN = 100;
/** A request that never ends would stop all later ones. */
const READ_TIMEOUT_MS = 60_000;

const isBusy = ({ status }: LiveChat): boolean => status === "submitted" || status === "streaming";

/** Where the user's last messages begin, if nothing has answered them. */
function tailOf(messages: ChatMessage[]): number {
  return messages.findLastIndex(({ role }) => role !== "user") + 1;
}

/** Whether a refresh may find something to do, although nobody has written on another device. */
export function isUnsettled({ id, messages }: LiveChat, { outbox }: Link): boolean {
  return messages.some(isOpen) || outbox.unsentIn(id).length > 0;
}

/** Ends the chat with its unsent messages, also those that it lacks because they were written in another tab. */
function showUnsent(chat: LiveChat, { outbox }: Link): void {
  const unsent = outbox.unsentIn(chat.id).map(({ message }) => message);
  const messages = [...chat.messages.filter((message) => !outbox.find(message)), ...unsent];
  if (outlineOf(messages) !== outlineOf(chat.messages)) chat.messages = messages;
}

/** Sends what a passing fault held up, in the order in which it was written. Says whether all messages went. */
async function deliver(chat: LiveChat, link: Link): Promise<boolean> {
  const { outbox } = link;
  for (const unsent of outbox.unsentIn(chat.id)) {
    if (isBusy(chat)) return false;
    if (outbox.find(unsent.message) !== unsent) continue;
    // This makes the SDK drop the later messages and expect a new reply. The request is the one that was held up.
    await chat.regenerate({ messageId: unsent.message.id, metadata: { [AGAIN]: unsent } });
    showUnsent(chat, link);
    if (outbox.find(unsent.message)) return false;
  }
  if (!isBusy(chat) && outbox.hasResponsesToSend(chat.messages)) await chat.sendMessage();
  return true;
}

/** The server's messages, and then the user's own that it lacks. It keeps no id for the answer to a question. */
function withUnsent(stored: ChatMessage[], tail: ChatMessage[], news: ChatMessage[], outbox: Outbox): ChatMessage[] {
  function isSame(own: ChatMessage, other: ChatMessage): boolean {
    if (other.id === own.id) return true;
    // An unsent "Yes" must not be taken for one that was said earlier.
    const unsent = outbox.find(own);
    if (unsent && other.id !== `${unsent.follows}-answer`) return false;
    return other.role === "user" && wordsIn(other) === wordsIn(own);
  }
  return [...stored, ...tail.filter((own) => !news.some((other) => isSame(own, other)))];
}

/** Lets the server tell whether the page lacks a turn. With no answer that was checked, it counts from the start. */
function uncheckedIn(messages: ChatMessage[], checked: string | undefined): { since?: string; turns: string } {
  const answers = messages.filter(isFromThread);
  const runs = [...new Set(answers.map(runIdOf))];
  const since = answers.find(({ id }) => id === checked);
  return { since: since?.id, turns: `${runs.length - 1 - (since ? runs.indexOf(runIdOf(since)) : -1)}` };
}

/** The newest turns as the server has them, after the older ones that the page had loaded. */
function withOlder(page: ChatPage<ChatMessage>, own: ChatMessage[], outbox: Outbox): ChatMessage[] {
  const start = page.before === undefined ? 0 : own.findIndex(({ id }) => id === page.messages[0]?.id);
  const clicked = own.filter((message) => outbox.hasUnsentResponse(message));
  const newest = page.messages.map((stored) => clicked.find(({ id }) => id === stored.id) ?? stored);
  return [...own.slice(0, Math.max(start, 0)), ...newest];
}

/** The chat as it should now be. */
async function latest(chat: LiveChat, { server, outbox, checked }: Link): Promise<ChatMessage[]> {
  const { id, messages } = chat;
  const signal = AbortSignal.timeout(READ_TIMEOUT_MS);
  const last = messages.findLast(isFromThread);
  if (last) {
    const open = messages.filter((message) => isOpen(message) || message === last);
    const query = {
      last: last.id,
      open: open
        .slice(-MOST_OPEN)
        .map((message) => message.id)
        .join(),
      ...uncheckedIn(messages, checked.get(chat)),
    };
    const changes = await read<Changes<ChatMessage>>(server, [id, "changes"], query, signal).catch((error: unknown) => {
      // Another device has branched the chat or written in between, or it was erased.
      if (error instanceof Refusal && error.status === 409) return undefined;
      throw error;
    });
    if (changes) {
      const end = messages.indexOf(last) + 1;
      const kept = messages.slice(0, end).map((own) => {
        // A click that has not been sent must not be undone.
        const update = outbox.hasUnsentResponse(own) ? undefined : changes.updated.find(({ id }) => id === own.id);
        return update && JSON.stringify(update) !== JSON.stringify(own) ? update : own;
      });
      return withUnsent([...kept, ...changes.added], messages.slice(end), changes.added, outbox);
    }
  }
  const page = await read<ChatPage<ChatMessage>>(server, [id], {}, signal);
  // A history from the page's own storage stays until the first message makes a thread of it.
  if (page.messages.length === 0 && !last) return messages;
  return withUnsent(withOlder(page, messages, outbox), messages.slice(tailOf(messages)), page.messages, outbox);
}

/** The SDK asks `onToolCall` only of a call that comes in a stream, so a message that brings new ones is replayed. */
async function replayNewCalls(chat: LiveChat, known: ChatMessage[], messages: ChatMessage[]): Promise<void> {
  const tokens = new Set(known.flatMap(clientCallsIn).map(({ token }) => token));
  for (const message of messages.filter(asksForOutput)) {
    const isNew = clientCallsIn(message).every(({ token, state }) => !tokens.has(token) && state === "input-available");
    if (isNew && !isBusy(chat)) await chat.resumeStream({ metadata: { [REPLAY]: message.id } });
  }
}

/** Says whether it could: a chat that is busy, or that the user changed meanwhile, is left alone. */
async function catchUp(chat: LiveChat, link: Link): Promise<boolean> {
  if (isBusy(chat)) return false;
  const before = [...chat.messages];
  const outline = outlineOf(before);
  const after = await latest(chat, link);
  if (isBusy(chat) || outlineOf(chat.messages) !== outline) return false;
  // What the chat was made with has come in no stream.
  const streamed = link.checked.has(chat) || link.outbox.hasUsed(chat.id) ? before : [];
  link.checked.set(chat, after.findLast(isFromThread)?.id);

  for (const replaced of before.filter((message) => !after.includes(message))) {
    link.outbox.forget(replaced);
    // It did arrive, and only the response was lost.
    const unsent = link.outbox.find(replaced);
    if (unsent) link.outbox.settle(unsent);
  }
  if (after.length !== before.length || after.some((message, at) => message !== before[at])) chat.messages = after;
  const [was, is] = [before.at(-1), after.at(-1)];
  const status = is && isFromThread(is) ? (runOf(is)?.status ?? "running") : undefined;
  // The error was that of a stream which broke off, and its message is whole now.
  const wasCut = !was || !runOf(was) || isOpen(was);
  if (status && wasCut && !["failed", "rejected", "cancelled"].includes(status)) chat.clearError();
  void replayNewCalls(chat, streamed, after).then(() =>
    status === "running" && !isBusy(chat) ? chat.resumeStream() : undefined,
  );
  return true;
}

/** Sends what is unsent, and brings the chat up to date. Says whether it could do both. */
export async function refresh(chat: LiveChat, link: Link): Promise<boolean> {
  if (isBusy(chat)) return false;
  link.outbox.recover();
  showUnsent(chat, link);
  // An edit goes first, or the server's copy would undo it.
  if (!link.outbox.unsentIn(chat.id)[0]?.isNew) return (await deliver(chat, link)) && catchUp(chat, link);
  // A new message goes last. Once it has a reply, the server is asked only for what follows that.
  const isCurrent = await catchUp(chat, link).catch(async (error: unknown) => {
    if (lacksThreads(error)) await deliver(chat, link);
    throw error;
  });
  return isCurrent && deliver(chat, link);
}
