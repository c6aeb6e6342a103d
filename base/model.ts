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

/** Bytes, base64, a data URL, or a URL. */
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
/** Text, an image or a file in a tool's result. `data` is base64. */
export type OutputItem =
  | TextPart
  | (Annotated & { type: "image-data"; data: string; mediaType: string })
  | (Annotated & { type: "file-data"; data: string; mediaType: string; filename?: string })
  | (Annotated & { type: "image-url"; url: string })
  | (Annotated & { type: "file-url"; url: string; mediaType?: string });
export type ToolOutput =
  | { type: "text" | "error-text"; value: string }
  | { type: "json" | "error-json"; value: Json }
  | { type: "content"; value: OutputItem[] };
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
  strict?: boolean;
  inputExamples?: { input: unknown }[];
  providerOptions?: ProviderOptions;
  /** Set for a tool that a provider defines. It is sent in place of all the above but the name. */
  provider?: { id: string; args: Record<string, unknown> };
}

export type ToolChoice = "auto" | "none" | "required" | { tool: string };

export interface ModelSettings {
  maxOutputTokens?: number;
  temperature?: number;
  topP?: number;
  seed?: number;
  stopSequences?: string[];
  providerOptions?: ProviderOptions;
  /** `false` keeps Pawl from turning on Anthropic's prompt cache. */
  promptCache?: boolean;
}

/** The input tokens of some messages: a fair guess, and the most that they can be. */
export interface TokenTally {
  fair: number;
  most: number;
}

export interface ModelRequest extends ModelSettings {
  messages: Message[];
  /** What is known of `messages` already, so that a long conversation needn't be gone through again. */
  known?: {
    tokens: TokenTally;
    callIds: ReadonlySet<string>;
    /** The messages from `bodyAt` to `bodyEnd` are those of the last request with this `body`, and any new ones. */
    body: object;
    bodyAt: number;
    bodyEnd: number;
  };
  tools?: ToolDefinition[];
  toolChoice?: ToolChoice;
  /** Sent as it is. `structuredOutput` makes one that every provider takes. */
  responseSchema?: JsonSchema;
}

/** A page or a document that a reply cites. */
export type Source =
  | { type: "url"; url: string; title?: string }
  | { type: "document"; title: string; mediaType: string; filename?: string };

/**
 * A complete reply, as plain JSON. A tool call that the client should run has a unique, non-empty id, and its
 * `input` is the model's argument text, unparsed.
 */
export interface ModelReply {
  content: AssistantPart[];
  /** The provider stopped in the middle of a long turn, and goes on when it is sent this reply back. */
  paused?: boolean;
  /** Only of a reply that was streamed to readers. They are never sent back to a model. */
  sources?: Source[];
}

/** The parts of a usage that providers price differently. Each is left out when it is zero or not reported. */
export interface TokenShares {
  /** Part of `inputTokens`. */
  cacheReadTokens?: number;
  /** Part of `inputTokens`. */
  cacheWriteTokens?: number;
  /** The part of `cacheWriteTokens` that is kept for an hour. */
  cacheWrite1hTokens?: number;
  /** Part of `outputTokens`. */
  reasoningTokens?: number;
}

export interface TokenUsage extends TokenShares {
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
  /** The provider is well, and turned the request away unbilled because it has too many. */
  isBusy?: boolean;
  /** Given where the provider refused the request for its output limit. */
  outputRoom?: OutputRoom;
  /** The model's context window in tokens, where the provider names it in refusing a request as too large. */
  window?: number;
  /** The call timed out on a model that was at work, as it would again. */
  neededMoreTime?: boolean;
}

/** The most output, thinking included, that fits: in the model's own limit, or beside this prompt. */
export interface OutputRoom {
  tokens: number;
  of: "model" | "context";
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

export function partsOf({ content }: Message): Exclude<Message["content"], string> {
  return typeof content === "string" ? [] : content;
}

/** The ids of the tool calls and results in some messages. */
export function callIdsIn(messages: Message[]): string[] {
  return messages.flatMap((message) =>
    partsOf(message).flatMap((part) => ("toolCallId" in part ? part.toolCallId : [])),
  );
}

/** A tool's result as text, with its files only named. */
export function textOfOutput(output: ToolOutput): string {
  if (output.type !== "content")
    return typeof output.value === "string" ? output.value : (JSON.stringify(output.value) ?? "");
  const named = (item: OutputItem): string => `[${"mediaType" in item ? item.mediaType : item.type}]`;
  return output.value.map((item) => (item.type === "text" ? item.text : named(item))).join("\n");
}
