import { fieldsOfError, isError, PawlError } from "../../base/errors.ts";
import { MAX_COMPUTED_OBJECTS, MAX_EMPTY_SLOTS, MAX_NESTING, MAX_PAYLOAD_BYTES } from "../../base/limits.ts";

// Holds a value to the limits, before anything recurses into it or copies it. What counts is its size when it is
// written out as JSON, as models, logs and HTTP clients get it. That can be far more than it takes in memory or in
// the store, where a shared part exists once and an empty slot not at all.

export interface Measure {
  /** Its JSON has at least this many bytes. */
  leastBytes: number;
  isExactInJson: boolean;
}

/** Only parts of this size are remembered, so that a long list of small rows pays nothing for it. */
const WORTH_REMEMBERING_BYTES = 4_096;
/** The getters of a smaller value are not called an extra time. */
const SUSPECT_BYTES = 65_536;

export function tooLarge(): PawlError {
  const megabytes = MAX_PAYLOAD_BYTES / 2 ** 20;
  return new PawlError("limit_exceeded", `A value is larger than ${megabytes} MB. Pass a reference to it.`);
}

function tooDeep(): PawlError {
  return new PawlError("limit_exceeded", `A value is nested more than ${MAX_NESTING} levels deep, or contains itself.`);
}

function tooSparse(): PawlError {
  return new PawlError(
    "limit_exceeded",
    `A value's arrays have more than ${MAX_EMPTY_SLOTS} empty slots. Use a Map for rows that are kept by their id.`,
  );
}

function endless(): PawlError {
  return new PawlError(
    "limit_exceeded",
    `A value's getters make more than ${MAX_COMPUTED_OBJECTS} objects, and may never end. Use plain data.`,
  );
}

interface Walk extends Measure {
  emptySlots: number;
  computedObjects: number;
  /** Large parts that were found to fit at some depth, and so fit at any lesser one. */
  known: Map<object, { bytes: number; emptySlots: number; depth: number }> | undefined;
}

function visit(walk: Walk, value: unknown, depth: number): void {
  if (typeof value === "string") walk.leastBytes += value.length + 2;
  else if (typeof value === "object" && value !== null) visitObject(walk, value, depth);
  else {
    walk.leastBytes += 1;
    if (!isJsonScalar(value)) walk.isExactInJson = false;
  }
}

function visitObject(walk: Walk, value: object, depth: number): void {
  const { leastBytes, emptySlots } = walk;
  const known = walk.known?.get(value);
  if (known && depth <= known.depth) {
    walk.leastBytes += known.bytes;
    addEmptySlots(walk, known.emptySlots);
  } else if (Array.isArray(value)) visitList(walk, value, depth);
  else if (isPlain(value)) visitRecord(walk, value, depth);
  else visitInstance(walk, value, depth);
  if (walk.leastBytes > MAX_PAYLOAD_BYTES) throw tooLarge();

  const bytes = walk.leastBytes - leastBytes;
  if (bytes < WORTH_REMEMBERING_BYTES || (known && depth <= known.depth)) return;
  (walk.known ??= new Map()).set(value, { bytes, emptySlots: walk.emptySlots - emptySlots, depth });
}

function visitList(walk: Walk, list: readonly unknown[], depth: number): void {
  if (depth >= MAX_NESTING) throw tooDeep();
  walk.leastBytes += list.length + 1;
  if (walk.leastBytes > MAX_PAYLOAD_BYTES) throw tooLarge();
  for (let index = 0; index < list.length; index++) {
    const item = list[index];
    if (item === undefined && !(index in list)) addEmptySlots(walk, 1);
    visit(walk, item, depth + 1);
  }
}

function visitRecord(walk: Walk, record: Record<string, unknown>, depth: number): void {
  if (depth >= MAX_NESTING) throw tooDeep();
  walk.leastBytes += 1;
  for (const key in record) {
    const member = record[key];
    if (member === undefined) continue;
    walk.leastBytes += key.length + 4;
    const mayBeEndless = walk.leastBytes > SUSPECT_BYTES && isComputed(record, key, member);
    if (mayBeEndless && ++walk.computedObjects > MAX_COMPUTED_OBJECTS) throw endless();
    visit(walk, member, depth + 1);
  }
}

/** What is inside an instance of any other class doesn't matter, since it can't be stored. */
function visitInstance(walk: Walk, value: object, depth: number): void {
  walk.isExactInJson = false;
  if (ArrayBuffer.isView(value) || value instanceof ArrayBuffer) walk.leastBytes += value.byteLength;
  else if (value instanceof Set) visitList(walk, [...value], depth);
  else if (value instanceof Map) visitList(walk, [...value.keys(), ...value.values()], depth);
  else if (isError(value)) visitRecord(walk, fieldsOfError(value), depth);
  else walk.leastBytes += 2;
}

function addEmptySlots(walk: Walk, count: number): void {
  walk.emptySlots += count;
  if (walk.emptySlots > MAX_EMPTY_SLOTS) throw tooSparse();
}

/** Whether a getter made `member` just now. Reading again costs plain data far less than asking for a descriptor. */
export function isComputed(record: object, key: string, member: unknown): boolean {
  return typeof member === "object" && (record as Record<string, unknown>)[key] !== member;
}

function isJsonScalar(value: unknown): boolean {
  if (typeof value === "number") return Number.isFinite(value) && !Object.is(value, -0);
  return typeof value === "boolean" || value === null;
}

function isPlain(value: object): value is Record<string, unknown> {
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === Object.prototype || prototype === null;
}

/** Throws `limit_exceeded` as soon as a limit is passed. */
export function measure(value: unknown): Measure {
  const walk: Walk = { leastBytes: 0, isExactInJson: true, emptySlots: 0, computedObjects: 0, known: undefined };
  visit(walk, value, 0);
  if (walk.leastBytes > MAX_PAYLOAD_BYTES) throw tooLarge();
  return walk;
}

export function isWithinLimits(value: unknown): boolean {
  try {
    measure(value);
    return true;
  } catch {
    return false;
  }
}

/** Takes time for the items that a list has, and not for its `length`. */
export function isTooSparse(list: readonly unknown[]): boolean {
  if (list.length <= MAX_EMPTY_SLOTS) return false;
  let emptySlots = 0;
  for (let index = 0; index < list.length && emptySlots <= MAX_EMPTY_SLOTS; index++) {
    if (!(index in list)) emptySlots++;
  }
  return emptySlots > MAX_EMPTY_SLOTS;
}
