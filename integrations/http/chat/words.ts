import type { Source } from "../../../base/model.ts";
import type { Chunk } from "./chunk.ts";
import type { UiPart } from "./input.ts";

/** A draft is sent whole each time. Waiting until it has grown by this factor keeps the bytes linear in its length. */
const DRAFT_GROWTH = 1.02;

const WITHDRAWN = "… [This reply was interrupted. Please disregard it.]";

/** Lets a page hide or restyle a text that is not the model's answer. */
const labelled = (kind: "withdrawn" | "notice"): object => ({ providerMetadata: { pawl: { kind } } });

/** What the attempt in hand has said. */
interface Said {
  text: string;
  /** Those not sent yet. */
  reasoning: string;
  sources: Source[];
}

const nothing = (): Said => ({ text: "", reasoning: "", sources: [] });

/**
 * Writes a message's steps, with their text, reasoning and sources. The protocol of `ai` 6 can replace a data part, but
 * can't take a text part back, so text that is not final goes out in one of two ways:
 *
 * - As a draft, where a check may yet refuse it. The draft is emptied, and a text part follows, once the run keeps it.
 * - Directly, where only a mishap can void it. The part then stays open. If the next attempt begins with the same words,
 *   it carries on unseen. If not, the part is closed with a warning, and the new words get a part of their own.
 *
 * Nothing goes out until `flush`, so a reader who comes later never sees what was withdrawn before it came.
 */
export class Words {
  #isDirect = false;
  /** A step is a turn of tool calls, or the ending. An attempt that is withdrawn leaves its step to the next. */
  #steps = 0;
  #isStepOpen = false;
  #parts = 0;
  /** How many steps the client has, those for cards included. */
  #stepsShown: number;
  readonly #held: { steps: number; texts: Set<string | undefined> };
  #said = nothing();
  #sent: { id: string; text: string } | undefined;
  #reasoningId: string | undefined;

