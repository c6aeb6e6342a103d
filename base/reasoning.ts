// A server that doesn't parse its model's reasoning leaves it in the text, between the marks of the
// model's chat template. Reasoning comes first, so marks further on are the answer's own.

interface Marks {
  opening: string;
  closing: string;
}

const tagged = (name: string): Marks => ({ opening: `<${name}>`, closing: `</${name}>` });

/** OpenAI's harmony format has channels, and all before the final one is reasoning. */
const FINAL_CHANNEL = "<|channel|>final";

const MARKS: Marks[] = [
  ...["think", "thinking", "thought", "reasoning", "seed:think", "mm:think"].map(tagged),
  { opening: "[THINK]", closing: "[/THINK]" },
  { opening: "◁think▷", closing: "◁/think▷" },
  { opening: "<|begin_of_thought|>", closing: "<|end_of_thought|>" },
  { opening: "<|START_THINKING|>", closing: "<|END_THINKING|>" },
  { opening: "<|channel>thought", closing: "<channel|>" },
  { opening: "<|channel|>analysis", closing: FINAL_CHANNEL },
  { opening: "<|channel|>commentary", closing: FINAL_CHANNEL },
  { opening: "<|start|>assistant", closing: FINAL_CHANNEL },
];

/** What some templates put around the answer that follows reasoning. */
const ANSWER_OPENING = /^(?:(?:<\|constrain\|>)?\w{0,8}<\|message\|>|<\|(?:begin_of_solution|START_RESPONSE)\|>)/;
const ANSWER_CLOSING = /<\|(?:return|end|end_of_solution|END_RESPONSE)\|>\s*$/;

/** Harmony from a server that drops special tokens, and keeps the words between them. */
const BARE_CHANNELS = /^\s*analysis[\s\S]*?assistantfinal/;

/** Each look at a mark reads the text again, and a reply may consist of nothing but marks. */
const MOST_MENTIONS = 16;

function openingAt(text: string): Marks | undefined {
  return MARKS.find(({ opening }) => text.startsWith(opening));
}

/** As in "<think> and </think> enclose reasoning", "<think> opens it and </think> ends it", or "<think> is a tag". */
function opensWithMention(text: string, { opening, closing }: Marks): boolean {
  const end = text.indexOf(closing);
  if (end < 0) return /^(?: [a-z]|[,:] )/.test(text.slice(opening.length, opening.length + 2));
  const inside = text.slice(opening.length, end);
  if (/^(?: and | or |\/| ?(?:\.{3}|…) ?)$/.test(inside)) return true;
  return /^ [a-z].{0,100}[a-z,] $/.test(inside) && /^ [a-z]+ /.test(text.slice(end + closing.length));
}

function isBetween(delimiter: RegExp, before: string, after: string): boolean {
  return [before, after].every((side) => (side.match(delimiter)?.length ?? 0) % 2 === 1);
}

