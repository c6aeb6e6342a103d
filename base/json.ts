import { fieldsOfError, isError } from "./errors.ts";

export type Json = null | boolean | number | string | Json[] | { [key: string]: Json };

export type JsonSchema = Record<string, unknown>;

type ShowBytes = (bytes: Uint8Array) => string;

const asBase64: ShowBytes = (bytes) => Buffer.from(bytes).toString("base64");

/** For a model, which can read neither the bytes nor their base64. */
export const asSize: ShowBytes = (bytes) => `[${bytes.length} bytes]`;

/** Left to `JSON.stringify`, a big integer throws, and a map, a set, an error or an infinity loses its content. */
export function stringify(value: unknown, showBytes = asBase64): string {
  function convert(this: Record<string, unknown>, key: string, converted: unknown): unknown {
    const member = this[key];
    if (typeof member === "bigint" || member instanceof RegExp) return String(member);
    if (typeof member === "number" && !Number.isFinite(member)) return String(member);
    if (typeof member !== "object" || member === null || Array.isArray(member)) return converted;
    if (Object.getPrototypeOf(member) === Object.prototype) return converted;
    if (isError(member)) return fieldsOfError(member);
    if (member instanceof Map || member instanceof Set) return [...member];
    return member instanceof Uint8Array || member instanceof ArrayBuffer
      ? showBytes(new Uint8Array(member))
      : converted;
  }
  return JSON.stringify(value, convert) ?? "null";
}

export function toJson(value: unknown, showBytes?: ShowBytes): Json {
  return JSON.parse(stringify(value, showBytes));
}

/** Without the fields that are undefined, as JSON would have it. */
export function withoutGaps<T extends object>(fields: T): T {
  const set: Partial<T> = {};
  for (const name of Object.keys(fields) as (keyof T)[]) if (fields[name] !== undefined) set[name] = fields[name];
  return set as T;
}

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Reads a path out of JSON, whose shape nobody promises. */
export function dig(value: unknown, ...path: (string | number)[]): unknown {
  let found = value;
  for (const key of path) {
    if (typeof found !== "object" || found === null) return undefined;
    found = (found as Record<string | number, unknown>)[key];
  }
  return found;
}
