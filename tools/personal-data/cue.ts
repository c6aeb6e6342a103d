import type { Hint } from "./detector.ts";

/** Whether the field's name, or the words just before `start`, say what a number is. */
export type Cue = (text: string, start: number, hint: Hint) => boolean;

const REACH_CHARS = 48;

// `phoneNumberId` and `cardExpiresAt` are about a phone and a card, and hold neither.
const ABOUT_THE_THING = / (?:ids?|at|ms|time|timestamp|date|count|price|amount|model|version) $/;
const SAYS_NOTHING = /^ (?:numbers?|no|values?|digits|home|work|office|primary|secondary|main) $/;

/** `words` are alternatives for a pattern over lower-case words. `phrases` count only directly before the number. */
export function cue(words: string, phrases = "(?!)"): Cue {
  const inName = new RegExp(` (?:${words}) `);
  const inText = new RegExp(`(?:^| )(?:(?:${words})(?: [a-z]+){0,3}|${phrases}) $`);
  return (text, start, { field, parent }) => {
    let name = wordsOfName(field);
    if (SAYS_NOTHING.test(name)) name = wordsOfName(parent);
    if (inName.test(name) && !ABOUT_THE_THING.test(name)) return true;
    const before = wordsBefore(text, start);
    return inText.test(before) && !ABOUT_THE_THING.test(before.replace(/ at $/, " "));
  };
}

/** The opposite of a cue: the number is labelled, by its field or the word right before it, as something else. */
export function label(words: string): Cue {
  const last = new RegExp(` (?:${words})s?(?: (?:ids?|no|nr|numbers?|is))* $`);
  return (text, start, { field }) => last.test(start === 0 ? wordsOfName(field) : wordsBefore(text, start));
}

export const isLabelledAsId = label("order|invoice|sku|part|serial|tracking|ticket|transaction|booking|isbn");

function wordsOfName(name = ""): string {
  return toWords(name.slice(-REACH_CHARS));
}

/** The words of the current clause. A cue doesn't reach past a comma or another number. */
function wordsBefore(text: string, start: number): string {
  const limit = Math.max(0, start - REACH_CHARS);
  let from = start;
  while (from > limit && !endsClause(text.charAt(from - 1))) from--;
  return toWords(text.slice(from, start));
}

function endsClause(char: string): boolean {
  return (char >= "0" && char <= "9") || char === "," || char === ";" || char === "&";
}

/** "homePhone_2" becomes " home phone ". */
function toWords(text: string): string {
  if (text.length < 2) return " ";
  const words = text.match(/\p{Lu}{2,}s?(?!\p{Ll})|\p{Lu}?\p{Ll}+|\p{Lo}+/gu);
  return words ? ` ${words.join(" ").toLowerCase()} ` : " ";
}
