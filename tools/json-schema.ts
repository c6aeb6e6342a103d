import { isObject, type JsonSchema, withoutGaps } from "../base/json.ts";
import { resolveRef } from "../base/schemas/schema-shapes.ts";

// Tools' JSON Schemas as people and servers really write them: in any draft, and with other languages' patterns.

const ONE = [
  "items",
  "additionalItems",
  "additionalProperties",
  "unevaluatedItems",
  "unevaluatedProperties",
  "contains",
  "propertyNames",
  "not",
  "if",
  "then",
  "else",
];
const LISTS = ["anyOf", "oneOf", "allOf", "prefixItems"];
const TABLES = ["properties", "patternProperties", "definitions", "$defs", "dependentSchemas", "dependencies"];
const TYPES = ["object", "array", "string", "number", "integer", "boolean", "null"];

/** The schemas of tools that a server runs, and whose arguments it checks itself. */
export const serverSchemas = new WeakSet<JsonSchema>();

/** The schema and all those inside it. A field that is named like a keyword is not taken for one. */
export function subschemasOf(schema: unknown): JsonSchema[] {
  if (!isObject(schema)) return [];
  const inner = [...ONE, ...LISTS].flatMap((keyword) => schema[keyword] ?? []);
  const named = TABLES.flatMap((keyword) => Object.values(schema[keyword] ?? {}));
  return [schema, ...[...inner, ...named].flatMap(subschemasOf)];
}

/** Go and PHP write a keyword that is not set as null, and an empty table as a list. OpenAI wants a list's `items`. */
function fillGaps(schema: JsonSchema): void {
  for (const [keyword, value] of Object.entries(schema)) {
    if (value === null && keyword !== "const" && keyword !== "default") delete schema[keyword];
    if (TABLES.includes(keyword) && Array.isArray(value) && value.length === 0) schema[keyword] = {};
  }
  if ([schema.type].flat().includes("array") && !("unevaluatedItems" in schema)) schema.items ??= {};
}

export const idOf = ({ $id, id }: JsonSchema): unknown => $id ?? id;

/** Those of a schema's subschemas that refer to something outside it. Nobody fetches that. */
export function withLooseRefs(root: JsonSchema): JsonSchema[] {
  const all = subschemasOf(root);
  const ids = all.map(idOf).filter((id) => typeof id === "string");
  const isDefined = (ref: string): boolean => {
    if (ref.startsWith("#/")) return resolveRef(root, ref) !== undefined;
    const [address = ""] = ref.split("#");
    return address === "" || ids.some((id) => id.endsWith(address) || address.endsWith(id));
  };
  return all.filter(({ $ref }) => typeof $ref === "string" && !isDefined($ref));
}

/** Draft 4 wrote an exclusive bound as a flag, and draft 3 a required field. Providers refuse both, and types that they don't know. */
export function inPresentDraft(schema: JsonSchema): JsonSchema {
  const copy: JsonSchema = JSON.parse(JSON.stringify(schema));
  for (const each of withLooseRefs(copy)) delete each.$ref;
  for (const each of subschemasOf(copy)) {
    fillGaps(each);
    for (const [flag, bound] of [
      ["exclusiveMinimum", "minimum"],
      ["exclusiveMaximum", "maximum"],
    ] as const) {
      if (typeof each[flag] !== "boolean") continue;
      if (each[flag] && bound in each) each[flag] = each[bound];
      delete each[each[flag] === each[bound] ? bound : flag];
    }
    if (![each.type ?? []].flat().every((name) => TYPES.includes(name as string))) delete each.type;
    const flagged = Object.entries(each.properties ?? {}).flatMap(([name, field]) =>
      field?.required === true ? name : [],
    );
    if (typeof each.required === "boolean") delete each.required;
    if (flagged.length > 0) each.required = [...new Set([...((each.required as string[]) ?? []), ...flagged])];
  }
  return copy;
}

function compiles(pattern: string): boolean {
  try {
    return Boolean(new RegExp(pattern, "u"));
  } catch {
    return false;
  }
}

/** The validator reads patterns in Unicode mode, which refuses needless escapes such as `\:`. Undefined: it can't be read. */
export function readablePattern(pattern: string): string | undefined {
  if (compiles(pattern)) return pattern;
  const spelt = pattern.replace(/(\\[wds])-|\\(.)/gs, (whole, kind?: string, escaped?: string) => {
    if (kind) return `${kind}\\x2d`;
    return /[a-z\d]/i.test(escaped ?? "") ? whole : `\\u{${escaped?.codePointAt(0)?.toString(16)}}`;
  });
  return compiles(spelt) ? spelt : undefined;
}

/** Why no call could ever meet the schema, if that is so. */
export function flawIn(schema: JsonSchema): string | undefined {
  const [loose] = withLooseRefs(schema);
  if (loose) return `refers to ${loose.$ref as string}, which it doesn't define.`;
  for (const { type, pattern, properties, required } of subschemasOf(schema)) {
    const [bare] = Object.entries(properties ?? {}).find(([, field]) => typeof field === "string") ?? [];
    if (bare !== undefined) return `gives a string for the field "${bare}". Give a schema, such as { type: "string" }.`;
    if (typeof required === "string") return "gives a string for `required`. Give a list of names.";
    const stray = [type ?? []].flat().find((name) => !TYPES.includes(name as string));
    if (stray !== undefined)
      return `has the type ${JSON.stringify(stray)}. JSON Schema's types are ${TYPES.join(", ")}.`;
    if (typeof pattern === "string" && !readablePattern(pattern))
      return `has the pattern ${JSON.stringify(pattern)}, which JavaScript can't read.`;
  }
  return undefined;
}

/** A copy in which OpenAPI's `nullable` is spelt as JSON Schema has it. */
export function withNullsSpeltOut(schema: JsonSchema): JsonSchema {
  const copy = structuredClone(schema);
  for (const each of subschemasOf(copy).filter(({ nullable }) => nullable === true)) {
    const { type, $ref, allOf, anyOf, oneOf } = each;
    if (type) each.type = [type, "null"].flat();
    if (Array.isArray(each.enum)) each.enum.push(null);
    if (!($ref ?? allOf ?? anyOf ?? oneOf)) continue;
    for (const keyword of ["$ref", "allOf", "oneOf"]) delete each[keyword];
    each.anyOf = [withoutGaps({ $ref, allOf, anyOf, oneOf }), { type: "null" }];
  }
  return copy;
}
