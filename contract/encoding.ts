import { parse, stringify } from "devalue";
import { messageOf, PawlError } from "./errors.ts";
import { MAX_NESTING, MAX_PAYLOAD_BYTES } from "./limits.ts";

// A payload is JSON wherever JSON is exact. Dates, bytes, maps and the like take devalue's form, behind this mark.
const RICH = "~";

export function encode(value: unknown): string {
  const text = isExactInJson(value, 0) ? JSON.stringify(value) : encodeRich(value);
  if (text.length > MAX_PAYLOAD_BYTES / 3 && Buffer.byteLength(text) > MAX_PAYLOAD_BYTES) throw tooLarge();
  return text;
}

export function decode(text: string): unknown {
  return text.startsWith(RICH) ? parse(text.slice(RICH.length), { View: (view) => view }) : JSON.parse(text);
}

/** A view would take its whole buffer along, and Node's shared pool holds other runs' data. */
function trimmed(value: unknown): unknown {
  if (!ArrayBuffer.isView(value) || Buffer.isBuffer(value) || value.byteLength === value.buffer.byteLength)
    return false;
  const own = value.buffer.slice(value.byteOffset, value.byteOffset + value.byteLength);
  return new (value.constructor as new (buffer: ArrayBufferLike) => unknown)(own);
}

function encodeRich(value: unknown): string {
  try {
    // Half of a surrogate pair would not survive a store's UTF-8.
    return (
      RICH + stringify(value, { View: trimmed }).replace(/\p{Cs}/gu, (half) => `\\u${half.charCodeAt(0).toString(16)}`)
    );
  } catch (cause) {
    throw new PawlError("invalid_argument", `This value can't be stored: ${messageOf(cause)}. Use plain data.`, {
      cause,
    });
  }
}

function tooLarge(): PawlError {
  return new PawlError(
    "limit_exceeded",
    `A value is larger than ${MAX_PAYLOAD_BYTES / 2 ** 20} MB. Pass a reference to it.`,
  );
}

/** Also refuses what is too deep or too long, before anything recurses into it or copies it. */
function isExactInJson(value: unknown, depth: number): boolean {
  if (typeof value === "string" && value.length > MAX_PAYLOAD_BYTES) throw tooLarge();
  if (typeof value === "number") return Number.isFinite(value) && !Object.is(value, -0);
  if (typeof value !== "object") return typeof value === "string" || typeof value === "boolean";
  if (value === null) return true;
  if (ArrayBuffer.isView(value)) {
    if (value.byteLength > MAX_PAYLOAD_BYTES) throw tooLarge();
    return false;
  }
  if (depth >= MAX_NESTING) {
    throw new PawlError(
      "limit_exceeded",
      `A value is nested more than ${MAX_NESTING} levels deep, or contains itself.`,
    );
  }
  const isList = Array.isArray(value);
  const prototype: unknown = Object.getPrototypeOf(value);
  let isExact = isList || prototype === Object.prototype || prototype === null;
  if (!isExact) return false;
  for (const member of isList ? value : Object.values(value)) {
    if (isList || member !== undefined) isExact = isExactInJson(member, depth + 1) && isExact;
  }
  return isExact;
}

/** Throws `limit_exceeded` for a value that no schema or walker should be let loose on. */
export function assertWithinLimits(value: unknown): void {
  isExactInJson(value, 0);
}
