import { cue, isLabelledAsId } from "../cue.ts";
import { confirmedMatches, type Detector, type Hint, type Span, spanOf } from "../detector.ts";
import { isPossibleNumber } from "./numbering-plans.ts";

const SEPARATOR = String.raw`(?:[ .-]| ?\(|\)[ .-]?| [-/] )`;
const END = String.raw`(?![A-Za-wyz\d]|x(?!\d))`; // "x12" is an extension

const INTERNATIONAL = new RegExp(String.raw`(?<![A-Za-z\d])\+ ?\(?[1-9](?:${SEPARATOR}?\d){7,15}${END}`, "g");
const NATIONAL = new RegExp(
  String.raw`(?<![A-Za-z\d]|\d[.:/-])[+(]?\d(?:(?:${SEPARATOR}|/)?\d){6,14}${END}(?![.:-]\d)`,
  "g",
);
// The one national layout that ids seldom share: (415) 555-0132, 415-555-0132 and 415.555.0132.
const NORTH_AMERICAN =
  /(?<![A-Za-z\d]|[A-Z\d][.-])(?:1[ .-]?)?(?:\([2-9]\d\d\) ?\d{3}[ .-]?|[2-9]\d\d([.-])\d{3}\1)\d{4}(?![A-Za-wyz\d]|[.-]\d)/g;

const SIGNED_DECIMAL = /^\+ ?\d+\.\d+(?: |$)/;
const DATE_OR_AMOUNT = /^(?:(?:19|20)\d\d([./-])\d\d?\1\d\d?|\d\d?([./-])\d\d?\2(?:19|20)\d\d)(?: |$)|^\d+\.\d\d$/;
const DOTTED_QUAD = /^\d{1,3}(?:\.\d{1,3}){3}$/;
const LIST_SEPARATOR = /^(?:[\s"',;/]|or|and)+$/;

const hasCue = cue(
  "(?:tele|cell|mobile)?phones?(?:number|no)?|tel|mobile|cell|fax|msisdn|sms|whats ?app|tel[eé]fon[oe]?|téléphone",
  "(?:call|dial|text|ring)(?: (?:me|us|him|her|them))?(?: back)?(?: at| on)?" +
    "|(?:reach|reached|contact)(?: (?:me|us|him|her|them))? (?:at|on)" +
    "|(?:my|his|her|their|our|your|contact|callback)(?: new| home| work| direct)? number(?: is)?",
);

export const phone: Detector = {
  kind: "phone",
  find(text, hint) {
    const international = text.includes("+") ? findInternational(text) : [];
    // Every other layout has seven digits close together, and most texts have not.
    if (!/(?<![A-Za-z\d])\d(?:[ ()./-]{0,3}\d){6}/.test(text)) return international;
    return international.concat(findNorthAmerican(text, hint), findCued(text, hint));
  },
};

function findInternational(text: string): Span[] {
  return confirmedMatches(text, INTERNATIONAL, (match) => {
    if (SIGNED_DECIMAL.test(match[0])) return undefined;
    // The last groups may belong to what follows the number, so drop them until it fits.
    for (let written = match[0]; ; written = written.replace(/\D+\d+$/, "")) {
      const digits = written.replace(/\D/g, "");
      if (digits.length < 8) return undefined;
      if (isPossibleNumber(digits)) return spanOf(match, written.length);
    }
  });
}

function findNorthAmerican(text: string, hint: Hint): Span[] {
  return confirmedMatches(text, NORTH_AMERICAN, (match) =>
    isLabelledAsId(text, match.index, hint) ? undefined : spanOf(match),
  );
}

function findCued(text: string, hint: Hint): Span[] {
  return confirmedMatches(text, NATIONAL, (match, previous) => {
    const { 0: written, index } = match;
    const continuesList = previous && index - previous.end < 8 && LIST_SEPARATOR.test(text.slice(previous.end, index));
    if (!continuesList && !hasCue(text, index, hint)) return undefined;
    const isPartOfId = text[index - 1] === "_" || isLabelledAsId(text, index, hint);
    return isPartOfId || DATE_OR_AMOUNT.test(written) || DOTTED_QUAD.test(written) ? undefined : spanOf(match);
  });
}
