import { PawlError } from "../contract/errors.ts";
import type { JsonSchema } from "../contract/json.ts";
import type { Message } from "../contract/model.ts";
import { isSchema, jsonSchemaOf, type Parser, parse } from "../contract/schema.ts";
import { type AnyTool, type DynamicTool, isSdkTool, type SdkTool, type ToolRun } from "./tool.ts";

/** Every kind of tool in one shape, so that one pipeline serves them all. */
export interface Adapter {
  inputSchema: JsonSchema;
  parse: Parser;
  run(args: unknown, run: ToolRun, messages: () => Promise<Message[]>): unknown;
  /** The result as the model should see it, in the form of a tool message's output. */
  show?(args: unknown, output: unknown, toolCallId: string): unknown;
}

// Both libraries are loaded on first need: most programs use neither.

// A dynamic tool is made afresh on each turn, often around the same schema.
const parsers = new WeakMap<JsonSchema, Promise<Adapter["parse"]>>();

function jsonSchemaParser(schema: JsonSchema): Promise<Adapter["parse"]> {
  let parser = parsers.get(schema);
  if (!parser) parsers.set(schema, (parser = compile(schema)));
  return parser;
}

async function compile(schema: JsonSchema): Promise<Adapter["parse"]> {
  const { Validator } = await import("@cfworker/json-schema");
  const validator = new Validator(structuredClone(schema), "2020-12", false);
  return (input) => {
    const { valid, errors } = validator.validate(input);
    if (valid) return { ok: true, value: input };
    const defects = errors.map(({ instanceLocation, error }) => ({
      path: instanceLocation.split("/").slice(1),
      message: error,
    }));
    return { ok: false, defects };
  };
}

async function adaptOwn(source: DynamicTool): Promise<Adapter> {
  const { input } = source;
  const run: Adapter["run"] = (args, info) => source.run(args, info);
  if (!isSchema(input)) return { inputSchema: input, parse: await jsonSchemaParser(input), run };
  const inputSchema = jsonSchemaOf(input);
  if (!inputSchema)
    throw new PawlError("invalid_definition", "A tool's `input` gives no JSON Schema. Use zod 4.2 or later.");
  return { inputSchema, parse: (value) => parse(input, value), run };
}

async function adaptSdk(source: SdkTool): Promise<Adapter> {
  const { asSchema, executeTool } = await import("@ai-sdk/provider-utils");
  const schema = asSchema(source.inputSchema as never);
  const inputSchema = (await schema.jsonSchema) as JsonSchema;
  const { validate } = schema;
  const { toModelOutput } = source;
  return {
    inputSchema,
    parse: !validate
      ? await jsonSchemaParser(inputSchema)
      : async (input) => {
          const result = await validate(input);
          return result.success
            ? { ok: true, value: result.value }
            : { ok: false, defects: [{ path: [], message: result.error.message }] };
        },
    async run(input, info, messages) {
      const options = { ...info, abortSignal: info.signal, messages: await messages() };
      let last: unknown;
      for await (const { output } of executeTool({ execute: source.execute?.bind(source), input, options } as never))
        last = output;
      return last;
    },
    show: toModelOutput && ((input, output, toolCallId) => toModelOutput({ input, output, toolCallId } as never)),
  };
}

const adapters = new WeakMap<AnyTool, Promise<Adapter>>();

export function adapt(source: AnyTool): Promise<Adapter> {
  let adapter = adapters.get(source);
  if (!adapter) adapters.set(source, (adapter = isSdkTool(source) ? adaptSdk(source) : adaptOwn(source)));
  return adapter;
}
