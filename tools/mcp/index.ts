import { z } from "zod";
import { PawlError } from "../../contract/errors.ts";
import { describeDefects } from "../../contract/schema.ts";
import { risksMistake } from "../mistakes.ts";
import { type DynamicTool, type Risks, ToolFailure, type ToolPolicy, type ToolRun } from "../tool.ts";
import { callTool, type McpClient, type McpResult } from "./client.ts";
import { type Listed, listTools } from "./listing.ts";
import { joinedTextOf, toolOutputOf } from "./result.ts";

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
  hadNoEffect?(this: void, error: McpToolError): boolean;
  /** Stops the listing. Each call has a signal of its own. */
  signal?: AbortSignal;
}

const optionsSchema = z.strictObject({
  risks: z.record(z.string(), z.union([z.enum(["read", "write", "external"]), z.looseObject({})])).optional(),
  only: z.array(z.string()).optional(),
  prefix: z.string().optional(),
  hadNoEffect: z.function().optional(),
  signal: z.instanceof(AbortSignal).optional(),
});

function argumentsMistake(client: McpClient, options: McpOptions): string | undefined {
  if (typeof client?.callTool !== "function") return "Its first argument must be a connected MCP Client.";
  const { error } = optionsSchema.safeParse(options);
  return error ? describeDefects(error.issues, "options") : risksMistake(options.risks);
}

async function call(
  client: McpClient,
  name: string,
  args: unknown,
  { idempotencyKey, signal }: ToolRun,
  { hadNoEffect }: McpOptions,
): Promise<unknown> {
  if (!client.transport) throw new ToolFailure("The MCP server is not connected, so the call was not sent.");
  const result = await callTool(
    client,
    { name, arguments: args, _meta: { [IDEMPOTENCY_KEY]: idempotencyKey } },
    signal,
  );
  if (!result.isError) return toolOutputOf(result);
  // Servers answer with isError for whatever their handler throws, be that before its work or after it. A plain
  // error fails a read, and leaves a write unknown.
  const text = joinedTextOf(result) || "The MCP server reported an error, and gave no reason.";
  throw hadNoEffect?.({ tool: name, text, result }) === true ? new ToolFailure(text) : new Error(text);
}

function toolOf(client: McpClient, { definition, hash }: Listed, options: McpOptions): DynamicTool {
  const { name, description, inputSchema } = definition;
  const { risks = {} } = options;
  const declared = Object.hasOwn(risks, name) ? risks[name] : undefined;
  const policy: Partial<ToolPolicy> = typeof declared === "string" ? { risk: declared } : { ...declared };
  return {
    ...policy,
    thirdParty: policy.thirdParty ?? true,
    version: policy.version === undefined ? hash : `${policy.version}:${hash}`,
    description,
    input: inputSchema,
    run: (args, run) => call(client, name, args, run, options),
  };
}

/** The server's tools as they are now. Call it in `dynamicTools` to follow the server, or once for `tools`. */
export async function mcpTools(client: McpClient, options: McpOptions = {}): Promise<Record<string, DynamicTool>> {
  const mistake = argumentsMistake(client, options);
  if (mistake) throw new PawlError("invalid_argument", `The call to mcpTools is not valid. ${mistake}`);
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
