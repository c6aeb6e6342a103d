import type { Awaitable } from "../base/awaitable.ts";
import { messageOf, PawlError } from "../base/errors.ts";
import { dig, type JsonSchema, stringify, withoutGaps } from "../base/json.ts";
import { withLazyFields } from "../base/lazy.ts";
import type { Message, ToolDefinition } from "../base/model.ts";
import { isSchema, jsonSchemaOf, type Parsed, type Parser, parse } from "../base/schemas/schema.ts";
import { copyOf } from "../run/stored/encoding.ts";
import { type ArgumentsForm, argumentsForm } from "./arguments.ts";
import { serverSchemas } from "./json-schema.ts";
import { jsonSchemaParser } from "./json-schema-parser.ts";
import {
  type AnyDeferredTool,
  type AnyTool,
  type DynamicTool,
  isSdkTool,
  type OwnTool,
  type SdkTool,
  ToolFailure,
  type ToolRun,
} from "./tool.ts";

/** Every kind of tool in one shape, so that one pipeline serves them all. */
export interface Adapter extends ArgumentsForm {
  /** As the tool declares it. */
  inputSchema: JsonSchema;
  parse: Parser;
  /** For a completion's output. Undefined: anything will do. */
  parseOutput?: Parser;
  run(args: unknown, run: ToolRun, messages: () => Promise<Message[]>): unknown;
  /** The result as the model should see it, in the form of a tool message's output. Undefined: as it is. */
  show?(args: unknown, output: unknown, toolCallId: string): unknown;
  /** What a provider is told besides the name, the description and the schema. */
  extras?: Partial<ToolDefinition>;
}

type Reading = Pick<Adapter, "inputSchema" | "parse" | keyof ArgumentsForm>;

// A dynamic tool is made afresh on each turn, often around the same schema.
const readings = new WeakMap<object, Promise<Reading>>();

function readingOf(input: DynamicTool["input"]): Promise<Reading> {
  let reading = readings.get(input);
  if (!reading) readings.set(input, (reading = readOwn(input)));
  return reading;
}

async function readOwn(input: DynamicTool["input"]): Promise<Reading> {
  if (!isSchema(input))
    return {
      inputSchema: input,
      ...argumentsForm(input),
      parse: await jsonSchemaParser(input, !serverSchemas.has(input)),
    };
  const inputSchema = jsonSchemaOf(input);
  if (!inputSchema)
    throw new PawlError("invalid_definition", "A tool's `input` gives no JSON Schema. Use zod 4.2 or later.");
  // A model can't leave the arguments out, so for a tool that takes none it gives {}.
  const takesNothing = ["void", "undefined"].includes(String(dig(input, "_zod", "def", "type")));
  const form = takesNothing ? { ...argumentsForm({}), restore: () => undefined } : argumentsForm(inputSchema);
  return { inputSchema, ...form, parse: (value) => parse(input, value) };
}

function showOf(source: Pick<SdkTool, "toModelOutput">): Adapter["show"] {
  if (!source.toModelOutput) return undefined;
  return (input, output, toolCallId) => source.toModelOutput?.({ input, output, toolCallId } as never);
}

async function adaptOwn(given: OwnTool): Promise<Adapter> {
  const source = given as AnyDeferredTool;
  const { output } = source;
  return {
    ...(await readingOf(source.input)),
    parseOutput: output && ((value) => parse(output, value)),
    run: (args, info) => source.run?.(args, info),
    show: showOf(source),
  };
}

/** Pawl has a call's arguments only when they are whole, so the tool hears of them just before it runs. */
async function announceInput(source: SdkTool, input: unknown, optionsWith: (more: object) => never): Promise<void> {
  try {
    await source.onInputStart?.(optionsWith({}));
    await source.onInputDelta?.(optionsWith({ inputTextDelta: stringify(input) }));
    await source.onInputAvailable?.(optionsWith({ input }));
  } catch (error) {
    throw new ToolFailure(messageOf(error));
  }
}

function extrasOf({ type, id = "", args = {}, strict, inputExamples, providerOptions }: SdkTool): Adapter["extras"] {
  if (type === "provider") return { provider: { id, args } };
  return withoutGaps({ strict, inputExamples, providerOptions }) as Adapter["extras"];
}

type SdkValidate = (value: unknown) => Awaitable<{ success: true; value: unknown } | { success: false; error: Error }>;

function sdkParser(own: unknown, jsonSchema: JsonSchema, validate: SdkValidate | undefined): Awaitable<Parser> {
  // The SDK would ask the same schema, with no bound on the defects that it collects.
  if (isSchema(own)) return (input) => parse(own, input);
  if (!validate) return jsonSchemaParser(jsonSchema, false);
  return async (input) => {
    const result = await validate(input);
    return result.success
      ? { ok: true, value: result.value }
      : { ok: false, defects: [{ path: [], message: result.error.message }] };
  };
}

async function adaptSdk(source: SdkTool): Promise<Adapter> {
  // Loaded on first need: many programs have no such tool.
  const { asSchema, executeTool } = await import("@ai-sdk/provider-utils");
  const schema = asSchema(source.inputSchema as never);
  const inputSchema = (await schema.jsonSchema) as JsonSchema;
  async function parseOutput(value: unknown): Promise<Parsed> {
    const { jsonSchema, validate } = asSchema(source.outputSchema as never);
    return (await sdkParser(source.outputSchema, (await jsonSchema) as JsonSchema, validate))(value);
  }
  return {
    inputSchema,
    ...argumentsForm(inputSchema),
    extras: extrasOf(source),
    parse: await sdkParser(source.inputSchema, inputSchema, schema.validate),
    parseOutput: source.outputSchema === undefined ? undefined : parseOutput,
    async run(input, info, messages) {
      if (!source.execute) throw new ToolFailure("This tool is the provider's to run, and it did not run it.");
      const sent = await messages();
      const optionsWith = (more: object): never =>
        withLazyFields({ ...info, abortSignal: info.signal, ...more }, { messages: () => copyOf(sent) }) as never;
      await announceInput(source, input, optionsWith);
      const execute = source.execute.bind(source);
      let last: unknown;
      for await (const { type, output } of executeTool({ execute, input, options: optionsWith({}) } as never)) {
        if (type === "preliminary") info.progress(output);
        last = output;
      }
      return last;
    },
    show: showOf(source),
  };
}

const adapters = new WeakMap<AnyTool, Promise<Adapter>>();

export function adapt(source: AnyTool): Promise<Adapter> {
  let adapter = adapters.get(source);
  if (!adapter) adapters.set(source, (adapter = isSdkTool(source) ? adaptSdk(source) : adaptOwn(source)));
  return adapter;
}
