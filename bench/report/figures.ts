const threeDigits = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });

/** More digits would claim more than a benchmark knows. */
export const figure = (value: number | undefined, unit = 1) =>
  value === undefined ? "–" : threeDigits.format(value / unit);

export const KB = 1_000;
export const MB = 1_000_000;
