import { MAX_NESTING } from "../base/limits.ts";
import { inexactNumberIn } from "../base/numbers.ts";
import { withoutThinking } from "../base/reasoning.ts";
import { spanAt } from "./json-span.ts";

export type Reading = { ok: true; value: unknown } | { ok: false; problem: string };

export interface Expected {
  arrays: boolean;
  scalars: boolean;
}

// JSON.parse's own messages quote the text, so none of them is passed on.
const NONE = "The reply holds no JSON value.";
const BROKEN = "The reply's JSON is not valid. Check its quotes, commas and brackets.";
const SEVERAL = "The reply holds several different JSON values. Give exactly one.";
const TOO_DEEP = `The reply's JSON is nested deeper than ${MAX_NESTING} levels.`;

// A bracket counts if JSON, or a near miss of it, follows. Skipping a near miss would expose the values inside it.
const LANDMARK =
  /<(\/?)(think|thinking)>|```(?:json)?|\{(?=\s*(?:["'“/}{]|[\p{L}\p{N}_$-]+\s*:))|\[(?=\s*(?:["'“/\][{\d-]|true|false|null))/giu;
const SCALAR = /^(?:-?(?:0|[1-9]\d*)(?:\.\d+)?(?:e[+-]?\d+)?|true|false|null|".*")$/i;

/** Finds the one JSON value in a reply, in linear time. `normalise` runs before two values are compared. */
export function findJson(text: string, expected: Expected, normalise: (value: unknown) => unknown): Reading {
  const answer = withoutThinking(text).trim();
  const sources = SCALAR.test(answer) ? [answer] : sourcesIn(answer, expected);
  let first: { value: unknown; json?: string } | undefined;
  for (const source of sources.length > 1 ? new Set(sources) : sources) {
    if (spanAt(source, 0).depth > MAX_NESTING) return { ok: false, problem: TOO_DEEP };
    let parsed: unknown;
    try {
      parsed = JSON.parse(source);
    } catch {
      return { ok: false, problem: BROKEN };
    }
    const inexact = inexactNumberIn(source);
    if (inexact) return { ok: false, problem: inexact };
    const value = normalise(parsed);
    if (!first) first = { value };
    else if ((first.json ??= JSON.stringify(first.value)) !== JSON.stringify(value))
      return { ok: false, problem: SEVERAL };
  }
  return first ? { ok: true, value: first.value } : { ok: false, problem: NONE };
}

function sourcesIn(text: string, expected: Expected): string[] {
  let sources: string[] = [];
  LANDMARK.lastIndex = 0;
  for (let match = LANDMARK.exec(text); match; match = LANDMARK.exec(text)) {
    const [mark, closes, tag] = match;
    if (closes) sources = [];
    else if (tag) {
      const end = text.indexOf(`</${tag}>`, match.index);
      if (end < 0) break;
      LANDMARK.lastIndex = end + tag.length + 3;
    } else if (mark.startsWith("`")) {
      const end = expected.scalars ? text.indexOf("```", LANDMARK.lastIndex) : -1;
      const body = end < 0 ? "" : text.slice(LANDMARK.lastIndex, end).trim();
      if (!SCALAR.test(body)) continue;
      sources.push(body);
      LANDMARK.lastIndex = end + 3;
    } else {
      const { end } = spanAt(text, match.index);
      const source = text.slice(match.index, end < 0 ? undefined : end);
      // Where an object is wanted, "[1]" is a footnote.
      if (expected.arrays || source.includes("{") || source.length === text.length) sources.push(source);
      LANDMARK.lastIndex = match.index + source.length;
    }
  }
  return sources;
}
