type Cell = string | number | undefined;

/** A workflow's own text stays text in a table. */
export function plain(text: string): string {
  return text.replace(/[\\`*_[\]<>|&]/g, "\\$&").replace(/[\p{Cc}\p{Cf}]+/gu, " ");
}

export function code(...names: (string | undefined)[]): string {
  return names
    .flatMap((name) => (name === undefined ? [] : `\`${name.replace(/[`|\p{Cc}\p{Cf}]/gu, " ")}\``))
    .join(", ");
}

export function table(head: string[], rows: Cell[][]): string {
  const line = (cells: Cell[]): string =>
    `| ${cells.map((cell) => (cell === undefined || cell === "" ? "–" : cell)).join(" | ")} |`;
  return rows.length === 0 ? "None." : [line(head), `|${"---|".repeat(head.length)}`, ...rows.map(line)].join("\n");
}

const UNITS: [string, number][] = [
  ["days", 86_400_000],
  ["h", 3_600_000],
  ["min", 60_000],
  ["s", 1_000],
];

export function duration(ms: number): string {
  const [unit, unitMs] = UNITS.find(([, length]) => ms > length && ms % length === 0) ?? ["ms", 1];
  return `${ms / unitMs} ${unit}`;
}

export function page(...blocks: (string | undefined)[]): string {
  return `${blocks.filter(Boolean).join("\n\n")}\n`;
}
