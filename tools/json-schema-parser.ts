import { isObject, type JsonSchema } from "../base/json.ts";
import { lazy } from "../base/lazy.ts";
import { MAX_DEFECTS } from "../base/limits.ts";
import type { Parser } from "../base/schemas/schema.ts";
import {
  idOf,
  inPresentDraft,
  readablePattern,
  serverSchemas,
  subschemasOf,
  withLooseRefs,
  withNullsSpeltOut,
} from "./json-schema.ts";

// Checks arguments against a JSON Schema. What can't be checked here is left out, and leaving it out must never make a
// valid argument fail. A server that runs a tool checks its arguments itself.

interface Strictness {
  withFormats: boolean;
  isServers: boolean;
}

/** Only a repeated group can take exponential time, in which the whole process would stand still. */
const REPEATED_GROUP = /\)[*+{]/;

/** Leaves out the patterns and the format that won't be checked, and says whether there were any. */
function loosen(schema: JsonSchema, { withFormats, isServers }: Strictness): boolean {
  let isLoosened = false;
  const usable = (pattern: string): string | undefined => {
    const readable = isServers && REPEATED_GROUP.test(pattern) ? undefined : readablePattern(pattern);
    isLoosened ||= readable === undefined;
    return readable;
  };
  if (typeof schema.pattern === "string") schema.pattern = usable(schema.pattern);
  if (isObject(schema.patternProperties)) {
    const entries = Object.entries(schema.patternProperties).map(([pattern, inner]) => {
      const kept = usable(pattern);
      return kept === undefined ? ["", true] : [kept, inner];
    });
    schema.patternProperties = Object.fromEntries(entries);
  }
  // The validator's "url" refuses localhost and private addresses.
  if (schema.format === "url") schema.format = "uri";
  if (withFormats || schema.format === undefined) return isLoosened;
  delete schema.format;
  return true;
}

/** These fail when a part matches, and a loosened part matches more than it should. */
function dropNegations(schema: JsonSchema, loosened: Set<JsonSchema>): void {
  // A reference may lead to a loosened part.
  const isLoose = (part: JsonSchema): boolean => loosened.has(part) || "$ref" in part;
  for (const keyword of ["oneOf", "not", "if"]) {
    if (![schema[keyword]].flat().flatMap(subschemasOf).some(isLoose)) continue;
    if (keyword === "oneOf") schema.anyOf ??= schema.oneOf;
    // Without `if`, the fields that its branches declare would count as unknown.
    if (keyword === "if") delete schema.unevaluatedProperties;
    delete schema[keyword];
  }
}

/** The validator takes any `id` for a schema's address, even one in an example, and throws when it meets one twice. */
function dropNeedlessIds(all: JsonSchema[]): void {
  const isReferredTo = all.some(({ $ref }) => typeof $ref === "string" && !/^#(?:\/|$)/.test($ref));
  const seen = new Set<unknown>();
  for (const each of all) {
    const id = idOf(each);
    const needless = isReferredTo && !seen.has(id) ? /^(?:examples?$|x-)/ : /^(?:examples?$|x-|\$?id$)/;
    seen.add(id);
    for (const keyword of Object.keys(each)) if (needless.test(keyword)) delete each[keyword];
  }
}

function checkable(schema: JsonSchema, strictness: Strictness): JsonSchema {
  const copy = withNullsSpeltOut(inPresentDraft(schema));
  const all = subschemasOf(copy);
  const hadLooseRefs = withLooseRefs(schema).length > 0;
  // The copy no longer shows where a loose reference was, so then any part may be loose.
  const loosened = new Set(all.filter((each) => loosen(each, strictness) || hadLooseRefs));
  if (loosened.size > 0) for (const each of all) dropNegations(each, loosened);
  dropNeedlessIds(all);
  // A reference may have led through a keyword that is gone now.
  for (const each of withLooseRefs(copy)) delete each.$ref;
  return copy;
}

/** Up to so many values, a model is told of every defect. Beyond, finding them all could take all the memory. */
const FULLY_CHECKED_VALUES = 2_000;
const LONGEST_LOCATION = 1_000;

function hasManyValues(input: unknown): boolean {
  const values = [input];
  for (const value of values) {
    if (typeof value !== "object" || value === null) continue;
    const members: unknown[] = Array.isArray(value) ? value : Object.values(value);
    if (values.length + members.length > FULLY_CHECKED_VALUES) return true;
    values.push(...members);
  }
  return false;
}

/** In the present draft `format` is a note to the reader, so it is enforced only in a schema of the user's own. */
export async function jsonSchemaParser(schema: JsonSchema, withFormats: boolean): Promise<Parser> {
  // Loaded on first need: most programs never use it.
  const { Validator } = await import("@cfworker/json-schema");
  const isServers = serverSchemas.has(schema);
  const compile = (stopsAtFirstDefect: boolean) =>
    new Validator(checkable(schema, { withFormats, isServers }), "2020-12", stopsAtFirstDefect);
  const quick = lazy(() => compile(true));
  let thorough: InstanceType<typeof Validator>;
  try {
    thorough = compile(false);
  } catch (error) {
    // One odd schema must not take all of a server's tools away.
    if (isServers) return (value) => ({ ok: true, value });
    throw error;
  }
  return (input) => {
    const { valid, errors } = (hasManyValues(input) ? quick() : thorough).validate(input);
    if (valid) return { ok: true, value: input };
    const defects = errors.slice(0, MAX_DEFECTS).map(({ instanceLocation, error }) => ({
      path: instanceLocation.slice(0, LONGEST_LOCATION).split("/").slice(1),
      message: error,
    }));
    return { ok: false, defects };
  };
}
