/** A stretch of text in UTF-16 offsets, as `slice` takes them. */
export interface Span {
  start: number;
  end: number;
}

/** Where a text was found. Many numbers are personal data only by the name they are filed under. */
export interface Hint {
  /** The nearest enclosing key. */
  field?: string;
  /** The key around that one: `phone` in `{ phone: { home } }`. */
  parent?: string;
}

export interface Detector {
  /** Names the finding, and its placeholder: `"email"` is redacted as `[email]`. */
  kind: string;
  find(text: string, hint: Hint): Iterable<Span>;
}

/**
 * The matches of a global pattern that `confirm` turns into spans. The search goes on from the end of a span, or
 * from just inside a refused match, which may hide the start of a true one. That is linear only while a pattern
 * that can be refused has a bounded length. Not `matchAll`, which copies the pattern on every call.
 */
export function confirmedMatches(
  text: string,
  pattern: RegExp,
  confirm: (match: RegExpExecArray, previous: Span | undefined) => Span | undefined,
): Span[] {
  const spans: Span[] = [];
  pattern.lastIndex = 0;
  for (let match = pattern.exec(text); match; match = pattern.exec(text)) {
    const span = confirm(match, spans.at(-1));
    if (span) spans.push(span);
    pattern.lastIndex = span ? span.end : match.index + 1;
  }
  return spans;
}

export function spanOf(match: RegExpExecArray, length = match[0].length): Span {
  return { start: match.index, end: match.index + length };
}