  /** What the client holds is not sent again. */
  constructor(held: UiPart[]) {
    const ofType = (wanted: string): UiPart[] => held.filter(({ type }) => type === wanted);
    this.#stepsShown = ofType("step-start").length;
    this.#held = {
      steps: this.#stepsShown - ofType("data-cards").length,
      texts: new Set(ofType("text").map(({ text }) => text)),
    };
  }

  /** An attempt begins. After a migration, its text may have to go out in the other way than the last one's. */
  *begin(isDirect: boolean): Generator<Chunk> {
    if (isDirect !== this.#isDirect) yield* this.#voidSent();
    this.#isDirect = isDirect;
  }

  hear(kind: "text" | "reasoning", delta: string): void {
    this.#said[kind] += delta;
  }

  cite(source: Source): void {
    this.#said.sources.push(source);
  }

  get #isHeld(): boolean {
    return this.#steps + (this.#isStepOpen ? 0 : 1) <= this.#held.steps;
  }

  *openStep(): Generator<Chunk> {
    if (this.#isStepOpen) return;
    if (!this.#isHeld) yield this.#startStep();
    this.#steps += 1;
    this.#isStepOpen = true;
  }

  /** A step that is none of the run's. It is marked, so that it is not counted when the client sends it back. */
  *openCardStep(): Generator<Chunk> {
    yield this.#startStep();
    yield { type: "data-cards", data: {} };
  }

  get lastStep(): number {
    return this.#stepsShown;
  }

  #startStep(): Chunk {
    this.#stepsShown += 1;
    return { type: "start-step" };
  }

  /** Sends what has been said, as provisional. */
  *flush(): Generator<Chunk> {
    const { text, reasoning } = this.#said;
    if (this.#isHeld || !(text || reasoning)) return;
    yield* this.openStep();
    yield* this.#sendReasoning();
    if (!text) return;
    yield* this.#endReasoning();
    yield* this.#isDirect ? this.#sendDirectly(text) : this.#sendDraft(text);
  }

  *withdraw(): Generator<Chunk> {
    this.#said = nothing();
    yield* this.#endReasoning();
    if (!this.#isDirect) yield* this.#voidSent();
  }

  /** Voids all that is provisional, for a message that gets no more words. */
  *abandon(): Generator<Chunk> {
    yield* this.withdraw();
    yield* this.#voidSent();
  }

  /** Ends the step, with `text` as what stands of it. */
  *keep(text = this.#said.text): Generator<Chunk> {
    yield* this.openStep();
    if (!this.#isHeld) yield* this.#sendFinal(text);
    this.#said = nothing();
    this.#isStepOpen = false;
  }

  /** The words with which a run ends or asks. The client may hold their step without them. */
  *conclude(text: string): Generator<Chunk> {
    const isMissing = this.#isHeld && !this.#held.texts.has(text);
    yield* this.keep(text);
    if (isMissing) yield* this.#sendWhole(text);
  }

  /** Pawl's own words. They start no step, since the client looks for approvals only in the last one. */
  *notice(text: string): Generator<Chunk> {
    if (!this.#held.texts.has(text)) yield* this.#sendWhole(text, labelled("notice"));
  }

  *#sendFinal(text: string): Generator<Chunk> {
    yield* this.#sendReasoning();
    yield* this.#endReasoning();
    const sent = this.#sent;
    if (this.#isDirect && sent && text.startsWith(sent.text)) {
      yield* this.#sendDirectly(text);
      yield { type: "text-end", id: sent.id };
      this.#sent = undefined;
    } else {
      yield* this.#voidSent();
      if (text) yield* this.#sendWhole(text);
    }
    for (const [at, { type, ...source }] of this.#said.sources.entries())
      yield { type: `source-${type}`, sourceId: `${this.#steps}-${at + 1}`, ...source };
  }

  *#sendWhole(text: string, label?: object): Generator<Chunk> {
    const id = `text-${++this.#parts}`;
    yield { type: "text-start", id, ...label };
    yield { type: "text-delta", id, delta: text };
    yield { type: "text-end", id };
  }

  *#sendDirectly(text: string): Generator<Chunk> {
    // A later attempt has not yet got past what an earlier one said.
    if (this.#sent?.text.startsWith(text)) return;
    if (!text.startsWith(this.#sent?.text ?? "")) yield* this.#voidSent();
    if (!this.#sent) {
      this.#sent = { id: `text-${++this.#parts}`, text: "" };
      yield { type: "text-start", id: this.#sent.id };
    }
    yield { type: "text-delta", id: this.#sent.id, delta: text.slice(this.#sent.text.length) };
    this.#sent.text = text;
  }

  *#sendDraft(text: string): Generator<Chunk> {
    if (text.length < (this.#sent?.text.length ?? 0) * DRAFT_GROWTH) return;
    this.#sent = { id: `draft-${this.#steps}`, text };
    yield { type: "data-draft", id: this.#sent.id, data: { text } };
  }

  *#voidSent(): Generator<Chunk> {
    if (!this.#sent) return;
    const { id } = this.#sent;
    this.#sent = undefined;
    if (!this.#isDirect) return yield { type: "data-draft", id, data: { text: "" } };
    yield { type: "text-delta", id, delta: WITHDRAWN };
    yield { type: "text-end", id, ...labelled("withdrawn") };
  }

  *#sendReasoning(): Generator<Chunk> {
    const delta = this.#said.reasoning;
    if (!delta) return;
    this.#said.reasoning = "";
    if (this.#reasoningId === undefined) {
      this.#reasoningId = `reasoning-${++this.#parts}`;
      yield { type: "reasoning-start", id: this.#reasoningId };
    }
    yield { type: "reasoning-delta", id: this.#reasoningId, delta };
  }

  *#endReasoning(): Generator<Chunk> {
    if (this.#reasoningId !== undefined) yield { type: "reasoning-end", id: this.#reasoningId };
    this.#reasoningId = undefined;
  }
}
