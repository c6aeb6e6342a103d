import { asksForApproval, asksForOutput, type ChatMessage, isFromThread, outputsIn, responsesIn } from "./messages.ts";
import type { Unsent, UnsentStorage } from "./unsent.ts";

// A new message is stored before its request is made, and removed once the server has answered, so a tab may close at
// any moment. Sending it twice, even from two tabs, is safe, because the server makes one turn of one id.
//
// An edit or a regeneration is kept only in memory. Sent days later, it would drop all that had been said since.

/** What the AI SDK's transport gives to `prepareSendMessagesRequest`. */
export interface Sending {
  id: string;
  messages: ChatMessage[];
  trigger: string;
  messageId: string | undefined;
  body: object | undefined;
  requestMetadata: unknown;
}

/** In a request's metadata, the key of the unsent message that it sends again. */
export const AGAIN = Symbol("again");

/** Enough for the server to find its place behind a few messages that never reached it. */
const PREVIOUS_IDS = 20;
const PASSING_FAULTS = [408, 429, 502, 503, 504];

/** All of a request but the message that it is about. */
function fieldsOf({ id, messages, trigger, messageId, body }: Sending, about: ChatMessage | undefined): object {
  const responses = messages.flatMap(responsesIn);
  const toolOutputs = messages.filter((message) => message !== about).flatMap(outputsIn);
  return {
    ...body,
    id,
    trigger,
    messageId,
    ...(responses.length > 0 && { responses }),
    ...(toolOutputs.length > 0 && { toolOutputs }),
  };
}

const approvalKeysIn = (message: ChatMessage): string[] => responsesIn(message).map(({ id }) => id);

/** An output that did not fit may be put right, and is then a new one. */
const outputKeysIn = (message: ChatMessage): string[] => outputsIn(message).map((output) => JSON.stringify(output));

/** Names each response to an approval, and each output of a tool. */
const keysIn = (message: ChatMessage): string[] => [...approvalKeysIn(message), ...outputKeysIn(message)];

/** Tells the server where the last message stands. */
function placeOf(messages: ChatMessage[]): object {
  // These answers came from the page's own storage, or from a server without threads, so it needs to be told of them.
  if (messages.some(({ role }) => role === "assistant") && !messages.some(isFromThread)) return { messages };
  return { previousIds: messages.slice(-PREVIOUS_IDS - 1, -1).map((message) => message.id) };
}

// Not `randomUUID`, which a page has only over HTTPS.
const randomId = (): string => crypto.getRandomValues(new Uint32Array(3)).join("-");

const bodyOf = ({ fields, message }: Unsent): object => ("messages" in fields ? fields : { ...fields, message });

/** Writes a chat's requests, and remembers which of them got through. */
export class Outbox {
  /**
   * The SDK asks after each reply whether to send again. A reply changes only one message, so a response on another
   * still looks unsent, and would be sent without end.
   */
  readonly #sentResponses = new Set<string>();
  /** Those that met a passing fault, by the message's id. */
  readonly #unsent = new Map<string, Unsent>();
  /** The request that each chat is making, until the server answers it. */
  readonly #prepared = new Map<string, { unsent?: Unsent; responseIds: string[] }>();
  readonly #chatsUsed = new Set<string>();
  readonly #watches = new Set<{ chatId: string; wake: () => void }>();
  readonly #storage: UnsentStorage | undefined;
  #lastAtMs = 0;

  constructor(storage?: UnsentStorage) {
    this.#storage = storage;
  }

  prepare(sending: Sending): { body: object } {
    const { id, messages, messageId, requestMetadata } = sending;
    const again = (requestMetadata as { [AGAIN]?: Unsent } | undefined)?.[AGAIN];
    const responseIds = again ? [] : messages.flatMap(keysIn);
    for (const responseId of responseIds) this.#sentResponses.add(responseId);
    const named = messages.find((message) => message.id === messageId) ?? messages.at(-1);
    const unsent = again ?? (named && named.role !== "assistant" ? this.#accept(sending, named) : undefined);
    this.#chatsUsed.add(id);
    this.#prepared.set(id, { unsent, responseIds });
    return { body: unsent ? bodyOf(unsent) : { ...fieldsOf(sending, named), message: named } };
  }

  #accept(sending: Sending, message: ChatMessage): Unsent {
    const { id: chatId, messages, trigger, messageId } = sending;
    const isRedone = trigger !== "submit-message" || messageId !== undefined;
    // The page has dropped all that followed.
    if (isRedone)
      for (const later of this.unsentIn(chatId))
        if (!messages.some(({ id }) => id === later.message.id)) this.settle(later);
    // To the server, an edit of a message that it never got is still a new message.
    const earlier = this.#unsent.get(message.id);
    const isNew = earlier?.isNew ?? !isRedone;
    const asked = isNew ? { ...sending, trigger: "submit-message", messageId: undefined } : sending;
    this.#lastAtMs = Math.max(Date.now(), this.#lastAtMs + 1);
    const fields = { ...fieldsOf(asked, message), ...placeOf(messages), ...(!isNew && { redoId: randomId() }) };
    const atMs = earlier?.atMs ?? this.#lastAtMs;
    const unsent = { chatId, message, follows: messages.at(-2)?.id, fields, isNew, atMs };
    if (isNew) this.#storage?.put(unsent);
    return unsent;
  }

