import { errorWith, fieldsOfError, isError } from "../../base/errors.ts";
import { isObject } from "../../base/json.ts";
import { MAX_COMPUTED_OBJECTS, MAX_VISITED_OBJECTS } from "../../base/limits.ts";
import { isComputed, isTooSparse, isWithinLimits } from "./measure.ts";

// Makes a value that can't be stored into one that can. Each part that has to go leaves a mark, so that neither a
// model nor a person takes the rest for the whole.

export const TOO_LARGE = "[too large]";
export const TOO_DEEP = "[too deep]";
const CIRCULAR = "[circular]";
const REPEATED = "[repeated]";
const UNREADABLE = "[unreadable]";

/** The copy must still be within the limit inside a message, where a map takes two levels. */
const KEPT_LEVELS = 40;

/** How many of a value's fields may be tried and found too large. Each try can read 32 MB. */
const MAX_DROPPED_FIELDS = 4;

const KEPT_AS_THEY_ARE = [Date, RegExp, URL, URLSearchParams, ArrayBuffer, String, Number, Boolean];

const isData = (value: unknown): boolean => typeof value !== "function" && typeof value !== "symbol";

class Copier {
  readonly #ancestors = new Set<object>();
  /** Whole copies are shared as their originals were, which keeps the work linear. */
  readonly #whole = new Map<object, { copy: unknown; depth: number }>();
  /** Where everything points at everything, copying these along every path would never end. */
  readonly #circular = new Set<object>();
  #cycles = 0;
  #visits = 0;
  #computed = 0;

  get isExhausted(): boolean {
    return this.#visits > MAX_VISITED_OBJECTS || this.#computed > MAX_COMPUTED_OBJECTS;
  }

  copy(value: unknown): unknown {
    if (typeof value !== "object" || value === null) return isData(value) ? value : null;
    if (ArrayBuffer.isView(value) || KEPT_AS_THEY_ARE.some((kind) => value instanceof kind)) return value;
    if (this.#ancestors.has(value) || this.#circular.has(value)) {
      this.#cycles++;
      return this.#ancestors.has(value) ? CIRCULAR : REPEATED;
    }
    const depth = this.#ancestors.size;
    if (depth >= KEPT_LEVELS) return TOO_DEEP;
    const whole = this.#whole.get(value);
    if (whole && depth <= whole.depth) return whole.copy;
    this.#visits++;
    if (this.isExhausted) return TOO_LARGE;

    const cyclesBefore = this.#cycles;
    this.#ancestors.add(value);
    const copy = orUnreadable(() => this.#copyMembers(value));
    this.#ancestors.delete(value);
    if (this.#cycles > cyclesBefore) this.#circular.add(value);
    else this.#whole.set(value, { copy, depth });
    return copy;
  }

  #copyMembers(value: object): unknown {
    if (Array.isArray(value)) return isTooSparse(value) ? TOO_LARGE : this.#copyList(value);
    if (value instanceof Set) return new Set(this.#copyList([...value]));
    if (value instanceof Map) return new Map([...value].map(([key, item]) => [this.copy(key), this.copy(item)]));
    if (isError(value)) return errorWith(this.#copyRecord(fieldsOfError(value)));
    // An instance of a class is kept as JSON would have it.
    const json: unknown = "toJSON" in value && typeof value.toJSON === "function" ? value.toJSON() : value;
    return json === value ? this.#copyRecord(value) : this.copy(json);
  }

  /** Empty slots stay empty, so that `measure` counts them. */
  #copyList(list: readonly unknown[]): unknown[] {
    const copy: unknown[] = [];
    list.forEach((item, index) => (copy[index] = this.copy(item)));
    copy.length = list.length;
    return copy;
  }

  #copyRecord(record: object): Record<string, unknown> {
    const copy: Record<string, unknown> = {};
    for (const key of Object.keys(record)) {
      const member = orUnreadable(() => (record as Record<string, unknown>)[key]);
      if (isComputed(record, key, member)) this.#computed++;
      // devalue refuses this key, and assigning it would set the copy's prototype.
      if (key !== "__proto__" && isData(member)) copy[key] = this.copy(member);
    }
    return copy;
  }
}

function orUnreadable(read: () => unknown): unknown {
  try {
    return read();
  } catch {
    return UNREADABLE;
  }
}

/** An id beside a huge attachment is what a receipt is kept for. */
function dropLargeFields(record: Record<string, unknown>): void {
  let dropped = 0;
  for (const key of Object.keys(record)) {
    if (isWithinLimits(record[key])) continue;
    record[key] = TOO_LARGE;
    if (++dropped === MAX_DROPPED_FIELDS) return;
  }
}

/** A copy that is within the limits. It is `TOO_LARGE` if nothing useful is left. */
export function salvage(value: unknown): unknown {
  const copier = new Copier();
  const copy = copier.copy(value);
  if (copier.isExhausted) return TOO_LARGE;
  if (isWithinLimits(copy)) return copy;
  if (!isObject(copy) || Object.getPrototypeOf(copy) !== Object.prototype) return TOO_LARGE;
  dropLargeFields(copy);
  return isWithinLimits(copy) ? copy : TOO_LARGE;
}
