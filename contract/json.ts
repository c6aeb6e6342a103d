export type Json = null | boolean | number | string | Json[] | { [key: string]: Json };

export type JsonSchema = Record<string, unknown>;

/** A value as `JSON.stringify` sees it, with big integers as text. */
export function toJson(value: unknown): Json {
  return JSON.parse(
    JSON.stringify(value, (_, member) => (typeof member === "bigint" ? String(member) : member)) ?? "null",
  );
}
