import { fieldsOfError, isError } from "../../base/errors.ts";
import { MAX_COMPUTED_OBJECTS, MAX_PAYLOAD_BYTES, MAX_VISITED_OBJECTS } from "../../base/limits.ts";
import { isComputed, isTooSparse } from "../../run/stored/measure.ts";

/** One level of any value, in JSON's terms. Finding and redacting share it, so that they see the same data. */
export type Shape =
  | { is: "scalar"; value: string | number }
  | { is: "opaque"; standIn: string | boolean | null }
  | { is: "list"; items: readonly unknown[] }
  | { is: "record"; entries: readonly (readonly [string, unknown])[] };

export function shapeOf(value: unknown): Shape {
  if (typeof value === "string") return { is: "scalar", value };
  if (typeof value === "number" && Number.isFinite(value)) return { is: "scalar", value };
  if (typeof value === "bigint") return { is: "scalar", value: String(value) };
  if (typeof value === "boolean") return { is: "opaque", standIn: value };
  if (typeof value !== "object" || value === null) return { is: "opaque", standIn: null };
  if (Array.isArray(value)) return { is: "list", items: value };
  return Object.getPrototypeOf(value) === Object.prototype ? recordOf(value) : shapeOfInstance(value);
}

function shapeOfInstance(value: object): Shape {
  if (value instanceof Date) return { is: "opaque", standIn: value.toJSON() };
  if (ArrayBuffer.isView(value) || value instanceof ArrayBuffer) {
    return { is: "opaque", standIn: `[${value.byteLength} bytes]` };
  }
  if (value instanceof Set) return { is: "list", items: [...value] };
  if (value instanceof Map) {
    const pairs: [unknown, unknown][] = [...value];
    if (pairs.some(([key]) => typeof key === "object")) return { is: "list", items: pairs };
    return { is: "record", entries: pairs.map(([key, item]) => [String(key), item]) };
  }
  if (value instanceof URL || value instanceof URLSearchParams || value instanceof RegExp || value instanceof String) {
    return { is: "scalar", value: value.toString() };
  }
  if (isError(value)) return recordOf(fieldsOfError(value));
  if ("toJSON" in value && typeof value.toJSON === "function") {
    const json: unknown = value.toJSON();
    return typeof json === "object" && json !== null && !Array.isArray(json) ? recordOf(json) : shapeOf(json);
  }
  return recordOf(value);
}

function recordOf(value: object): Shape {
  return { is: "record", entries: Object.entries(value).filter(([, item]) => item !== undefined) };
}

const MAX_REVISITED_MEMBERS = 100_000;

/**
 * Says whether one walk may go on into a value. A little memory can stand for endless work: an object that is
 * shared is read once for each path to it, since the names on the path decide what its numbers are.
 */
export function walkBound(): (value: unknown, shape: Shape) => boolean {
  const visited = new Set<unknown>();
  let revisitedMembers = 0;
  let computedObjects = 0;
  let characters = 0;
  return (value, shape) => {
    if (shape.is === "opaque") return true;
    if (shape.is === "scalar") {
      if (typeof shape.value === "string") characters += shape.value.length;
      return characters <= MAX_PAYLOAD_BYTES;
    }
    const members = shape.is === "list" ? shape.items : shape.entries;
    if (visited.has(value)) return (revisitedMembers += members.length) <= MAX_REVISITED_MEMBERS;
    if (visited.size >= MAX_VISITED_OBJECTS || isTooSparse(members)) return false;
    visited.add(value);
    if (shape.is === "record" && visited.size > MAX_COMPUTED_OBJECTS) computedObjects += countComputed(value, shape);
    return computedObjects <= MAX_COMPUTED_OBJECTS;
  };
}

function countComputed(record: unknown, { entries }: Extract<Shape, { is: "record" }>): number {
  const holder = record as object;
  return entries.filter(([key, item]) => Object.hasOwn(holder, key) && isComputed(holder, key, item)).length;
}
