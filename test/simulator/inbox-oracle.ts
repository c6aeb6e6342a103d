import { isDeepStrictEqual } from "node:util";
import type { ApprovalRequest, Commit } from "pawl";
import type { Case } from "./cases.ts";
import type { World } from "./world.ts";

interface Request {
  subject: Case;
  atMs: number;
  /** The requests that other runs of its thread or tree had open then. */
  beside: Request[];
  shown?: ApprovalRequest;
}

/** No call is put to a reviewer while its twin waits in another run of the same thread or tree. */
export class Inbox {
  readonly #world: World;
  readonly #requests = new Map<string, Request>();
  readonly #open = new Map<string, Request>();
  readonly #mostSkewMs: number;

  constructor(world: World, mostSkewMs: number) {
    this.#world = world;
    this.#mostSkewMs = mostSkewMs;
  }

  /** Says whether the commit asks anybody anything. A vote stores its request again, only to show who has approved. */
  follow(subject: Case, { opened, closed }: Commit): boolean {
    const asks = opened.some(({ id }) => !this.#requests.has(id));
    for (const { id } of closed) this.#open.delete(id);
    const beside = [...this.#open.values()].filter(
      (other) => other.subject !== subject && other.subject.home === subject.home,
    );
    for (const { id } of opened) {
      const request = this.#requests.get(id) ?? { subject, atMs: this.#world.nowMs, beside };
      this.#requests.set(id, request);
      this.#open.set(id, request);
    }
    return asks;
  }

  checkAsked(shown: ApprovalRequest): void {
    const request = this.#requests.get(shown.id);
    if (!request || shown.kind !== "call") return;
    const { subject, beside, atMs } = request;
    request.shown = shown;
    for (const { shown: other } of beside) {
      const isTwin = other?.kind === "call" && other.tool === shown.tool && isDeepStrictEqual(other.args, shown.args);
      const isLive = isTwin && Date.parse(other.expiresAt) > atMs + this.#mostSkewMs;
      const otherwise = `${subject.key} asks for a ${shown.tool} that another run still waits for`;
      this.#world.check(subject.chat ? "thread" : "tree", !isLive, otherwise);
    }
  }
}
