import type { Json, JsonSchema } from "./json.ts";

/** Any AI SDK language model object, spec v3 or v4. Only the transport looks further inside. */
export interface LanguageModel {
  readonly specificationVersion: "v3" | "v4";
  readonly provider: string;
  readonly modelId: string;
  doGenerate(options: never): PromiseLike<unknown>;
  doStream(options: never): PromiseLike<unknown>;
}

export type ProviderOptions = Record<string, Record<string, Json | undefined>>;

interface Annotated {
  providerOptions?: ProviderOptions;
}

/** Bytes, base64, a data URL, or a URL for the provider to fetch. Pawl itself downloads nothing. */
export type FileData = string | Uint8Array | ArrayBuffer | URL;

export type TextPart = Annotated & { type: "text"; text: string };
export type ImagePart = Annotated & { type: "image"; image: FileData; mediaType?: string };
export type FilePart = Annotated & { type: "file"; data: FileData; mediaType: string; filename?: string };
export type ReasoningPart = Annotated & { type: "reasoning"; text: string };
export type ToolCallPart = Annotated & {
  type: "tool-call";
  toolCallId: string;
  toolName: string;
  input: unknown;
  providerExecuted?: boolean;
};
export type ToolOutput = { type: "text" | "error-text"; value: string } | { type: "json" | "error-json"; value: Json };
export type ToolResultPart = Annotated & {
  type: "tool-result";
  toolCallId: string;
  toolName: string;
  output: ToolOutput;
};

export type AssistantPart = TextPart | FilePart | ReasoningPart | ToolCallPart | ToolResultPart;

/** The same shape as the AI SDK's `ModelMessage`. */
export type Message = Annotated &
  (
    | { role: "system"; content: string }
    | { role: "user"; content: string | (TextPart | ImagePart | FilePart)[] }
    | { role: "assistant"; content: string | AssistantPart[] }
    | { role: "tool"; content: ToolResultPart[] }
  );

export interface ToolDefinition {
  name: string;
  description?: string;
  inputSchema: JsonSchema;
}

export type ToolChoice = "auto" | "none" | "required" | { tool: string };

export interface ModelSettings {
  maxOutputTokens?: number;
  temperature?: number;
  topP?: number;
  seed?: number;
  stopSequences?: string[];
  providerOptions?: ProviderOptions;
}

export interface ModelRequest extends ModelSettings {
  messages: Message[];
  tools?: ToolDefinition[];
  toolChoice?: ToolChoice;
  /** Sent as it is. `structuredOutput` makes one that every provider takes. */
  responseSchema?: JsonSchema;
}

/**
 * A complete reply, as plain JSON. A tool call that the client should run has a unique, non-empty id, and its
 * `input` is the model's argument text, unparsed.
 */
export interface ModelReply {
  content: AssistantPart[];
}

export interface TokenUsage {
  inputTokens: number;
  outputTokens: number;
  /** The provider reported no figure, so this one comes from the length of the text. */
  estimated: boolean;
}

export type ModelFailureCode =
  | "provider_unavailable"
  | "rate_limited"
  | "model_timeout"
  | "reply_interrupted"
  | "reply_cut_off"
  | "reply_malformed"
  | "tool_choice_ignored"
  | "quota_exhausted"
  | "request_too_large"
  | "model_refused"
  | "provider_unauthorized"
  | "provider_rejected"
  | "call_aborted";

/** Failures for which the very same request may well succeed later. */
export const TRANSIENT_FAILURES: ReadonlySet<string> = new Set<ModelFailureCode>([
  "provider_unavailable",
  "rate_limited",
  "model_timeout",
  "reply_interrupted",
]);

export interface ModelFailure {
  code: ModelFailureCode;
  /** Short, and free of the request body and of credentials. */
  message: string;
  retryAfterMs?: number;
}

/** `usage` is what the attempt cost. A provider's definite refusal costs nothing. */
export type ModelOutcome = { usage: TokenUsage } & (
  | { ok: true; reply: ModelReply }
  | { ok: false; failure: ModelFailure }
);

export function textOf(reply: ModelReply): string {
  return reply.content.map((part) => (part.type === "text" ? part.text : "")).join("");
}

export function toolCallsOf(reply: ModelReply): ToolCallPart[] {
  return reply.content.filter((part): part is ToolCallPart => part.type === "tool-call" && !part.providerExecuted);
}
