import type { JsonSchema } from "../base/json.ts";
import { isObject } from "../base/json.ts";
import { literalsOf, propertiesOf, requiredOf, resolveRef, typeOf } from "../base/schemas/schema-shapes.ts";

// The tightest of the providers' limits on a schema. Past one of them the request would be refused.
const MAX_DEPTH = 10;
const MAX_NODES = 5_000;
const MAX_LITERALS = 1_000;
const MAX_UNIONS = 16;

const SCALARS = new Set(["string", "number", "integer", "boolean", "null"]);
const BEYOND_REACH = ["not", "if", "patternProperties", "dependencies", "prefixItems"];
const CONSTRAINTS = `minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength pattern format
  minItems maxItems uniqueItems default`.split(/\s+/);

/**
 * Rewrites a schema in the subset that every provider enforces: closed objects whose fields are all required,
 * `anyOf`, `enum` and no references. An optional field becomes one that may be null. Gives undefined where the subset
 * would shut out a valid answer. `withConstraints` keeps the bounds, which Anthropic refuses but a model should read.
 */
export function toPortable(root: JsonSchema, withConstraints: boolean): JsonSchema | undefined {
  const following = new Set<unknown>();
  const used = { nodes: 0, literals: 0, unions: 0 };

  function convert(schema: unknown, depth: number, optional = false): JsonSchema | undefined {
    const found = branchesOf(schema, depth);
    if (!found?.length) return undefined;
    const branches = found.filter((branch) => branch.type !== "null");
    if (optional || branches.length < found.length) branches.push({ type: "null" });
    if (branches.length === 1) return { ...branches[0], ...notesOf(schema) };
    return ++used.unions > MAX_UNIONS ? undefined : { anyOf: branches, ...notesOf(schema) };
  }

  function branchesOf(schema: unknown, depth: number): JsonSchema[] | undefined {
    if (!isObject(schema) || following.has(schema) || depth > MAX_DEPTH || ++used.nodes > MAX_NODES) return undefined;
    if (BEYOND_REACH.some((keyword) => keyword in schema)) return undefined;
    const members =
      typeof schema.$ref === "string"
        ? [resolveRef(root, schema.$ref)]
        : (schema.anyOf ?? schema.oneOf ?? schema.allOf);
    if (!Array.isArray(members))
      return literalBranches(schema) ?? all([schema.type].flat(), (type) => typed(schema, type, depth));
    if (schema.properties || (schema.allOf && (members !== schema.allOf || members.length > 1))) return undefined;
    following.add(schema);
    const branches = all(members, (member) =>
      branchesOf(member, depth)?.map((branch) => ({ ...branch, ...notesOf(member) })),
    );
    following.delete(schema);
    return branches?.flat();
  }

  function literalBranches(schema: JsonSchema): JsonSchema[] | undefined {
    const literals = literalsOf(schema);
    if (!literals) return undefined;
    const types = [...new Set(literals.map(typeOf))];
    used.literals += literals.length;
    if (used.literals > MAX_LITERALS || !types.every((type) => SCALARS.has(type))) return [];
    return types.map((type) =>
      type === "null" ? { type } : { type, enum: literals.filter((literal) => typeOf(literal) === type) },
    );
  }

  function typed(schema: JsonSchema, type: unknown, depth: number): JsonSchema | undefined {
    const base = { type, ...(withConstraints && constraintsOf(schema)) };
    if (SCALARS.has(type as string)) return base;
    if (type === "array") {
      const items = convert(schema.items, depth + 1);
      return items && { ...base, items };
    }
    const names = Object.keys(propertiesOf(schema));
    const required = new Set(requiredOf(schema));
    if (type !== "object" || names.length === 0 || schema.additionalProperties) return undefined;
    if ([...required].some((name) => !Object.hasOwn(propertiesOf(schema), name))) return undefined;
    const fields = all(names, (name) => convert(propertiesOf(schema)[name], depth + 1, !required.has(name)));
    const properties = fields && Object.fromEntries(names.map((name, index) => [name, fields[index]]));
    return properties && { ...base, properties, required: names, additionalProperties: false };
  }

  return convert(root, 1);
}

/** Maps every item, or gives undefined as soon as one has no result. */
function all<T, R>(items: T[], map: (item: T) => R | undefined): R[] | undefined {
  const results: R[] = [];
  for (const item of items) {
    const result = map(item);
    if (result === undefined || (Array.isArray(result) && result.length === 0)) return undefined;
    results.push(result);
  }
  return results;
}

function notesOf(schema: unknown): JsonSchema {
  return isObject(schema) && typeof schema.description === "string" ? { description: schema.description } : {};
}

function constraintsOf(schema: JsonSchema): JsonSchema {
  // Zod bounds every integer by the safe range, and spells each format out in a pattern of up to 300 characters.
  const isNoise = (keyword: string): boolean =>
    Math.abs(schema[keyword] as number) === Number.MAX_SAFE_INTEGER ||
    (keyword === "pattern" && /^(?:date|time|date-time|duration|email|uuid|ipv[46])$/.test(String(schema.format)));
  return Object.fromEntries(
    CONSTRAINTS.filter((keyword) => keyword in schema && !isNoise(keyword)).map((keyword) => [
      keyword,
      schema[keyword],
    ]),
  );
}
