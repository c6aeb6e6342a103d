import { confirmedMatches, type Detector } from "../detector.ts";

const COUNTRIES_BY_LENGTH = {
  15: "NO",
  16: "BE",
  18: "DK FI FK FO GL NL SD",
  19: "MK SI",
  20: "AT BA EE KZ LT LU MN XK",
  21: "CH HR LI LV",
  22: "BG BH CR DE GB GE IE ME RS VA",
  23: "AE GI IL IQ OM SO TL",
  24: "AD CZ ES MD PK RO SA SE SK TN VG",
  25: "LY PT ST",
  26: "IS TR",
  27: "BI DJ FR GR IT MC MR SM",
  28: "AL AZ BY CY DO GT HN HU LB NI PL SV",
  29: "BR EG PS QA UA",
  30: "JO KW MU YE",
  31: "MT SC",
  32: "LC",
  33: "RU",
};

const LENGTHS = new Map(
  Object.entries(COUNTRIES_BY_LENGTH).flatMap(([length, countries]) =>
    countries.split(" ").map((country) => [country, Number(length)] as const),
  ),
);

const HEAD = /(?<![a-z\d])[a-z]{2}\d\d(?=(?:[ -]?[a-z\d]){11})/gi;

// Spaces may fall anywhere. If dashes could, the start of a UUID would pass now and then.
const DASHED_IN_FOURS = /^(?:\w{4}-)+\w{1,4}$/;

export const iban: Detector = {
  kind: "iban",
  find: (text) =>
    confirmedMatches(text, HEAD, ({ 0: head, index: start }) => {
      const length = LENGTHS.get(head.slice(0, 2).toUpperCase());
      if (length === undefined) return undefined;

      // The country fixes the length, which is how an IBAN is told from the words after it.
      let end = start + head.length;
      let remainder = 0;
      for (let read = head.length; read < length && !Number.isNaN(remainder); read++) {
        if (text[end] === " " || text[end] === "-") end++;
        remainder = appendMod97(remainder, text.charAt(end++));
      }
      for (const char of head) remainder = appendMod97(remainder, char);
      if (remainder !== 1 || /[a-z\d]/i.test(text.charAt(end))) return undefined;
      const written = text.slice(start, end);
      return !written.includes("-") || DASHED_IN_FOURS.test(written) ? { start, end } : undefined;
    }),
};

/** ISO 7064, where A to Z stand for 10 to 35. Any other character gives NaN, which stays. */
function appendMod97(remainder: number, char: string): number {
  const value = Number.parseInt(char, 36);
  return (remainder * (value > 9 ? 100 : 10) + value) % 97;
}
