import { stringify } from "../../../base/json.ts";
import type { ApprovalRequest } from "../../../run/approval-request.ts";
import type { ControlEvent } from "../../../run/control-event.ts";
import type { Result } from "../../../run/result.ts";
import { type Detail, isAudited, type ShownRun, showRun } from "../views.ts";
import type { UiPart } from "./input.ts";
import { type Chunk, ToolParts } from "./tool-parts.ts";

/** The data parts of Pawl's messages, for `UIMessage<unknown, ChatData>`. */
export type ChatData = {
  /** Provisional text. It is emptied when it is withdrawn, and when it becomes a text part. */
  draft: { text: string };
  /** How the run stood when the stream ended. */
  run: ShownRun;
};

/** A draft is sent whole each time. Waiting until it has grown by this factor keeps the bytes linear in its length. */
const DRAFT_GROWTH = 1.02;

const asText = (value: unknown): string => (typeof value === "string" ? value : stringify(value));

function closingWords(result: Result): string | undefined {
  if (result.status === "accepted") return asText(result.value);
  if (result.status === "degraded") return `${result.notice}\n\n${asText(result.partial)}`;
  if (result.status === "transferred") return `This request was handed over to ${result.owner}.`;
  return result.status === "waiting" && result.on === "clarification" ? result.question : undefined;
}

/**
 * Writes a run, from its beginning, as one assistant message. The protocol can't take a text part back, but it can
 * replace a data part. So text streams as a draft, and becomes a text part only once the run has committed to it.
 */
export class MessageWriter {
  readonly tools: ToolParts;
  readonly #detail: Detail;
  /** How many steps and texts the client already has. */
  readonly #held: { steps: number; texts: number };
  #draft: { id: string; text: string; sentLength: number } | undefined;

  constructor(held: UiPart[], detail: Detail) {
    const count = (wanted: string): number => held.filter(({ type }) => type === wanted).length;
    this.#held = { steps: count("step-start"), texts: count("text") };
    this.#detail = detail;
    this.tools = new ToolParts(held, isAudited(detail));
  }

  *draft(attempt: string, delta: string): Generator<Chunk> {
    const draft = (this.#draft ??= { id: attempt, text: "", sentLength: 0 });
    draft.text += delta;
    if (this.#held.steps > 0 || draft.text.length < draft.sentLength * DRAFT_GROWTH) return;
    draft.sentLength = draft.text.length;
    yield { type: "data-draft", id: draft.id, data: { text: draft.text } };
  }

  *dropDraft(): Generator<Chunk> {
    if (this.#draft?.sentLength) yield { type: "data-draft", id: this.#draft.id, data: { text: "" } };
    this.#draft = undefined;
  }

  *#step(text: string | undefined): Generator<Chunk> {
    yield* this.dropDraft();
    if (this.#held.steps-- <= 0) yield { type: "start-step" };
    if (!text || this.#held.texts-- > 0) return;
    yield { type: "text-start", id: "text" };
    yield { type: "text-delta", id: "text", delta: text };
    yield { type: "text-end", id: "text" };
  }

  *follow(event: ControlEvent): Generator<Chunk> {
    if (event.kind === "transition" && event.reason === "calls_proposed") {
      this.tools.nextTurn();
      yield* this.#step(this.#draft?.text);
    }
    yield* this.tools.follow(event);
  }

  /** `requests` are those that the caller, as the run's requester, has to decide. */
  *finish(result: Result, requests: ApprovalRequest[]): Generator<Chunk> {
    const run = showRun(result, this.#detail);
    const words = closingWords(result);
    yield* this.dropDraft();
    for (const request of requests) yield* this.tools.ask(request);
    if (result.status !== "waiting") yield* this.tools.abandon();
    else if (requests.length === 0) yield* this.tools.acknowledge();
    if (words !== undefined) yield* this.#step(words);
    yield { type: "data-run", id: "run", data: run };
    if (result.status === "waiting") yield { type: "finish", finishReason: words ? "stop" : "tool-calls" };
    else if (words === undefined) yield { type: "error", errorText: run.reason?.message };
    else yield { type: "finish", finishReason: result.status === "accepted" ? "stop" : "other" };
  }
}
