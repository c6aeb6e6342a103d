// What could make a reviewer read one thing and approve another. The studio and the command both show it by its code.

/** Runs of what reorders text, takes no room or passes for a space. Line feeds and tabs are left alone. */
const UNSEEN = String.raw`(?:(?![\n\t ])[\p{Cc}\p{Cf}\p{Cs}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]){1,1000}`;
/** In JSON, the "n" of a line break is no part of the word that follows it. */
const JSON_ESCAPE = String.raw`\\(?:u[\da-fA-F]{4}|[\\bfnrt])`;
/** Bounded, as is the run above, because a repeat over megabytes overflows the engine's stack. */
const WORD = String.raw`(?:(?!\p{Default_Ignorable_Code_Point})[\p{L}\p{M}]){1,1000}`;
const PIECES = new RegExp(`(${UNSEEN})|${JSON_ESCAPE}|(${WORD})`, "gu");

const LATIN = /\p{Script=Latin}/gu;
/** Of Greek, only the letters that pass for Latin ones, so that "10μm" and "Δt" are left alone. */
const LOOK_ALIKES = /[\p{Script=Cyrillic}ΑΒΕΖΗΙΚΜΝΟΡΤΥΧαινορυϲϳ]/gu;

interface Found {
  at: number;
  text: string;
}

/** In a word that mixes the two kinds of letter, those of the rarer kind. */
function strayLettersIn(word: string): RegExpExecArray[] {
  const lookAlikes = [...word.matchAll(LOOK_ALIKES)];
  if (lookAlikes.length === 0) return [];
  const latin = [...word.matchAll(LATIN)];
  return latin.length < lookAlikes.length ? latin : lookAlikes;
}

function* disguisesIn(text: string): Generator<Found> {
  for (const { 1: unseen, 2: word, index } of text.matchAll(PIECES)) {
    if (unseen) yield { at: index, text: unseen };
    for (const letter of word ? strayLettersIn(word) : []) yield { at: index + letter.index, text: letter[0] };
  }
}

/** The text in parts. Those at odd positions are invisible, or are letters that pass for another alphabet's. */
export function splitAtDisguises(text: string): string[] {
  const parts: string[] = [];
  let read = 0;
  for (const found of disguisesIn(text)) {
    parts.push(text.slice(read, found.at), found.text);
    read = found.at + found.text.length;
  }
  return [...parts, text.slice(read)];
}

const escapeUnit = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;

/** For where there can be no marks. JSON parses back to the same value. */
export function escapeDisguises(text: string): string {
  return splitAtDisguises(text)
    .map((part, at) => (at % 2 ? part.split("").map(escapeUnit).join("") : part))
    .join("");
}
