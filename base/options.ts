import { z } from "zod";
import { isPending } from "./awaitable.ts";
import { PawlError, type PawlErrorCode } from "./errors.ts";
import { lazy } from "./lazy.ts";

// An option that is misspelt, not awaited or of the wrong type would otherwise switch a safeguard
// off in silence. So all that a user hands to Pawl meets a schema, made of the parts in this file.
//
// A schema's message goes on from its field's name, in lower case: "must be a list."

const LISTED_PROBLEMS = 20;
const NOT_AWAITED = "is a promise. Add `await`.";

function choicesOf(shape: object): string {
  return `Its options are ${Object.keys(shape).join(", ")}.`;
}

const WORDING: z.core.ParseContext<z.core.$ZodIssue> = {
  reportInput: true,
  error(issue) {
    if (issue.code === "invalid_key") return issue.issues[0]?.message;
    if (issue.code !== "unrecognized_keys") return undefined;
    const { shape } = issue.inst as z.ZodObject;
    return `has no option \`${issue.keys.join("`, `")}\`. ${choicesOf(shape)}`;
  },
};

function describe({ path, message, input }: z.core.$ZodIssue): string {
  const field = path.length > 0 ? `\`${path.map(String).join(".")}\`` : "It";
  if (isPending(input)) return `${field} ${NOT_AWAITED}`;
  // zod's own messages are whole sentences.
  return /^[a-z]/.test(message) ? `${field} ${message}` : `${field}: ${message}`;
}

interface Refusal {
  /** Default "invalid_definition". */
  code?: PawlErrorCode;
  /** For values whose very keys may be personal data. */
  redact?(problems: string): string;
}

/**
 * Throws a `PawlError` that names each field at fault. What it returns is zod's copy, which has no
 * prototype, getters or `this` of the original: go on with the original unless it is plain data.
 */
export function validate<T>(schema: z.ZodType<T>, value: unknown, heading?: string, refusal?: Refusal): T {
  // To a schema whose fields are all optional, a promise is a valid object.
  const result = isPending(value) ? undefined : schema.safeParse(value, WORDING);
  if (result?.success) return result.data;
  const { code = "invalid_definition", redact = String } = refusal ?? {};
  const problems = result ? [...new Set(result.error.issues.map(describe))] : [`It ${NOT_AWAITED}`];
  const listed = redact(problems.slice(0, LISTED_PROBLEMS).join("\n"));
  const separator = problems.length > 1 ? "\n" : " ";
  throw new PawlError(code, heading ? heading + separator + listed : listed);
}

/** For a rule between declarations, which no one schema can see. */
export function refuse(problem: string): never {
  throw new PawlError("invalid_definition", problem);
}

/** A field that Pawl knows by name, and whose value is left to the type checker. */
export const anything = lazy(() => z.unknown().optional());
export const callable = lazy(() => z.custom((value) => typeof value === "function", "must be a function."));
/** Refuses an `async` function when it is declared. One that only returns a promise is left to `atOnce`. */
export const synchronous = lazy(() =>
  callable().refine(
    (value) => !Object.prototype.toString.call(value).startsWith("[object Async"),
    "must be synchronous, so remove `async`.",
  ),
);
export const list = lazy(() => z.custom(Array.isArray, "must be a list."));
/** "false", as it comes from the environment, would count as true. */
export const flag = lazy(() => z.boolean("must be true or false.").optional());

/** A message that shows the value. Keep it for fields that can't hold a secret. */
export function showing(advice: string): { error(issue: { input?: unknown }): string } {
  const show = (value: unknown): string => {
    if (typeof value === "string") return JSON.stringify(value);
    return Object(value) === value ? `of type ${typeof value}` : String(value);
  };
  return { error: ({ input }) => `is ${show(input)}. ${advice}` };
}

export function wholeNumber(least: number, most?: number): z.ZodType {
  const range = most === undefined ? `, from ${least}` : ` from ${least} to ${most}`;
  return z
    .int(showing(`Give a whole number${range}.`))
    .min(least)
    .max(most ?? Infinity)
    .optional();
}

/** True of an object literal and of a module's exports, from any realm. */
export function isPlainObject(value: unknown): value is Record<string, unknown> {
  if (typeof value !== "object" || value === null) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

export function plainObject(example: string): z.ZodType {
  return z.custom(isPlainObject, `must be a plain object, such as ${example}.`);
}

/** For options whose keys are the user's own names. Only a plain object shows them all to `Object.entries`. */
export function tableOf(
  entry: z.ZodType,
  example: string,
  name: z.ZodType<string, string> = z.string(),
): z.ZodType<Record<string, unknown>> {
  return plainObject(example).pipe(z.record(name, entry));
}

/** A schema for each field of `T`, so that the type checker notices a field that only one of them has. */
export type Fields<T> = Record<keyof T, z.ZodType>;

/** zod alone would take a promise or a Map for an empty object. */
function isOptions(value: unknown): boolean {
  return isPlainObject(value) || Object.prototype.toString.call(value) === "[object Object]";
}

/** An object with these fields and no others. */
export function optionsOf<T>(fields: Fields<T>): z.ZodType<T> {
  const object: z.ZodType = z.strictObject(fields);
  return z.custom(isOptions, `must be an object. ${choicesOf(fields)}`).pipe(object) as z.ZodType<T>;
}

/** Options that may be left out, switched off with `false` or `null`, or on with `true`. */
export function sectionOf<T>(fields: Fields<T>): z.ZodType<T | undefined> {
  const options = lazy(() => optionsOf(fields));
  return z
    .unknown()
    .check(({ value, issues }) => {
      if (value !== false && value !== null) issues.push(...issuesOf(options(), value === true ? {} : value));
    })
    .optional() as z.ZodType<T | undefined>;
}

/** Picks the schema by the value. A union could only say that none of its members fits. */
export function byKind(schemaFor: (value: unknown) => z.ZodType): z.ZodType {
  return z.unknown().check(({ value, issues }) => {
    issues.push(...issuesOf(schemaFor(value), value));
  });
}

function issuesOf(schema: z.ZodType, value: unknown): z.core.$ZodRawIssue[] {
  return (schema.safeParse(value, WORDING).error?.issues ?? []) as z.core.$ZodRawIssue[];
}
