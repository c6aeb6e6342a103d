import { z } from "zod";
import type { Awaitable } from "../../base/awaitable.ts";
import { PawlError } from "../../base/errors.ts";
import { lazy } from "../../base/lazy.ts";
import { callable, optionsOf, validate } from "../../base/options.ts";
import type { Unlisted } from "../../tools/inference.ts";
import { serverSchemas } from "../../tools/json-schema.ts";
import { risksSchema } from "../../tools/schemas.ts";
import { type DynamicTool, type Risks, ToolFailure, type ToolPolicy, type ToolRun } from "../../tools/tool.ts";
import { callTool, isVersion2, type McpClient, type McpDefinition, type McpResult } from "./client.ts";
import { type Listed, listTools } from "./listing.ts";
import { assertOutput } from "./output-schema.ts";
import { errorTextOf, modelOutputOf, toolOutputOf, withoutRoundedCopy } from "./result.ts";

export type { McpClient, McpResult };

/** Where a server finds the call's idempotency key, in the request's `_meta`. */
export const IDEMPOTENCY_KEY = "pawl/idempotencyKey";

/** A result that the server marked `isError`. */
export interface McpToolError {
  tool: string;
  text: string;
  result: McpResult;
}

/** Tools are named here as the server names them, without the prefix. */
export interface McpOptions {
  /** A tool that is left out counts as external, and goes to a person. The server's annotations count for nothing. */
  risks?: Risks;
  /** Offers these tools and no others. */
  only?: readonly string[];
  /** Goes before each name, to keep two servers' tools apart. */
  prefix?: string;
  /** Return `true` for an error that proves that nothing happened. After any other, a write's outcome is unknown. */
  hadNoEffect?(this: void, error: McpToolError): Awaitable<boolean>;
  /** Stops the listing. Each call has a signal of its own. */
  signal?: AbortSignal;
}

const NOT_VALID = "The call to mcpTools is not valid.";

const optionsSchema = lazy(() =>
  optionsOf<McpOptions>({
    risks: risksSchema(),
    only: z.array(z.string()).optional(),
    prefix: z.string().optional(),
    hadNoEffect: callable().optional(),
    signal: z.instanceof(AbortSignal).optional(),
  }),
);

/** By the output that each became. A result can hold more for the model than its receipt keeps. */
const results = new WeakMap<object, McpResult>();

async function call(
  client: McpClient,
  definition: McpDefinition,
  args: unknown,
  run: ToolRun,
  { hadNoEffect }: McpOptions,
): Promise<unknown> {
  if (!client.transport) throw new ToolFailure("The MCP server is not connected, so the call was not sent.");
  const { name } = definition;
  const result = await callTool(
    client,
    { name, arguments: args, _meta: { [IDEMPOTENCY_KEY]: run.idempotencyKey } },
    run,
  );
  if (!result.isError) {
    // 1.x checks only the results of tools that it has listed itself.
    if (!isVersion2(client)) await assertOutput(definition, result);
    const exact = withoutRoundedCopy(result);
    const output = toolOutputOf(exact);
    if (typeof output === "object" && output !== null) results.set(output, exact);
    return output;
  }
  // Servers answer with isError for whatever their handler throws, be that before its work or after it. A plain
  // error fails a read, and leaves a write unknown.
  const text = errorTextOf(result);
  throw (await hadNoEffect?.({ tool: name, text, result })) === true ? new ToolFailure(text) : new Error(text);
}

function toolOf(client: McpClient, { definition, hash }: Listed, options: McpOptions): DynamicTool {
  const { name, description, inputSchema } = definition;
  const { risks = {} } = options;
  serverSchemas.add(inputSchema);
  const declared = Object.hasOwn(risks, name) ? risks[name] : undefined;
  const policy: Partial<ToolPolicy> = typeof declared === "string" ? { risk: declared } : { ...declared };
  return {
    ...policy,
    thirdParty: policy.thirdParty ?? true,
    version: policy.version === undefined ? hash : `${policy.version}:${hash}`,
    description,
    input: inputSchema,
    run: (args, run) => call(client, definition, args, run, options),
    toModelOutput({ output }) {
      const result = results.get(output as object);
      return result && modelOutputOf(result);
    },
  };
}

/** The server's tools as they are now. Call it in `dynamicTools` to follow the server, or once for `tools`. */
export async function mcpTools(
  client: McpClient,
  options: McpOptions = {},
): Promise<Record<string, DynamicTool> & Unlisted> {
  if (typeof client?.callTool !== "function")
    throw new PawlError("invalid_argument", `${NOT_VALID} Its first argument must be a connected MCP Client.`);
  validate(optionsSchema(), options, NOT_VALID, { code: "invalid_argument" });
  const { only, prefix = "", signal } = options;
  const tools = new Map<string, DynamicTool>();
  for (const listed of await listTools(client, signal)) {
    const { name } = listed.definition;
    if (only && !only.includes(name)) continue;
    if (tools.has(prefix + name)) {
      throw new PawlError(
        "invalid_definition",
        `The MCP server defines ${JSON.stringify(name)} in two ways. Fix the server, or leave that tool out with \`only\`; none of its tools is offered.`,
      );
    }
    tools.set(prefix + name, toolOf(client, listed, options));
  }
  return Object.fromEntries(tools);
}
