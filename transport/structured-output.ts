import type { JsonSchema } from "../base/json.ts";
import { isObject } from "../base/json.ts";
import { dropPlaceholders, unusedName } from "../base/placeholders.ts";
import { admits, shapeFinder } from "../base/schemas/schema-shapes.ts";
import { findJson, type Reading } from "./json-in-text.ts";
import { toPortable } from "./portable-schema.ts";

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
    const isWrapped = envelope && isObject(sent) && Object.hasOwn(sent, envelope) && Object.keys(sent).length === 1;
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
