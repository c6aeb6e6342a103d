import type { Awaitable } from "../../base/awaitable.ts";
import { assertWithinLimits, decode, encode, encodeLossless } from "./encoding.ts";

// A schema's result is stored, so that a random default reads the same after a restart. An instance of the user's own
// class can't be, nor all of an error. It leaves a hole, which is filled on reading by sending the source through the
// schema again.

const HOLLOW = "!";

type Holder = Record<string, unknown>;

interface Hollow {
  source: unknown;
  kept: { value: unknown };
  holes: string[][];
}

function isRecord(value: unknown): value is Holder {
  return typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype;
}

function hollow(value: unknown, path: string[], holes: string[][]): unknown {
  if (Array.isArray(value)) return value.map((item, index) => hollow(item, [...path, String(index)], holes));
  if (isRecord(value)) {
    const members = Object.entries(value).map(([key, member]) => [key, hollow(member, [...path, key], holes)]);
    return Object.fromEntries(members);
  }
  try {
    encodeLossless(value);
    return value;
  } catch {
    holes.push(path);
    return null;
  }
}

export function encodeParsed(value: unknown, source: unknown): string {
  try {
    return encodeLossless(value);
  } catch {
    assertWithinLimits(value);
    const holes: string[][] = [];
    return HOLLOW + encode({ source, kept: { value: hollow(value, ["value"], holes) }, holes });
  }
}

const at = (root: unknown, path: string[]): unknown =>
  path.reduce((holder, key) => (holder as Holder | undefined)?.[key], root);

function fill({ kept, holes }: Hollow, value: unknown): unknown {
  for (const path of holes) (at(kept, path.slice(0, -1)) as Holder)[path.at(-1) ?? ""] = at({ value }, path);
  return kept.value;
}

const hollowIn = (text: string): Hollow | undefined =>
  text.startsWith(HOLLOW) ? (decode(text.slice(HOLLOW.length)) as Hollow) : undefined;

/** A stored value as people are shown it: where an instance would be, what it was made from. */
export function display(text: string): unknown {
  const stored = hollowIn(text);
  if (!stored) return decode(text);
  const { source, holes } = stored;
  return holes.every((path) => at({ value: source }, path) !== undefined) ? fill(stored, source) : source;
}

/** The value itself. `parse` is called only if it has holes. */
export function decodeParsed(text: string, parse: (source: unknown) => Promise<unknown>): Awaitable<unknown> {
  const stored = hollowIn(text);
  return stored ? parse(stored.source).then((value) => fill(stored, value)) : decode(text);
}
