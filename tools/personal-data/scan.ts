import { atOnce } from "../../base/awaitable.ts";
import { PawlError } from "../../base/errors.ts";
import { decode } from "./decoding.ts";
import type { Detector, Hint, Span } from "./detector.ts";

export interface Hit extends Span {
  kind: string;
}

/** Enough for JSON in a query string, or a URL in a URL. */
const MAX_LAYERS = 2;

/** What the detectors find in a text or under its encodings: in order, and with overlaps joined. */
export function scan(text: string, detectors: readonly Detector[], hint: Hint): Hit[] {
  const hits = hitsIn(text, detectors, hint, MAX_LAYERS);
  if (hits.length < 2) return hits;

  const joined: Hit[] = [];
  for (const hit of hits.sort((a, b) => a.start - b.start || b.end - a.end)) {
    const last = joined.at(-1);
    if (last && hit.start < last.end) last.end = Math.max(last.end, hit.end);
    else joined.push(hit);
  }
  return joined;
}

export function mask(text: string, hits: readonly Hit[]): string {
  let masked = "";
  let read = 0;
  for (const { kind, start, end } of hits) {
    masked += `${text.slice(read, start)}[${kind}]`;
    read = end;
  }
  return masked + text.slice(read);
}

// The text is read as it stands as well as decoded, because a "%" or "+" need not be an escape.
function hitsIn(text: string, detectors: readonly Detector[], hint: Hint, layers: number): Hit[] {
  const hits: Hit[] = [];
  for (const detector of detectors) {
    for (const { start, end } of atOnce(detector.find(text, hint), "A detector's `find`")) {
      if (!(start >= 0 && start <= end && end <= text.length)) {
        throw new PawlError(
          "invalid_argument",
          `The "${detector.kind}" detector returned a span outside its text. Return { start, end } with 0 <= start <= end <= text.length. Nothing was passed on.`,
        );
      }
      if (start < end) hits.push({ kind: detector.kind, start, end });
    }
  }

  const decoded = layers > 0 && decode(text);
  if (!decoded) return hits;
  for (const { kind, start, end } of hitsIn(decoded.text, detectors, hint, layers - 1)) {
    hits.push({ kind, start: decoded.originOf(start), end: decoded.originOf(end) });
  }
  return hits;
}
