import { isObject } from "../../base/json.ts";
import { describeDefects, type Parser } from "../../base/schemas/schema.ts";
import { serverSchemas } from "../../tools/json-schema.ts";
import { jsonSchemaParser } from "../../tools/json-schema-parser.ts";
import type { McpDefinition, McpResult } from "./client.ts";

const parsers = new WeakMap<object, Promise<Parser>>();

/** Throws a plain error, since the server has acted: a read fails, and a write's outcome is unknown. */
export async function assertOutput({ outputSchema }: McpDefinition, { structuredContent }: McpResult): Promise<void> {
  if (!isObject(outputSchema)) return;
  if (structuredContent === undefined)
    throw new Error("The MCP tool has an output schema, but its result has no structured content.");
  let parser = parsers.get(outputSchema);
  if (!parser) {
    serverSchemas.add(outputSchema);
    parsers.set(outputSchema, (parser = jsonSchemaParser(outputSchema, false)));
  }
  const parsed = await (await parser)(structuredContent);
  if (!parsed.ok)
    throw new Error(`The MCP result does not match its output schema. ${describeDefects(parsed.defects, "result")}`);
}
