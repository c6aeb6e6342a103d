import { styleText } from "node:util";
import { toJson } from "../base/json.ts";

// Everything that the command prints goes through here, so no caller has to remember which text is somebody else's.

export type Style = Extract<Parameters<typeof styleText>[0], string>;
export type Part = string | { style: Style; text: string };
export type Line = Part | readonly Part[];

/** Control characters, line separators, and the marks that reorder or hide text. */
const UNSAFE = /[\p{Cc}\p{Cs}\p{Zl}\p{Zp}\p{Bidi_Control}\u200b\ufeff\u{e0000}-\u{e007f}]/gu;
const NAMED: Record<string, string> = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };

function escape(character: string): string {
  const units = character.split("").map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
  return NAMED[character] ?? units.join("");
}

/** The text on one line, with whatever a terminal would act on written as a JSON escape. */
export function printable(text: string): string {
  return text.replace(UNSAFE, escape);
}

export const styled = (style: Style, text: string): Part => ({ style, text });
export const bold = (text: string): Part => styled("bold", text);
export const dim = (text: string): Part => styled("dim", text);

const partsOf = (line: Line): Part[] => [line].flat();
const printableText = (part: Part): string => printable(typeof part === "string" ? part : part.text);

function write(stream: NodeJS.WriteStream, lines: readonly Line[]): void {
  const paint = (part: Part): string =>
    typeof part === "string" ? printableText(part) : styleText(part.style, printableText(part), { stream });
  stream.write(lines.map((line) => `${partsOf(line).map(paint).join("").trimEnd()}\n`).join(""));
}

/** Each argument is one line of standard output. A line break inside one is shown, not obeyed: see `block`. */
export function print(...lines: Line[]): void {
  write(process.stdout, lines);
}

/** The same on standard error, for what is not the command's result. */
export function note(...lines: Line[]): void {
  write(process.stderr, lines);
}

/** One line of JSON. It parses back to the very text that it was given, escapes and all. */
export function printJson(value: unknown): void {
  print(JSON.stringify(toJson(value)));
}

/** Text as lines. With an indent, none of them can pass for a line of the command's own. */
export function block(text: string, indent = ""): string[] {
  return text.split(/\r?\n/).map((line) => indent + line.replaceAll("\t", "    "));
}

/** Rows as lines, with their cells aligned. */
export function table(rows: readonly (readonly Line[])[], indent = ""): Line[] {
  const widthOf = (cell: Line): number => partsOf(cell).map(printableText).join("").length;
  const widths: number[] = [];
  for (const row of rows) row.forEach((cell, at) => (widths[at] = Math.max(widths[at] ?? 0, widthOf(cell))));
  const padded = (cell: Line, at: number): Part[] =>
    widths[at] ? [...partsOf(cell), " ".repeat(widths[at] - widthOf(cell) + 2)] : [];
  return rows.map((row) => [indent, ...row.flatMap(padded)]);
}
