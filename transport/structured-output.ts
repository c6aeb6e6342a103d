import type { JsonSchema } from "../contract/json.ts";
import { findJson, type Reading } from "./json-in-text.ts";
import { toPortable } from "./portable-schema.ts";
import { admits, isRecord, literalsOf, propertiesOf, requiredOf, type ShapesOf, shapeFinder } from "./schema-shapes.ts";

export { withoutThinking } from "./json-in-text.ts";

export interface StructuredOutput {
  /** A form of the schema that every provider takes, if it has one. */
  responseSchema: JsonSchema | undefined;
  /** For the system message. Some providers drop the schema, and none is sent its bounds. */
  instruction: string;
  /** Finds the reply's JSON and gives it the original schema's form. It neither repairs nor validates. */
  read: (text: string) => Reading;
}

export function structuredOutput(schema: JsonSchema): StructuredOutput {
  const shapesOf = shapeFinder(schema);
  const rootShapes = shapesOf(schema);
  const portable = toPortable(schema, false);
  // Strict modes want an object at the root.
  const envelope = portable && portable.type !== "object" ? unusedName(rootShapes) : undefined;
  const wrap = (inner: JsonSchema | undefined): JsonSchema | undefined =>
    envelope
      ? { type: "object", properties: { [envelope]: inner }, required: [envelope], additionalProperties: false }
      : inner;
  const shown = portable ? wrap(toPortable(schema, true)) : { ...schema, $schema: undefined };

  const allows = (type: string): boolean => rootShapes.some((shape) => admits(shape, type));
  const expected = { arrays: allows("array"), scalars: ["string", "number", "boolean", "null"].some(allows) };
  const restore = (sent: unknown): unknown => {
    const isWrapped = envelope && isRecord(sent) && Object.hasOwn(sent, envelope) && Object.keys(sent).length === 1;
    const value = isWrapped ? sent[envelope] : sent;
    dropPlaceholders(value, rootShapes, shapesOf);
    return value;
  };

  return {
    responseSchema: wrap(portable),
    instruction: `Give your answer as one JSON value and nothing else. It must match this JSON Schema:\n${JSON.stringify(shown)}`,
    read: (text) => findJson(text, expected, restore),
  };
}

/** The envelope's field must not be one of the answer's own, or a bare answer could pass for a wrapped one. */
function unusedName(shapes: JsonSchema[]): string {
  let name = "value";
  while (shapes.some((shape) => Object.hasOwn(propertiesOf(shape), name))) name += "_";
  return name;
}

/** Deletes each null that stands for an absent field: one that is optional, and can't be null. */
function dropPlaceholders(value: unknown, shapes: JsonSchema[], shapesOf: ShapesOf): void {
  if (typeof value !== "object" || value === null || shapes.length === 0) return;
  const spread = (schemas: unknown[]): JsonSchema[] => [...new Set(schemas.flatMap(shapesOf))];

  if (!isRecord(value)) {
    const lists = shapes.filter((shape) => admits(shape, "array")).map(({ items }) => items ?? true);
    const uniform = lists.some(Array.isArray) ? undefined : spread(lists);
    (value as unknown[]).forEach((item, index) => {
      dropPlaceholders(
        item,
        uniform ?? spread(lists.map((items) => (Array.isArray(items) ? items[index] : items))),
        shapesOf,
      );
    });
    return;
  }

  const owners = likeliest(value, shapes, shapesOf);
  for (const [name, field] of Object.entries(value)) {
    if (typeof field !== "object") continue;
    const declaring = owners.filter((owner) => Object.hasOwn(propertiesOf(owner), name));
    const fieldShapes = spread(
      declaring.length > 0
        ? declaring.map((owner) => propertiesOf(owner)[name])
        : owners.map((owner) => owner.additionalProperties),
    );
    if (field !== null) dropPlaceholders(field, fieldShapes, shapesOf);
    else if (
      declaring.some((owner) => !requiredOf(owner).includes(name)) &&
      !fieldShapes.some((shape) => admits(shape, "null"))
    ) {
      delete value[name];
    }
  }
}

/** The members of a union that an object may be meant as, going by its discriminators and then by its field names. */
function likeliest(value: Record<string, unknown>, shapes: JsonSchema[], shapesOf: ShapesOf): JsonSchema[] {
  if (shapes.length === 1) return shapes;
  const fits = (shape: JsonSchema, name: string): boolean =>
    Object.hasOwn(value, name) &&
    shapesOf(propertiesOf(shape)[name] ?? true).some((field) => literalsOf(field)?.includes(value[name]) ?? true);
  const possible = shapes.filter(
    (shape) => admits(shape, "object") && requiredOf(shape).every((name) => fits(shape, name)),
  );
  const exact = possible.filter((shape) =>
    Object.keys(value).every((name) => Object.hasOwn(propertiesOf(shape), name)),
  );
  return exact.length > 0 ? exact : possible;
}
