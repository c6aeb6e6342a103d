/// <reference lib="es2024.string" />

// Drivers damage two kinds of text without a word: SQLite's cuts a string at a NUL, and UTF-8 has no room for half of a
// surrogate pair. Such text is stored as a mark and a JSON string. All other text is stored as it is.
const MARK = "\u0001";

export function pack(text: string): string {
  const isPlain = text.isWellFormed() && !text.includes("\0") && !text.startsWith(MARK);
  return isPlain ? text : MARK + JSON.stringify(text);
}

export function unpack(stored: string): string {
  return stored.startsWith(MARK) ? (JSON.parse(stored.slice(1)) as string) : stored;
}
