export interface Span {
  /** Just past the closing bracket, or -1 if the text ends first. */
  end: number;
  depth: number;
}

const QUOTE = 0x22;
const BACKSLASH = 0x5c;

/** The quote that closes the string which opens at `start`, or the end of the text. */
function endOfString(text: string, start: number): number {
  for (let at = text.indexOf('"', start + 1); at >= 0; at = text.indexOf('"', at + 1)) {
    let before = at - 1;
    while (text.charCodeAt(before) === BACKSLASH) before--;
    if ((at - before) % 2 === 1) return at;
  }
  return text.length;
}

/** Follows the brackets of the JSON that starts at `start`, in one pass and without parsing it. */
export function spanAt(text: string, start: number): Span {
  let depth = 0;
  let deepest = 0;
  for (let at = start; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code === QUOTE) at = endOfString(text, at);
    else if (code === 0x7b || code === 0x5b) deepest = Math.max(deepest, ++depth);
    else if ((code === 0x7d || code === 0x5d) && --depth === 0) return { end: at + 1, depth: deepest };
  }
  return { end: -1, depth: deepest };
}
