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
  // An error's other properties are left out: a provider's error holds the whole prompt in one.
  if (value instanceof Error) return recordOf({ name: value.name, message: value.message, cause: value.cause });
  if ("toJSON" in value && typeof value.toJSON === "function") {
    const json: unknown = value.toJSON();
    return typeof json === "object" && json !== null && !Array.isArray(json) ? recordOf(json) : shapeOf(json);
  }
  return recordOf(value);
}

function recordOf(value: object): Shape {
  return { is: "record", entries: Object.entries(value).filter(([, item]) => item !== undefined) };
}
