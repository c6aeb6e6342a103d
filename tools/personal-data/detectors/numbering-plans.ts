import type * as PhoneLibrary from "libphonenumber-js/min";
import { lazy } from "../../../base/lazy.ts";

const lengthsByCallingCode = lazy(readPlans);

/**
 * Whether the digits after a "+" are a country's calling code and a number of a length that it uses. The library's
 * own validation takes 30 µs a number, and would let through the ranges opened since its release.
 */
export function isPossibleNumber(digits: string): boolean {
  for (let codeLength = 1; codeLength <= 3; codeLength++) {
    const lengths = lengthsByCallingCode().get(digits.slice(0, codeLength));
    if (!lengths) continue;
    const length = digits.length - codeLength;
    // People keep the national prefix, as in "+44 (0)20 …".
    return lengths.has(length) || (digits[codeLength] === "0" && lengths.has(length - 1));
  }
  return false;
}

function readPlans(): Map<string, Set<number>> {
  // Loaded on first need, as it takes longer than the rest of this folder. Bundlers follow only the plain `require`.
  const { getCountries, getCountryCallingCode, Metadata }: typeof PhoneLibrary =
    typeof require === "function"
      ? require("libphonenumber-js/min")
      : process.getBuiltinModule("node:module").createRequire(import.meta.url)("libphonenumber-js/min");

  const metadata = new Metadata();
  const plans = new Map<string, Set<number>>();
  for (const country of getCountries()) {
    metadata.selectNumberingPlan(country);
    const code = getCountryCallingCode(country);
    plans.set(code, new Set([...(plans.get(code) ?? []), ...(metadata.numberingPlan?.possibleLengths() ?? [])]));
  }
  // Canada's seven-digit service numbers are nobody's own, and would make a phone of "+12000000".
  plans.get("1")?.delete(7);
  return plans;
}
