import { LENGTHS_BY_CALLING_CODE } from "./number-lengths.ts";

/**
 * Whether the digits after a "+" are a country's calling code and a number of a length that it uses. The full
 * validation of libphonenumber takes 30 µs a number, and would let through the ranges opened since its release.
 */
export function isPossibleNumber(digits: string): boolean {
  for (let codeLength = 1; codeLength <= 3; codeLength++) {
    const lengths = LENGTHS_BY_CALLING_CODE[digits.slice(0, codeLength)];
    if (!lengths) continue;
    const length = digits.length - codeLength;
    // People keep the national prefix, as in "+44 (0)20 …".
    return lengths.includes(length) || (digits[codeLength] === "0" && lengths.includes(length - 1));
  }
  return false;
}
