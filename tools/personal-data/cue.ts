import type { Hint } from "./detector.ts";

/** Whether the field's name, or the words just before `start`, say what a number is. */
export type Cue = (text: string, start: number, hint: Hint) => boolean;

const REACH_CHARS = 48;

// Only these may follow the cue: `phoneNumber` holds a phone, and `phoneNumberId` and `phoneSales` don't.
const QUALIFIER =
  "numbers?|num|no|nr|values?|digits|list|e|raw|formatted|national|local|to|from|" +
  "home|work|office|business|primary|secondary|main|other|alt|billing|shipping|contact|customer|user";
const CONNECTIVE = "is|are|was|at|on|as|to|me|us|him|her|them|changed";

const ONLY_A_QUALIFIER = new RegExp(`^ (?:${QUALIFIER}) $`);

/** `words` are alternatives for a pattern over lower-case words. `phrases` count in prose, and not in names. */
export function cue(words: string, phrases = "(?!)"): Cue {
  const named = `(?:${words})(?: (?:${QUALIFIER}))*(?: (?:of|for)(?: [a-z]+){1,3})?`;
  const inName = new RegExp(` ${named} $`);
  const inProse = new RegExp(` (?:${named}(?: (?:${CONNECTIVE}))*|${phrases}) $`);
  return (text, start, { field, parent }) => {
    const name = wordsOfName(field);
    return (
      inName.test(ONLY_A_QUALIFIER.test(name) ? wordsOfName(parent) : name) || inProse.test(wordsBefore(text, start))
    );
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
