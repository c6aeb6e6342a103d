/** A text as its receiver would read it, and the way back to offsets in the original. */
export interface Decoded {
  text: string;
  originOf(offset: number): number;
}

const ENCODED = new RegExp(
  [
    String.raw`%[0-7][\da-f]|%[cd][\da-f]%[89ab][\da-f]|%e[\da-f](?:%[89ab][\da-f]){2}`, // URLs, in UTF-8
    String.raw`\+(?<=[a-z\d)]\+)(?=[a-z\d(%])`, // a space in a form
    String.raw`\\u[\da-f]{4}|\\[nrt"/]`, // JSON
    String.raw`[\u00ad\u200b-\u200f\u202a-\u202e\u2060\ufeff]`, // invisible
    String.raw`[\u00a0\u2007\u2009\u202f\u2010-\u2013\u2212\u3000\uff01-\uff5e]`, // typographic and full-width forms
  ].join("|"),
  "gi",
);

const FULL_WIDTH_OFFSET = 0xfee0;

/** Undoes one layer of encoding. Undefined when there is none. */
export function decode(original: string): Decoded | undefined {
  ENCODED.lastIndex = 0;
  let match = ENCODED.exec(original);
  if (!match) return undefined;

  // Nothing decodes to more than it was, so the original's length is room enough.
  const origins = new Uint32Array(original.length + 1);
  const parts: string[] = [];
  let read = 0;
  let written = 0;
  for (; match; match = ENCODED.exec(original)) {
    const plain = plainFormOf(match[0]);
    parts.push(original.slice(read, match.index), plain);
    while (read < match.index) origins[written++] = read++;
    if (plain) origins[written++] = read;
    read += match[0].length;
  }
  parts.push(original.slice(read));
  while (read <= original.length) origins[written++] = read++;
  return { text: parts.join(""), originOf: (offset) => origins[offset] ?? original.length };
}

/** One UTF-16 unit, or none. */
function plainFormOf(encoded: string): string {
  if (encoded === "+") return " ";
  if (encoded.startsWith("%")) return fromUtf8(encoded);
  if (encoded.length === 6) return String.fromCharCode(Number.parseInt(encoded.slice(2), 16));
  if (encoded.length === 2) return /["/]/.test(encoded) ? encoded.charAt(1) : "\n";
  if (encoded >= "\uff01") return String.fromCharCode(encoded.charCodeAt(0) - FULL_WIDTH_OFFSET);
  if (/\p{Cf}/u.test(encoded)) return "";
  return /\s/.test(encoded) ? " " : "-";
}

// Not decodeURIComponent: it throws on a malformed sequence, and a text can hold millions.
function fromUtf8(escapes: string): string {
  let unit = Number.parseInt(escapes.slice(1, 3), 16);
  if (escapes.length > 3) unit &= 0x1f;
  for (let at = 4; at < escapes.length; at += 3) {
    unit = (unit << 6) | (Number.parseInt(escapes.slice(at, at + 2), 16) & 0x3f);
  }
  return String.fromCharCode(unit);
}
