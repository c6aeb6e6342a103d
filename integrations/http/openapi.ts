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

/** A schema's references to its own parts have to follow it into the document. */
function inputOf({ definition }: Workflow, home: string): JsonSchema {
  const options = { target: "draft-2020-12", libraryOptions: { unrepresentable: "any" } };
  const schema = definition.options.input["~standard"].jsonSchema?.input(options) ?? {};
  return JSON.parse(JSON.stringify(schema), (key, value: unknown) =>
    key === "$ref" && typeof value === "string" ? value.replace(/^#/, home) : value,
  );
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

function operationOf({ id, summary, path, query, headers, responses }: Endpoint, body?: JsonSchema): unknown {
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
        typeof content === "object"
          ? {
              [content === problemSchema ? "application/problem+json" : "application/json"]: {
                schema: described(content),
              },
            }
          : content && { [content]: {} },
    },
  ]);
  return {
    operationId: id,
    summary,
    parameters: [...inPath, ...parametersOf(query, "query"), ...parametersOf(headers, "header")],
    requestBody: body && { required: true, content: { "application/json": { schema: body } } },
    responses: { ...Object.fromEntries(answers), default: { $ref: "#/components/responses/Problem" } },
  };
}

function documentOf(endpoints: Endpoint[], { basePath, exposed }: Settings): unknown {
  const paths: Record<string, unknown> = {};
  const schemas: Record<string, JsonSchema> = {};
  for (const each of endpoints) {
    const body = each.body && described(each.body);
    if (each !== startRun) {
      paths[each.path] = { [methodOf(each).toLowerCase()]: operationOf(each, body) };
      continue;
    }
    // Each workflow gets a path of its own, so that a generated client knows its input.
    for (const [id, workflow] of exposed) {
      const home = `#/components/schemas/${id}.input`;
      schemas[`${id}.input`] = inputOf(workflow, home);
      const own = { ...each, id: `start_${id}`, path: each.path.replace("{workflow}", id) };
      paths[own.path] = {
        post: operationOf(own, { ...body, properties: { ...body?.properties, input: { $ref: home } } }),
      };
    }
  }
  const problem = { "application/problem+json": { schema: described(problemSchema) } };
  return {
    openapi: "3.1.0",
    info: { title: "Pawl", version: "1", description: "Every call needs the host application's login." },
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
