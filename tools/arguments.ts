import { isObject, type JsonSchema, withoutGaps } from "../base/json.ts";
import { dropPlaceholders, unusedName } from "../base/placeholders.ts";
import { resolveRef, shapeFinder } from "../base/schemas/schema-shapes.ts";
import { inPresentDraft, subschemasOf, withNullsSpeltOut } from "./json-schema.ts";

/** How a model is asked for a tool's arguments, and how what it gives is read. */
export interface ArgumentsForm {
  /** An object with `properties` at its root, which is all that providers take. */
  offered: JsonSchema;
  /** Gives the arguments the form of the tool's own schema, in place. It neither repairs nor validates. */
  restore(sent: unknown): unknown;
}

const NOT_AT_ROOT = ["anyOf", "oneOf", "allOf", "not", "enum", "const", "$ref"];

function withRootInlined(schema: JsonSchema): JsonSchema {
  const { $ref, ...rest } = schema;
  const target = typeof $ref === "string" && $ref !== "#" ? resolveRef(schema, $ref) : undefined;
  return isObject(target) ? { ...target, ...rest } : schema;
}

/** Its definitions stay at the root, and its other references follow it into the field. */
function wrapped(schema: JsonSchema, field: string): JsonSchema {
  for (const each of subschemasOf(schema)) {
    if (typeof each.$ref === "string")
      each.$ref = each.$ref.replace(/^#(?=$|\/(?!definitions\/|\$defs\/))/, `#/properties/${field}`);
  }
  const { $schema, definitions, $defs, ...inner } = schema;
  const envelope = { type: "object", properties: { [field]: inner }, required: [field], additionalProperties: false };
  return withoutGaps({ $schema, ...envelope, definitions, $defs });
}

export function argumentsForm(schema: JsonSchema): ArgumentsForm {
  const present = inPresentDraft(schema);
  const withNulls = withNullsSpeltOut(present);
  const shapesOf = shapeFinder(withNulls);
  const shapes = shapesOf(withNulls);
  const root = withRootInlined(present);
  const isPlain = (root.type ?? "object") === "object" && !NOT_AT_ROOT.some((keyword) => keyword in root);
  const field = isPlain ? undefined : unusedName(shapes);
  return {
    offered: field ? wrapped(present, field) : { ...root, type: "object", properties: root.properties ?? {} },
    restore(sent) {
      // A calls stage and a reviewer give the arguments bare, and so may a model.
      const isWrapped = field && isObject(sent) && Object.hasOwn(sent, field) && Object.keys(sent).length === 1;
      const value = isWrapped ? sent[field] : sent;
      dropPlaceholders(value, shapes, shapesOf);
      return value;
    },
  };
}
