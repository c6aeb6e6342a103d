import { cue } from "../cue.ts";
import { confirmedMatches, type Detector, type Hint, type Span, spanOf } from "../detector.ts";

// Unbroken, or grouped as cards are printed. Never part of a longer token or of a decimal fraction.
const CANDIDATE =
  /(?<![A-Za-z\d]|\d\.)[1-68]\d{3}(?:\d{9,15}(?!\.\d)|([ .-])(?:\d{6}\1\d{4,5}|\d{4}\1\d{4}\1(?:\d{4}(\1\d{3})?|\d{1,3})))(?![A-Za-z\d])/g;

// One number in ten passes the Luhn check, so the issuer's prefix has to fit the length as well.
const ISSUED = new RegExp(
  `^(?:${[
    String.raw`4\d{15}`, // Visa
    String.raw`5\d{15}`, // Mastercard, Maestro, Dankort
    String.raw`2(?:20[0-4]|22[1-9]|2[3-9]\d|[3-6]\d\d|7[01]\d|720)\d{12}`, // Mir, Mastercard
    String.raw`3[47]\d{13}`, // American Express
    String.raw`3(?:0[0-59]|[689]\d)\d{11}(?:\d\d)?`, // Diners Club
    String.raw`35(?:2[89]|[3-8]\d)\d{12}`, // JCB
    String.raw`(?:6[02-57]|8[12])\d{14}`, // Discover, UnionPay, RuPay, Maestro
    String.raw`1(?!000)\d{14}`, // UATP: a 1, then an airline's code
  ].join("|")})$`,
);

// Also issued, but seldom, and these are the lengths of barcodes and 64-bit ids.
const RARELY_ISSUED = /^(?:4\d{12}|[3-6]\d{16,18}|(?:5[06-8]|6\d)\d{11,13})$/;

// What a cue vouches for: any issuer, and any grouping. Never a part of a longer row of groups.
const CUED_CANDIDATE =
  /(?<![A-Za-z\d]|\d{4}[ -]|\d\.)(?:\d{12,19}|\d{3,6}([ -])\d{3,13}(?:\1\d{1,7}){0,4}|\d{4}(?:\.\d{1,6}){2,4})(?![A-Za-z\d]|\.\d)/g;
const SHORTEST = 12;
const ANY_CARD = /^(?!0+$)\d{12,19}$/;
/** A security code, or the month of an expiry date. */
const SHORT_LAST_GROUP = /[ .-]\d{1,3}$/;

const hasCue = cue(
  "(?:credit|debit)?cards?(?:number|num|no)?|cc(?:number|num)?|pan|primary account|visa|mastercard|maestro|unionpay|amex",
);

const digitsOf = (number: string): string => number.replace(/\D/g, "");

function knownByForm(text: string): Span[] {
  return confirmedMatches(text, CANDIDATE, (match) => {
    const [written, separator, fifthGroup] = match;
    const isCard = (number: string): boolean => {
      const digits = digitsOf(number);
      if (!passesLuhn(digits)) return false;
      return ISSUED.test(digits) || (separator !== undefined && RARELY_ISSUED.test(digits));
    };
    if (isCard(written)) return spanOf(match);
    // Three more digits may be the security code.
    const withoutCode = fifthGroup && written.slice(0, -fifthGroup.length);
    return withoutCode && isCard(withoutCode) ? spanOf(match, withoutCode.length) : undefined;
  });
}

function knownByCue(text: string, hint: Hint): Span[] {
  return confirmedMatches(text, CUED_CANDIDATE, (match) => {
    const [written] = match;
    const number = [written, written.replace(SHORT_LAST_GROUP, "")].find((candidate) => {
      const digits = digitsOf(candidate);
      return ANY_CARD.test(digits) && passesLuhn(digits);
    });
    return number && hasCue(text, match.index, hint) ? spanOf(match, number.length) : undefined;
  });
}

export const card: Detector = {
  kind: "card",
  find(text, hint) {
    if (text.length < SHORTEST) return [];
    const byForm = knownByForm(text);
    const starts = new Set(byForm.map(({ start }) => start));
    return [...byForm, ...knownByCue(text, hint).filter(({ start }) => !starts.has(start))];
  },
};

function passesLuhn(digits: string): boolean {
  let sum = 0;
  for (let place = 0; place < digits.length; place++) {
    const value = Number(digits[digits.length - 1 - place]) * (place % 2 === 0 ? 1 : 2);
    sum += value > 9 ? value - 9 : value;
  }
  return sum % 10 === 0;
}
