import { dig, isObject, type JsonSchema } from "../json.ts";

/** A reference is a URI, so generators write `Page<Item>` as `Page%3CItem%3E`. */
function percentDecoded(ref: string): string {
  try {
    return decodeURIComponent(ref);
  } catch {
    return ref;
  }
}

export function resolveRef(root: JsonSchema, ref: string): unknown {
  if (ref !== "#" && !ref.startsWith("#/")) return undefined;
  return dig(
    root,
    ...percentDecoded(ref)
      .split("/")
      .slice(1)
      .map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~")),
  );
}

export function propertiesOf(schema: JsonSchema): Record<string, unknown> {
  return isObject(schema.properties) ? schema.properties : {};
}

export function requiredOf(schema: JsonSchema): string[] {
  return Array.isArray(schema.required) ? schema.required : [];
}

export function literalsOf(schema: JsonSchema): unknown[] | undefined {
  if ("const" in schema) return [schema.const];
  return Array.isArray(schema.enum) ? schema.enum : undefined;
}

export function typeOf(value: unknown): string {
  return value === null ? "null" : Array.isArray(value) ? "array" : typeof value;
}

/** Whether a schema without references or unions admits some value of a JSON type. */
export function admits(shape: JsonSchema, type: string): boolean {
  const literals = literalsOf(shape);
  if (literals) return literals.some((literal) => typeOf(literal) === type);
  if (type === "null" && shape.nullable === true) return true;
  return shape.type === undefined || [shape.type].flat().some((own) => (own === "integer" ? "number" : own) === type);
}

export type ShapesOf = (schema: unknown) => JsonSchema[];

/** Gives a function that lists the shapes a subschema allows, with references followed and unions spread out. */
export function shapeFinder(root: JsonSchema): ShapesOf {
  const known = new Map<unknown, JsonSchema[]>();
  return function shapesOf(schema): JsonSchema[] {
    const found = known.get(schema);
    if (found) return found;
    if (!isObject(schema)) return schema === true ? [{}] : [];
    // Ends a union that refers to itself.
    known.set(schema, []);
    const members =
      typeof schema.$ref === "string"
        ? [resolveRef(root, schema.$ref)]
        : (schema.anyOf ?? schema.oneOf ?? schema.allOf);
    const shapes = Array.isArray(members) ? [...new Set(members.flatMap(shapesOf))] : [schema];
    if (schema.properties && !shapes.includes(schema)) shapes.push(schema);
    known.set(schema, shapes);
    return shapes;
  };
}
