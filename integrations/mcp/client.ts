import { z } from "zod";
import { type JsonSchema, withoutGaps } from "../../base/json.ts";
import type { ToolRun } from "../../tools/tool.ts";

/** A connected `Client` from `@modelcontextprotocol/client` 2.x or `@modelcontextprotocol/sdk` 1.x. */
export interface McpClient {
  readonly transport: unknown;
  listTools(...args: never[]): Promise<unknown>;
  callTool(...args: never[]): Promise<unknown>;
}

export interface McpDefinition {
  name: string;
  description?: string;
  inputSchema: JsonSchema;
  outputSchema?: unknown;
}

export interface McpPage {
  tools: McpDefinition[];
  nextCursor?: string;
}

export interface McpResult {
  content?: { type: string; [field: string]: unknown }[];
  structuredContent?: unknown;
  isError?: boolean;
}

interface McpProgress {
  progress: number;
  total?: number;
  message?: string;
}

interface RequestOptions {
  signal: AbortSignal;
  timeout?: number;
  cacheMode?: "refresh";
  onprogress?(notice: McpProgress): void;
}

interface Version1 {
  request(request: object, schema: unknown, options: RequestOptions): Promise<McpPage>;
  callTool(params: object, schema: undefined, options: RequestOptions): Promise<McpResult>;
}

interface Version2 {
  listTools(params: object | undefined, options: RequestOptions): Promise<McpPage>;
  callTool(params: object, options: RequestOptions): Promise<McpResult>;
}

/** The longest that a timer can wait. The tool's own deadline aborts the call, so the client's 60 s must not. */
const NO_TIMEOUT_MS = 2 ** 31 - 1;

const pageSchema = z.object({
  tools: z.array(
    z.looseObject({
      name: z.string(),
      description: z.string().optional(),
      inputSchema: z.looseObject({ type: z.literal("object") }),
    }),
  ),
  nextCursor: z.string().optional(),
});

export const isVersion2 = (client: object): client is Version2 => "getNegotiatedProtocolVersion" in client;

/** 1.x never stops listening to a signal, and would cancel requests that ended long ago. So each gets its own. */
async function following<T>(signal: AbortSignal | undefined, send: (signal: AbortSignal) => Promise<T>): Promise<T> {
  signal?.throwIfAborted();
  const own = new AbortController();
  const abort = (): void => own.abort(signal?.reason);
  signal?.addEventListener("abort", abort);
  try {
    return await send(own.signal);
  } finally {
    signal?.removeEventListener("abort", abort);
  }
}

export function listPage(client: object, cursor: string | undefined, wanted?: AbortSignal): Promise<McpPage> {
  const params = cursor === undefined ? undefined : { cursor };
  return following(wanted, (signal) =>
    // 2.x may answer from a cache, which would hide a changed tool. 1.x's listTools compiles every output schema
    // again on each call, and keeps them all.
    isVersion2(client)
      ? client.listTools(params, { signal, cacheMode: "refresh" })
      : (client as Version1).request({ method: "tools/list", params }, pageSchema, { signal }),
  );
}

export function callTool(
  client: object,
  params: object,
  { signal: wanted, progress: report }: Pick<ToolRun, "signal" | "progress">,
): Promise<McpResult> {
  const onprogress = ({ progress, total, message }: McpProgress): void =>
    report(withoutGaps({ progress, total, message }));
  return following(wanted, (signal) =>
    isVersion2(client)
      ? client.callTool(params, { signal, timeout: NO_TIMEOUT_MS, onprogress })
      : (client as Version1).callTool(params, undefined, { signal, timeout: NO_TIMEOUT_MS, onprogress }),
  );
}