  /** Makes the request that was prepared with this body. */
  async post(body: unknown, send: () => Promise<Response>): Promise<Response> {
    const { id: chatId = "" } = typeof body === "string" ? (JSON.parse(body) as { id?: string }) : {};
    const prepared = this.#prepared.get(chatId);
    const { unsent, responseIds = [] } = prepared ?? {};
    const ahead = unsent ? this.unsentIn(chatId).filter(({ atMs }) => atMs < unsent.atMs) : [];
    const keep = (): void => {
      for (const id of responseIds) this.#sentResponses.delete(id);
      if (unsent) this.#unsent.set(unsent.message.id, unsent);
    };
    try {
      if (ahead.length > 0) this.#holdIfWatched(chatId);
      const response = await send();
      if (PASSING_FAULTS.includes(response.status)) keep();
      // Those that it overtook would now be read in the wrong order.
      else if (unsent) for (const each of [...ahead, unsent]) this.settle(each);
      return response;
    } catch (error) {
      // The user who pressed Stop does not want it sent.
      if (!(error instanceof Error && error.name === "AbortError")) keep();
      else if (unsent) this.settle(unsent);
      throw error;
    } finally {
      if (this.#prepared.get(chatId) === prepared) this.#prepared.delete(chatId);
    }
  }

  /** Without a watch, nothing would ever send the messages ahead, and the chat would be stuck. */
  #holdIfWatched(chatId: string): void {
    const watch = [...this.#watches].find((each) => each.chatId === chatId);
    if (!watch) return;
    watch.wake();
    throw new Error("This message will be sent after the earlier ones that were held up.");
  }

  /** Until `signal` is aborted, this chat's unsent messages will be delivered. `wake` asks for that to be soon. */
  addWatch(chatId: string, wake: () => void, signal: AbortSignal): void {
    const watch = { chatId, wake };
    this.#watches.add(watch);
    signal.addEventListener("abort", () => this.#watches.delete(watch));
  }

  /** Takes over what other tabs have stored, open or closed, and gives the ids of the chats that have any unsent. */
  recover(): string[] {
    for (const unsent of this.#storage?.all() ?? []) {
      this.#lastAtMs = Math.max(this.#lastAtMs, unsent.atMs);
      const { id } = unsent.message;
      const isOnItsWay = this.#prepared.get(unsent.chatId)?.unsent?.message.id === id;
      if (!isOnItsWay && !this.#unsent.has(id)) this.#unsent.set(id, unsent);
    }
    return [...new Set([...this.#unsent.values()].map(({ chatId }) => chatId))];
  }

  /** Oldest first. */
  unsentIn(chatId: string): Unsent[] {
    return [...this.#unsent.values()].filter((each) => each.chatId === chatId).sort((a, b) => a.atMs - b.atMs);
  }

  find({ id }: ChatMessage): Unsent | undefined {
    return this.#unsent.get(id);
  }

  /** The server has it, or it is no longer to be sent. */
  settle(unsent: Unsent): void {
    this.#unsent.delete(unsent.message.id);
    this.#storage?.remove(unsent);
  }

  /** Whether this page has made a request in that chat. */
  hasUsed(chatId: string): boolean {
    return this.#chatsUsed.has(chatId);
  }

  #hasUnsent(keys: string[]): boolean {
    return keys.some((key) => !this.#sentResponses.has(key));
  }

  hasUnsentResponse(message: ChatMessage): boolean {
    return this.#hasUnsent(keysIn(message));
  }

  /** A message's responses go together, and so do its outputs. An output does not wait for a person to decide. */
  hasResponsesToSend(messages: ChatMessage[]): boolean {
    return messages.some(
      (message) =>
        (this.#hasUnsent(approvalKeysIn(message)) && !asksForApproval(message)) ||
        (this.#hasUnsent(outputKeysIn(message)) && !asksForOutput(message)),
    );
  }

  /** The server's own copy takes this message's place. If that still asks, the user may respond again. */
  forget(message: ChatMessage): void {
    for (const key of keysIn(message)) this.#sentResponses.delete(key);
  }
}
