const threeDigits = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });

/** More digits would claim more than a benchmark knows. */
export const figure = (value: number | undefined, unit = 1) =>
  value === undefined ? "–" : threeDigits.format(value / unit);

export const KB = 1_000;
export const MB = 1_000_000;

/** Markdown, padded so that it reads in a terminal too. Columns from `firstFigure` on are set to the right. */
export function table(head: string[], rows: string[][], firstFigure = 1): string {
  const widths = head.map((_, at) => Math.min(80, Math.max(3, ...[head, ...rows].map((row) => row[at]?.length ?? 0))));
  const pad = (cell = "", at: number) => (at < firstFigure ? cell.padEnd(widths[at]!) : cell.padStart(widths[at]!));
  const line = (row: string[]) => `| ${head.map((_, at) => pad(row[at], at)).join(" | ")} |`;
  const rule = widths.map((width, at) => "-".repeat(width - 1) + (at < firstFigure ? "-" : ":"));
  return [head, rule, ...rows].map(line).join("\n");
}