/** What a line has just before a mention, and just after it. */
const SURROUNDINGS: [RegExp, RegExp][] = [
  [/['‘“]$/, /^['’”]/],
  [/\/$/, /^\//],
  [/<code>$/, /^<\/code>/],
  [/\| ?$/, /^ ?\|/],
  // Chinese and Japanese have no spaces to set a word apart, and their reasoning ends with a full stop.
  [/[\p{sc=Han}\p{sc=Hira}\p{sc=Kana}]$/u, /^[\p{sc=Han}\p{sc=Hira}\p{sc=Kana}]/u],
];
/** Indented code, or the start of a list's item, a quotation or a heading. */
const BLOCK_START = /^(?: {4,}|\t+| {0,8}(?:[-*+>]|#{1,6}|\d{1,3}[.)]) )$/;
/** No answer begins with these, though one may with ".5", ".NET" or "![". */
const PUNCTUATION = /^(?:[,;:)?，。、；：）」』]|!(?!\[)|\.(?![\w/]))/;

/** Whether a closing mark between these two texts is quoted, or is a word of a sentence. */
function isMention(before: string, after: string): boolean {
  if ([/```/g, /^~~~/gm].some((fence) => isBetween(fence, before, after))) return true;
  const lineBefore = before.slice(before.lastIndexOf("\n") + 1);
  const lineAfter = after.split("\n", 1)[0] ?? "";
  if (PUNCTUATION.test(lineAfter) || BLOCK_START.test(lineBefore)) return true;
  if (lineBefore.trim() === "") return before === "" && /^ [a-z]+ /.test(lineAfter);
  const unescaped = (line: string): string => line.replace(/\\["\\]/g, "");
  if ([/`/g, /"/g, /\*\*/g].some((quote) => isBetween(quote, unescaped(lineBefore), unescaped(lineAfter)))) return true;
  const end = lineBefore.slice(-8);
  if (SURROUNDINGS.some(([left, right]) => left.test(end) && right.test(lineAfter))) return true;
  const followsWord = /[\p{L}\p{N},:] $/u.test(end);
  return followsWord && /^(?: |\n(?!\n)|$)/.test(after);
}

/** In XML an opening tag may have attributes. */
function hasOpening(text: string, opening: string): boolean {
  return text.includes(opening) || text.includes(opening.replace(/>$/, " "));
}

/** Some chat templates write the opening mark themselves, so the reply has only the closing one. */
function afterUnopened(text: string): string | undefined {
  for (const { opening, closing } of MARKS) {
    let at = text.indexOf(closing);
    for (let looks = 0; at >= 0 && looks < MOST_MENTIONS; looks++) {
      const [before, after] = [text.slice(0, at), text.slice(at + closing.length)];
      if (closing !== FINAL_CHANNEL && hasOpening(before, opening)) break;
      if (!isMention(before, after)) return after;
      at = text.indexOf(closing, at + closing.length);
    }
  }
  const bare = BARE_CHANNELS.exec(text);
  return bare ? text.slice(bare[0].length) : undefined;
}

function afterOpened(text: string): string | undefined {
  let rest: string | undefined;
  for (;;) {
    const next = (rest ?? text).trimStart();
    const marks = openingAt(next);
    if (!marks || opensWithMention(next, marks)) return rest;
    const end = next.indexOf(marks.closing);
    if (end < 0) return "";
    rest = next.slice(end + marks.closing.length);
  }
}

/** An answer without the reasoning before it. A text that has none comes back as it is. */
export function withoutThinking(text: string): string {
  const rest = afterOpened(text) ?? afterUnopened(text);
  if (rest === undefined) return text;
  const answer = (afterOpened(rest) ?? rest).trimStart();
  if (!ANSWER_OPENING.test(answer)) return answer;
  return answer.replace(ANSWER_OPENING, "").replace(ANSWER_CLOSING, "").trim();
}

/**
 * Keeps back the reasoning with which a stream opens. It can't know of reasoning that has only a
 * closing mark until that comes, so what it lets through is provisional.
 */
export class ThinkingFilter {
  #held = "";
  #closing: string | undefined;
  #hasThought = false;
  #isAnswering = false;

  /** The part of the text so far that may now be shown. */
  take(delta: string): string {
    if (this.#isAnswering) return delta;
    this.#held += delta;
    while (this.#skipReasoning()) {
      const next = this.#held.trimStart();
      const marks = openingAt(next);
      if (!marks) return this.#release(next);
      this.#closing = marks.closing;
    }
    return "";
  }

  /** Whether what is held now lies outside reasoning. */
  #skipReasoning(): boolean {
    if (this.#closing === undefined) return true;
    const end = this.#held.indexOf(this.#closing);
    // A mark may be split over two deltas.
    this.#held = this.#held.slice(end < 0 ? -this.#closing.length : end + this.#closing.length);
    if (end < 0) return false;
    this.#closing = undefined;
    this.#hasThought = true;
    return true;
  }

  #release(next: string): string {
    const mayOpen = MARKS.some(({ opening }) => opening.startsWith(next));
    if (mayOpen) {
      // Blank lines may be all that a broken model ever writes.
      this.#held = this.#held.slice(-1_000);
      return "";
    }
    this.#isAnswering = true;
    return this.#hasThought ? next : this.#held;
  }
}
