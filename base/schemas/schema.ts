import { type Awaitable, whenReady } from "../awaitable.ts";
import type { JsonSchema } from "../json.ts";
import { MAX_DEFECTS } from "../limits.ts";
import { bounded } from "./bounded-schema.ts";

interface Issue {
  readonly message: string;
  readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[] | undefined;
}

type Validation<T> = { readonly value: T; readonly issues?: undefined } | { readonly issues: readonly Issue[] };

/** A Standard Schema, such as zod's. One that a model has to meet must also give its JSON Schema. */
export interface Schema<In = unknown, Out = In> {
  readonly "~standard": {
    readonly validate: (value: unknown) => Validation<Out> | Promise<Validation<Out>>;
    readonly types?: { readonly input: In; readonly output: Out } | undefined;
    readonly jsonSchema?: { readonly input: (options: { target: string; libraryOptions?: JsonSchema }) => JsonSchema };
  };
}

export interface Defect {
  path: PropertyKey[];
  message: string;
}

export type Parsed<T = unknown> = { ok: true; value: T } | { ok: false; defects: Defect[] };

export type Parser = (source: unknown) => Awaitable<Parsed>;

export function isSchema(value: unknown): value is Schema {
  return typeof (value as Partial<Schema> | undefined)?.["~standard"]?.validate === "function";
}

interface ZodSchema<T> {
  safeParseAsync(value: unknown): Promise<{ data: T; error?: { issues: readonly Issue[] } }>;
}

export function parse<T>(schema: Schema<unknown, T>, value: unknown): Awaitable<Parsed<T>> {
  if (!("safeParseAsync" in schema)) return whenReady(schema["~standard"].validate(value), readValidation);
  // zod's `validate` starts an async refinement twice and drops the first promise, whose rejection ends the process.
  return bounded(schema as unknown as ZodSchema<T>)
    .safeParseAsync(value)
    .then(({ data, error }) => readValidation(error ?? { value: data }));
}

function readValidation<T>(result: Validation<T>): Parsed<T> {
  if (!result.issues) return { ok: true, value: result.value };
  const defects = result.issues.slice(0, MAX_DEFECTS).map(({ message, path = [] }) => ({
    message,
    path: path.map((step) => (typeof step === "object" ? step.key : step)),
  }));
  return { ok: false, defects };
}

const LISTED_DEFECTS = 20;
// A path is made of the value's own keys, and a message may quote all of them.
const LONGEST_PATH = 200;
const LONGEST_MESSAGE = 2_000;

function shortened(text: string, longest: number): string {
  if (text.length <= longest) return text;
  // The cut may fall inside a surrogate pair.
  return `${text.slice(0, longest).replace(/\p{Cs}$/u, "")}…`;
}

/** One line for each defect, naming its field. The text is short however large the value was. */
export function describeDefects(defects: Defect[], whole: string): string {
  const lines = defects.slice(0, LISTED_DEFECTS).map(({ path, message }) => {
    const field = shortened(path.map(String).join("."), LONGEST_PATH) || whole;
    return `${field}: ${shortened(message, LONGEST_MESSAGE)}`;
  });
  const unlisted = defects.length - LISTED_DEFECTS;
  if (unlisted > 0) lines.push(`and ${defects.length < MAX_DEFECTS ? "" : "at least "}${unlisted} more`);
  return lines.join("\n");
}

// JSON has no dates, so a model is asked for the text that `z.coerce.date()` reads.
function datesAsText({
  zodSchema,
  jsonSchema,
}: {
  zodSchema: { _zod: { def: { type: string } } };
  jsonSchema: JsonSchema;
}): void {
  if (zodSchema._zod.def.type === "date") Object.assign(jsonSchema, { type: "string", format: "date-time" });
}

/** The JSON that the schema accepts, before any transform. */
export function jsonSchemaOf(schema: Schema): JsonSchema | undefined {
  const libraryOptions = { unrepresentable: "any", override: datesAsText };
  return schema["~standard"].jsonSchema?.input({ target: "draft-07", libraryOptions });
}

/** What an approval binds of a schema. A computed default differs in each process, and its value is bound anyway. */
export function withoutDefaults(schema: JsonSchema | undefined): unknown {
  const fieldMaps = new Set<unknown>();
  function keep(this: unknown, key: string, value: unknown): unknown {
    if (fieldMaps.has(this)) return value;
    if (key === "properties") fieldMaps.add(value);
    return key === "default" ? undefined : value;
  }
  return schema && JSON.parse(JSON.stringify(schema, keep));
}
