import { z } from "zod";
import type { JsonSchema } from "../../base/json.ts";
import type { Workflow } from "../../workflow/definition.ts";
import { type Endpoint, endpoint, methodOf } from "./endpoint.ts";
import { json } from "./json.ts";
import type { Settings } from "./options.ts";
import { problemSchema } from "./problems.ts";
import { startRun } from "./runs.ts";

type ObjectSchema = JsonSchema & { properties?: Record<string, JsonSchema>; required?: string[] };

// As an input, an object allows further fields, which callers with more detail are sent.
function described(schema: z.ZodType): ObjectSchema {
  return { ...z.toJSONSchema(schema, { io: "input" }), $schema: undefined } as ObjectSchema;
}

type Schemas = Record<string, JsonSchema>;

/** Makes a schema one of the document's components. Its references to its own parts have to follow it there. */
function hoist(schemas: Schemas, name: string, schema: JsonSchema): JsonSchema {
  const home = `#/components/schemas/${name}`;
  schemas[name] = JSON.parse(JSON.stringify(schema), (key, value: unknown) =>
    key === "$ref" && typeof value === "string" ? value.replace(/^#/, home) : value,
  );
  return { $ref: home };
}

function inputOf({ definition }: Workflow): JsonSchema {
  const options = { target: "draft-2020-12", libraryOptions: { unrepresentable: "any" } };
  return definition.options.input["~standard"].jsonSchema?.input(options) ?? {};
}

function contentOf(schemas: Schemas, name: string, content: z.ZodType): unknown {
  const schema = described(content);
  const type = content === problemSchema ? "application/problem+json" : "application/json";
  return { [type]: { schema: "$defs" in schema ? hoist(schemas, name, schema) : schema } };
}

function parametersOf(schema: z.ZodType | undefined, position: string): unknown[] {
  const { properties = {}, required = [] } = schema ? described(schema) : {};
  return Object.entries(properties).map(([name, property]) => ({
    name,
    in: position,
    required: required.includes(name) || undefined,
    schema: property,
  }));
}

function operationOf(
  schemas: Schemas,
  { id, summary, path, query, headers, responses, isOpen }: Endpoint,
  body?: JsonSchema,
): unknown {
  const inPath = [...path.matchAll(/{(\w+)}/g)].map(([, name]) => ({
    name,
    in: "path",
    required: true,
    schema: { type: "string" },
  }));
  const answers = Object.entries(responses).map(([status, [description, content]]) => [
    status,
    {
      description,
      content:
        typeof content === "object" ? contentOf(schemas, `${id}.${status}`, content) : content && { [content]: {} },
    },
  ]);
  return {
    operationId: id,
    summary,
    security: isOpen ? [] : undefined,
    parameters: [...inPath, ...parametersOf(query, "query"), ...parametersOf(headers, "header")],
    requestBody: body && { required: true, content: { "application/json": { schema: body } } },
    responses: { ...Object.fromEntries(answers), default: { $ref: "#/components/responses/Problem" } },
  };
}

function documentOf(endpoints: Endpoint[], { basePath, exposed }: Settings): unknown {
  const paths: Record<string, unknown> = {};
  const schemas: Schemas = {};
  for (const each of endpoints) {
    const body = each.body && described(each.body);
    if (each !== startRun) {
      paths[each.path] = { [methodOf(each).toLowerCase()]: operationOf(schemas, each, body) };
      continue;
    }
    // Each workflow gets a path of its own, so that a generated client knows its input.
    for (const [id, workflow] of exposed) {
      const input = hoist(schemas, `${id}.input`, inputOf(workflow));
      const own = { ...each, id: `start_${id}`, path: each.path.replace("{workflow}", id) };
      paths[own.path] = {
        post: operationOf(schemas, own, { ...body, properties: { ...body?.properties, input } }),
      };
    }
  }
  const problem = contentOf(schemas, "Problem", problemSchema);
  return {
    openapi: "3.1.0",
    info: {
      title: "Pawl",
      version: "1",
      description: "Every call but a completion needs the host application's login.",
    },
    servers: [{ url: basePath || "/" }],
    paths,
    components: { schemas, responses: { Problem: { description: "A refusal or a fault", content: problem } } },
  };
}

export function openApi(endpoints: Endpoint[]): Endpoint {
  return endpoint({
    id: "getOpenApi",
    summary: "Read this document",
    path: "/openapi.json",
    responses: { 200: ["An OpenAPI 3.1 document", z.object({})] },
    handle: ({ settings }) => json(documentOf(endpoints, settings)),
  });
}
