import { isPending } from "./awaitable.ts";

// An option that is misspelt, not awaited or of the wrong type would otherwise switch a safeguard off in silence.

export function promiseMistake(what: string, value: unknown): string | undefined {
  return isPending(value) ? `${what} is a promise. Add \`await\`.` : undefined;
}

/** True of an object literal and of a module's exports, from any realm. */
export function isPlainObject(value: unknown): value is Record<string, unknown> {
  if (typeof value !== "object" || value === null) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

/** For options whose keys are the user's own names. Only a plain object shows them all to `Object.entries`. */
export function tableMistake(what: string, table: unknown, example: string): string | undefined {
  if (table === undefined || isPlainObject(table)) return undefined;
  return promiseMistake(what, table) ?? `${what} must be a plain object, such as ${example}.`;
}

export function unknownKey(what: string, options: unknown, known: readonly string[]): string | undefined {
  if (options === undefined || options === null || typeof options === "boolean") return undefined;
  const choices = `Its options are ${known.join(", ")}.`;
  if (Object.prototype.toString.call(options) !== "[object Object]" && !isPlainObject(options))
    return promiseMistake(what, options) ?? `${what} must be an object. ${choices}`;
  const stray = Object.keys(options).find((key) => !known.includes(key));
  return stray && `${what} has no option \`${stray}\`. ${choices}`;
}

function firstNotOf(type: string, options: object, names: readonly string[]): string | undefined {
  return names.find((name) => ![type, "undefined"].includes(typeof (options as Record<string, unknown>)[name]));
}

export function functionMistake(options: object, names: readonly string[]): string | undefined {
  const stray = firstNotOf("function", options, names);
  return stray && `\`${stray}\` must be a function.`;
}

/** "false", as it comes from the environment, would count as true. */
export function flagMistake(options: object, names: readonly string[]): string | undefined {
  const stray = firstNotOf("boolean", options, names);
  return stray && `\`${stray}\` must be true or false.`;
}
