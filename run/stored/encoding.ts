import { parse, stringify } from "devalue";
import { errorWith, fieldsOfError, isError, messageOf, PawlError } from "../../base/errors.ts";
import { MAX_PAYLOAD_BYTES } from "../../base/limits.ts";
import { isWithinLimits, measure, tooLarge } from "./measure.ts";
import { lengthen, shorten } from "./phrases.ts";
import { salvage, TOO_DEEP, TOO_LARGE } from "./salvage.ts";

// All of a run's text is encoded here: payloads, the copies of them in the inbox, and streamed text.

// A payload is JSON wherever JSON is exact. Dates, bytes, maps and the like take devalue's form, behind this mark.
const RICH = "~";

type Reducers = Record<string, (value: unknown) => unknown>;

const LOSSLESS: Reducers = { View: trimmed };
const REDUCERS: Reducers = { ...LOSSLESS, Error: (value) => isError(value) && fieldsOfError(value) };
const REVIVERS = { View: (view: unknown) => view, Error: errorWith };

export function encode(value: unknown): string {
  return encodeWith(REDUCERS, value);
}

/** Refuses errors too, which would come back without their class and most of their properties. */
export function encodeLossless(value: unknown): string {
  return encodeWith(LOSSLESS, value);
}

/** For the result of something that has happened, of which a part is better than nothing. */
export function encodeWhatFits(value: unknown): string {
  try {
    return encode(value);
  } catch (error) {
    const copy = salvage(value);
    // The first error names the limit that was passed.
    if (copy === TOO_LARGE) throw error instanceof PawlError && error.code === "limit_exceeded" ? error : tooLarge();
    return encode(copy);
  }
}

function encodeWith(reducers: Reducers, value: unknown): string {
  const text = measure(value).isExactInJson ? JSON.stringify(value) : encodeRich(value, reducers);
  if (text.length > MAX_PAYLOAD_BYTES / 3 && Buffer.byteLength(text) > MAX_PAYLOAD_BYTES) throw tooLarge();
  return text;
}

/** For what goes to a provider as JSON, and so loses nothing by being stored as that. */
export function encodeJson(value: unknown): string {
  return JSON.stringify(value);
}

/** For what Pawl itself writes on every turn, which has only names, numbers and refs. */
export function encodeShort(value: unknown): string {
  return shorten(JSON.stringify(value));
}

/** A copy of a value that was decoded, which shares nothing that could be changed. Texts are not copied. */
export function copyOf<T>(value: T): T {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(copyOf) as T;
  if (Object.getPrototypeOf(value) !== Object.prototype) return decode(encodeRich(value)) as T;
  const copy = { ...value };
  for (const key in copy) copy[key] = copyOf(copy[key]);
  return copy;
}

export function decode(text: string): unknown {
  if (!text.startsWith(RICH)) return JSON.parse(lengthen(text));
  const value = decodeRich(text.slice(RICH.length));
  // Version 0.1.0 held nothing inside a map or a set to the limits, and every reader relies on them.
  return isWithinLimits(value) ? value : salvage(value);
}

function decodeRich(text: string): unknown {
  try {
    return parse(text, REVIVERS);
  } catch (error) {
    // The process that stored it had room for more levels on its stack than this one has.
    if (error instanceof RangeError) return TOO_DEEP;
    throw error;
  }
}

/** A view would take its whole buffer along, and Node's shared pool holds other runs' data. */
function trimmed(value: unknown): unknown {
  if (!ArrayBuffer.isView(value) || Buffer.isBuffer(value) || value.byteLength === value.buffer.byteLength)
    return false;
  const own = value.buffer.slice(value.byteOffset, value.byteOffset + value.byteLength);
  return new (value.constructor as new (buffer: ArrayBufferLike) => unknown)(own);
}

function encodeRich(value: unknown, reducers = REDUCERS): string {
  try {
    // Half of a surrogate pair would not survive a store's UTF-8.
    return RICH + stringify(value, reducers).replace(/\p{Cs}/gu, (half) => `\\u${half.charCodeAt(0).toString(16)}`);
  } catch (cause) {
    throw new PawlError("invalid_argument", `This value can't be stored: ${messageOf(cause)}. Use plain data.`, {
      cause,
    });
  }
}

/** Throws `limit_exceeded` for a value that no schema or walker should be let loose on. */
export function assertWithinLimits(value: unknown): void {
  measure(value);
}
