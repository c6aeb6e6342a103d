export interface Span {
  /** Just past the closing bracket, or -1 if the text ends first. */
  end: number;
  depth: number;
}

const QUOTE = 0x22;
const BACKSLASH = 0x5c;

/** Follows the brackets of the JSON that starts at `start`, in one pass and without parsing it. */
export function spanAt(text: string, start: number): Span {
  let depth = 0;
  let deepest = 0;
  let inString = false;
  for (let at = start; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (inString) {
      if (code === BACKSLASH) at++;
      else if (code === QUOTE) inString = false;
    } else if (code === QUOTE) inString = true;
    else if (code === 0x7b || code === 0x5b) deepest = Math.max(deepest, ++depth);
    else if ((code === 0x7d || code === 0x5d) && --depth === 0) return { end: at + 1, depth: deepest };
  }
  return { end: -1, depth: deepest };
}
