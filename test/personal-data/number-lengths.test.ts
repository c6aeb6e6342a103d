import { getCountries, getCountryCallingCode, Metadata } from "libphonenumber-js/min";
import { expect, test } from "vitest";

function lengthsByCallingCode(): [string, number[]][] {
  const metadata = new Metadata();
  const plans: Record<string, Set<number>> = {};
  for (const country of getCountries()) {
    metadata.selectNumberingPlan(country);
    const code = getCountryCallingCode(country);
    plans[code] = new Set([...(plans[code] ?? []), ...metadata.numberingPlan!.possibleLengths()]);
  }
  // Canada's seven-digit service numbers are nobody's own, and would make a phone of "+12000000".
  plans[1].delete(7);
  return Object.entries(plans).map(([code, lengths]) => [code, [...lengths].sort((a, b) => a - b)]);
}

test("the table of phone numbers' lengths is that of the installed libphonenumber-js", async () => {
  const source = `// From the metadata of libphonenumber-js, which would add 13 MB to an install. After updating that package, write this
// file again with \`npx vitest run test/personal-data/number-lengths.test.ts --update\`.

/** How many digits can follow each country calling code. */
export const LENGTHS_BY_CALLING_CODE: Record<string, number[]> = {
${lengthsByCallingCode()
  .map(([code, lengths]) => `  ${code}: [${lengths.join(", ")}],`)
  .join("\n")}
};
`;
  await expect(source).toMatchFileSnapshot("../../tools/personal-data/detectors/number-lengths.ts");
});
