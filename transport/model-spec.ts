import type { Json, JsonSchema } from "../base/json.ts";
import type { ProviderOptions, ToolDefinition } from "../base/model.ts";

// The share of the AI SDK's language model specification, v3 and v4, that Pawl relies on. Structural types keep
// Pawl from pinning its users to one version of the SDK.

export interface SpecMessage {
  role: "system" | "user" | "assistant" | "tool";
  content: string | { type: string; [field: string]: unknown }[];
  providerOptions?: ProviderOptions;
}

/** A function has an `inputSchema`, and a provider's own tool an `id` and `args`. */
export interface SpecTool extends Partial<Omit<ToolDefinition, "provider">> {
  type: "function" | "provider";
  name: string;
  id?: string;
  args?: Record<string, unknown>;
}

export interface SpecOptions {
  prompt: SpecMessage[];
  tools?: SpecTool[];
  toolChoice?: { type: "auto" | "none" | "required" } | { type: "tool"; toolName: string };
  responseFormat?: { type: "json"; schema?: JsonSchema };
  maxOutputTokens?: number;
  temperature?: number;
  topP?: number;
  seed?: number;
  stopSequences?: string[];
  providerOptions?: ProviderOptions;
  includeRawChunks?: boolean;
  headers?: Record<string, string>;
  abortSignal?: AbortSignal;
}

interface Annotated {
  providerMetadata?: ProviderOptions;
}

/** Bare in v3, tagged in v4. */
export type SpecFileData =
  string | Uint8Array | { type: "data"; data: string | Uint8Array } | { type: "url"; url: URL };

export type SpecText = Annotated & { type: "text" | "reasoning"; text: string };

type SpecWholePart = Annotated &
  (
    | { type: "custom"; kind: string }
    | { type: "source"; sourceType: string; url?: string; title?: string; mediaType?: string; filename?: string }
    | { type: "file" | "reasoning-file"; mediaType: string; data: SpecFileData }
    | { type: "tool-call"; toolCallId: string; toolName: string; input: string; providerExecuted?: boolean }
    | {
        type: "tool-result";
        toolCallId: string;
        toolName: string;
        result: Json;
        isError?: boolean;
        preliminary?: boolean;
      }
  );

export type SpecContent = SpecText | SpecWholePart;

export interface SpecFinishReason {
  unified: "stop" | "length" | "content-filter" | "tool-calls" | "error" | "interrupted" | "other";
  raw?: string;
}

export interface SpecUsage {
  inputTokens?: { total?: number; cacheRead?: number; cacheWrite?: number };
  outputTokens?: { total?: number; reasoning?: number };
  raw?: Record<string, unknown>;
}

export interface SpecResult {
  content: SpecContent[];
  finishReason?: SpecFinishReason;
  usage?: SpecUsage;
  response?: { body?: unknown };
}

export type SpecStreamPart =
  | SpecWholePart
  | (Annotated & { type: `${"text" | "reasoning"}-${"start" | "end"}`; id: string })
  | (Annotated & { type: "text-delta" | "reasoning-delta"; id: string; delta: string })
  | { type: "tool-input-delta"; id: string; delta: string }
  | { type: "finish"; finishReason: SpecFinishReason; usage: SpecUsage }
  | { type: "raw"; rawValue: unknown }
  | { type: "error"; error: unknown };

export interface SpecModel {
  doGenerate(options: SpecOptions): PromiseLike<SpecResult>;
  doStream(options: SpecOptions): PromiseLike<{ stream: ReadableStream<SpecStreamPart>; response?: unknown }>;
}
