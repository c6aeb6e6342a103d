import type { ChatMessage } from "./messages.ts";

export interface UnsentOptions {
  /** Such as `localStorage`. */
  storage: {
    readonly length: number;
    key(index: number): string | null;
    getItem(key: string): string | null;
    setItem(key: string, value: string): void;
    removeItem(key: string): void;
  };
  /** Who is logged in. The next person at this browser must not send these messages under their own login. */
  user: string;
}

/** A user's message that the server is not known to have. */
export interface Unsent {
  chatId: string;
  message: ChatMessage;
  /** The id of the message before it. */
  follows?: string;
  /** The request's other fields. */
  fields: object;
  /** It is not an edit or a regeneration, so sending it twice does no harm. */
  isNew: boolean;
  /** When it was written, which gives the order. */
  atMs: number;
}

/** The storage is the page's, so anything may be in it. */
function parse(text: string | null): Unsent | undefined {
  try {
    const unsent = JSON.parse(text ?? "") as Unsent;
    const { chatId, message, atMs } = unsent;
    const isWhole = typeof chatId === "string" && typeof message.id === "string" && Array.isArray(message.parts);
    return isWhole && typeof atMs === "number" ? unsent : undefined;
  } catch {
    return undefined;
  }
}

/** Keeps unsent messages beyond the life of a tab. Each is an item of its own, so tabs never overwrite each other's. */
export class UnsentStorage {
  readonly #storage: UnsentOptions["storage"];
  readonly #prefix: string;

  constructor(api: string, { storage, user }: UnsentOptions) {
    this.#storage = storage;
    this.#prefix = `pawl:unsent:${JSON.stringify([api, user])}`;
  }

  #keyOf({ chatId, message }: Unsent): string {
    return this.#prefix + JSON.stringify([chatId, message.id]);
  }

  all(): Unsent[] {
    const keys = Array.from({ length: this.#storage.length }, (_, at) => this.#storage.key(at) ?? "");
    return keys.filter((key) => key.startsWith(this.#prefix)).flatMap((key) => parse(this.#storage.getItem(key)) ?? []);
  }

  put(unsent: Unsent): void {
    try {
      this.#storage.setItem(this.#keyOf(unsent), JSON.stringify(unsent));
    } catch {
      // The storage is full. The message still goes from memory, and words that it replaced must not go in its place.
      this.remove(unsent);
    }
  }

  remove(unsent: Unsent): void {
    this.#storage.removeItem(this.#keyOf(unsent));
  }
}
