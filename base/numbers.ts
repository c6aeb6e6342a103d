// JSON.parse rounds a number that a double can't hold, and a long id then names something else.

const MAY_BE_INEXACT = /[\d.]{16}|\de[+-]?\d\d/i;
const MARKS = /["\\]|-?\d+(?:\.\d+)?(?:e[+-]?\d+)?/gi;
/** A double keeps any number of so many digits apart from every other. */
const SAFE_DIGITS = 15;

const digitsOf = (number: string): string => /[1-9](?:\d*[1-9])?/.exec(number.replace(/e.*|\./gi, ""))?.[0] ?? "";

/** Whether JavaScript writes the number out again with the digits that it was read with. */
const keepsDigits = (source: string): boolean => digitsOf(source) === digitsOf(String(Number(source)));

const isLarge = (source: string): boolean => Math.abs(Number(source)) > Number.MAX_SAFE_INTEGER;

function isExact(source: string): boolean {
  const [value, digits] = [Number(source), digitsOf(source)];
  if (!Number.isFinite(value) || value === 0) return digits === "";
  if (!isLarge(source)) {
    if (digits.length <= SAFE_DIGITS || keepsDigits(source)) return true;
    return digits === digitsOf(value.toPrecision(Math.min(digits.length, 100)));
  }
  // Some provider packages parse a call's arguments and write them out again. A large number in JavaScript's own
  // spelling may therefore have been rounded already, unless it is a magnitude such as 6.02e+23.
  if (source === String(value)) return source.includes("e") && digits.length <= SAFE_DIGITS;
  return keepsDigits(source);
}

/** For people's own data, where a long fraction or mantissa is only a measurement that was printed in full. */
export const isExactIfLarge = (source: string): boolean =>
  !isLarge(source) || (/e/i.test(source) ? keepsDigits(source) : isExact(source));

const ADVICE = `Write an id as a string. Round a quantity to ${SAFE_DIGITS} digits, and write a large one like 1.5e18.`;

/** What is wrong with the first number in some valid JSON that would not be read as it is written, if there is one. */
export function inexactNumberIn(json: string, passes = isExact): string | undefined {
  if (!MAY_BE_INEXACT.test(json)) return undefined;
  let stringAt: number | undefined;
  let field = "";
  MARKS.lastIndex = 0;
  for (let mark; (mark = MARKS.exec(json)?.[0]); ) {
    const end = MARKS.lastIndex;
    if (mark === "\\") MARKS.lastIndex += 1;
    else if (mark === '"') {
      if (stringAt !== undefined && json[end] === ":")
        field = ` at ${json.slice(stringAt, Math.min(end, stringAt + 60))}`;
      stringAt = stringAt === undefined ? end - 1 : undefined;
    } else if (stringAt === undefined && !passes(mark)) {
      const number = `The number${field} that begins ${mark.slice(0, 8)}`;
      return `${number} can't be read exactly: it is too large, or has too many digits. ${ADVICE}`;
    }
  }
  return undefined;
}
