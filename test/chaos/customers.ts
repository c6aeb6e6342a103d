import type { Harness } from "pawl";
import { ownerOf, threadOf } from "./chat-shop.ts";
import type { ChatRecord } from "./chat-verdict.ts";
import { tenantOf } from "./shop.ts";
import type { Workers } from "./workers.ts";

/** Each chat gets three turns at once before a fault, three in the midst of it, and one when all is quiet. */
export class Customers {
  readonly chats: number[] = [];
  readonly #workers: Workers;
  readonly #signal: AbortSignal;
  /** The runs that were acknowledged, by chat and turn. */
  readonly #sent: string[][] = [];
  #latest: number[] = [];

  constructor(workers: Workers, signal: AbortSignal) {
    [this.#workers, this.#signal] = [workers, signal];
  }

  begin(count: number): Promise<void> {
    this.#latest = Array.from({ length: count }, (_, at) => this.chats.length + at);
    this.chats.push(...this.#latest);
    return this.#send(this.#latest, [0, 1, 2]);
  }

  goOn(): Promise<void> {
    return this.#send(this.#latest, [3, 4, 5]);
  }

  finish(): Promise<void> {
    return this.#send(this.chats, [6]);
  }

  async #send(chats: number[], turns: number[]): Promise<void> {
    await Promise.all(chats.flatMap((chat) => turns.map((turn) => this.#insist(chat, turn))));
  }

  /** Turns that are sent together go to different workers, and a turn that is sent again goes to the next. */
  async #insist(chat: number, turn: number): Promise<void> {
    const runId = await this.#workers.insist(chat + turn, { chat, turn, tenant: tenantOf(chat) }, this.#signal);
    if (runId) (this.#sent[chat] ??= [])[turn] = runId;
  }

  async read(harness: Harness, number: number): Promise<ChatRecord> {
    const turns = await harness.threads.turns(threadOf(number), ownerOf(tenantOf(number)));
    const stored = turns.map(async ({ runId }) => ({
      run: await harness.get(runId),
      history: await harness.history(runId),
    }));
    return { number, sent: this.#sent[number] ?? [], stored: await Promise.all(stored) };
  }
}
