import { MAX_CALLS_PER_REPLY, MAX_NESTING, MAX_PAYLOAD_BYTES } from "../base/limits.ts";
import {
  type AssistantPart,
  callIdsIn,
  type ModelFailure,
  type ModelOutcome,
  type ModelReply,
  type ModelRequest,
  type ToolCallPart,
  type ToolOutput,
  toolCallsOf,
} from "../base/model.ts";
import type { Draft } from "./draft.ts";
import { spanAt } from "./json-span.ts";
import type { SpecContent, SpecFileData } from "./model-spec.ts";
import { usageOf } from "./usage.ts";

const malformed = (message: string): ModelFailure => ({ code: "reply_malformed", message });
const TOO_LARGE = `The reply is larger than the limit of ${MAX_PAYLOAD_BYTES / 2 ** 20} MB.`;

// Raw finish reasons that the adapters pass off as `stop`, `other` or `error`.
const MALFORMED_FINISH = /^(?:schema_enforcement_failed|malformed_\w+|unexpected_tool_call)$/i;
const UNFINISHED = /^(?:pause_turn|compaction|error|network_error|abort|insufficient_system_resource)$/;
const CUT_OFF = /^(?:max_tokens|model_length|model_context_window_exceeded)$/;
const FILTERED = /^(?:refusal|sensitive|content_filter\b.*)$/;

/** Decides whether what arrived is a whole reply. Nothing of any other reply is handed on. */
export function conclude(draft: Draft, request: ModelRequest): ModelOutcome {
  const usage = usageOf(draft.usage, request, draft.bytes);
  const reachedLimit = usage.outputTokens >= (request.maxOutputTokens ?? Infinity);
  const unfinished = isPaused(draft) ? undefined : faultInFinish(draft, reachedLimit);
  if (unfinished) return { ok: false, failure: unfinished, usage };

  const reply: ModelReply = { content: draft.content.flatMap(toParts) };
  const calls = toolCallsOf(reply);
  if (isPaused(draft)) reply.paused = true;
  const failure = faultInSize(reply, draft) ?? faultInCalls(calls) ?? faultInChoice(reply, request);
  if (failure) return { ok: false, failure, usage };
  if (calls.length > 0) makeIdsUnique(calls, request.known?.callIds ?? new Set(callIdsIn(request.messages)));
  return { ok: true, reply, usage };
}

/** A turn that was paused in the provider's own tools. One with a call for the client is just unfinished. */
function isPaused({ finish, content }: Draft): boolean {
  return finish?.raw === "pause_turn" && !content.some((part) => part.type === "tool-call" && !part.providerExecuted);
}

function faultInFinish({ finish, refused, bytes }: Draft, reachedLimit: boolean): ModelFailure | undefined {
  const raw = finish?.raw ?? "";
  if (bytes > MAX_PAYLOAD_BYTES) return malformed(TOO_LARGE);
  if (refused || finish?.unified === "content-filter" || FILTERED.test(raw)) {
    return { code: "model_refused", message: "The model refused, or the provider's content filter stopped it." };
  }
  if (finish?.unified === "length" || CUT_OFF.test(raw) || (reachedLimit && finish?.unified === "other")) {
    return {
      code: "reply_cut_off",
      message: "The reply stopped at the length limit. Raise maxOutputTokens, or ask for less.",
    };
  }
  if (MALFORMED_FINISH.test(raw)) return malformed("The provider reports that the model's output is malformed.");
  if (finish?.unified === "interrupted" || finish?.unified === "error" || UNFINISHED.test(raw)) {
    return { code: "reply_interrupted", message: "The reply ended before the model had finished." };
  }
  return undefined;
}

function faultInSize(reply: ModelReply, { bytes }: Draft): ModelFailure | undefined {
  // Escaping makes at most six bytes of one, so the usual reply needn't be serialised to be measured.
  const isPlain = reply.content.every((part) => part.type !== "file" && part.type !== "tool-result");
  if (isPlain && bytes < MAX_PAYLOAD_BYTES / 8) return undefined;
  return Buffer.byteLength(JSON.stringify(reply)) > MAX_PAYLOAD_BYTES ? malformed(TOO_LARGE) : undefined;
}

function faultInCalls(calls: ToolCallPart[]): ModelFailure | undefined {
  if (calls.length > MAX_CALLS_PER_REPLY) {
    return malformed(`The reply has ${calls.length} tool calls, and the limit is ${MAX_CALLS_PER_REPLY}.`);
  }
  if (calls.some((call) => spanAt(call.input as string, 0).depth > MAX_NESTING)) {
    return malformed(`A tool call's arguments are nested deeper than the limit of ${MAX_NESTING} levels.`);
  }
  return undefined;
}

function faultInChoice({ content, paused }: ModelReply, { tools, toolChoice }: ModelRequest): ModelFailure | undefined {
  if (!tools?.length || paused) return undefined;
  // Those that the provider ran itself count too.
  const calls = content.filter((part) => part.type === "tool-call");
  // Some providers quietly treat these choices as `auto`.
  if (toolChoice === "required" && calls.length === 0) {
    return { code: "tool_choice_ignored", message: "The model had to call a tool, and called none." };
  }
  if (typeof toolChoice === "object" && !calls.some((call) => call.toolName === toolChoice.tool)) {
    return { code: "tool_choice_ignored", message: `The model had to call ${toolChoice.tool}, and did not.` };
  }
  return undefined;
}

/** A result finds its call by id, and some providers send no id, or the same one on every turn. */
function makeIdsUnique(calls: ToolCallPart[], earlier: ReadonlySet<string>): void {
  const own = new Set<string>();
  const isFree = (id: string): boolean => Boolean(id) && !earlier.has(id) && !own.has(id);
  let serial = earlier.size;
  for (const call of calls) {
    // Nine letters and digits: the only form that Mistral takes back.
    while (!isFree(call.toolCallId)) call.toolCallId = `call${String(++serial).padStart(5, "0")}`;
    own.add(call.toolCallId);
  }
}

function toParts(content: SpecContent): AssistantPart[] {
  const part = toPart(content);
  if (!part) return [];
  // Reasoning signatures live here, and providers want them back on the next turn.
  if (content.providerMetadata) part.providerOptions = plain(content.providerMetadata);
  return [part];
}

function toPart(content: SpecContent): AssistantPart | undefined {
  switch (content.type) {
    case "text":
    case "reasoning":
      return content.text || content.providerMetadata ? { type: content.type, text: content.text } : undefined;
    // Version 4's two new parts mean something only to their provider, which wants them back.
    case "custom":
      return { type: content.type, kind: content.kind } as never;
    case "file":
    case "reasoning-file":
      return { type: content.type as "file", mediaType: content.mediaType, data: fileText(content.data) };
    case "tool-call": {
      const { toolCallId, toolName, input, providerExecuted } = content;
      // A tool without parameters is called with no text at all.
      return {
        type: "tool-call",
        toolCallId,
        toolName,
        input: input?.trim() ? input : "{}",
        ...(providerExecuted && { providerExecuted }),
      };
    }
    case "tool-result": {
      const { toolCallId, toolName, result, isError, preliminary } = content;
      if (preliminary) return undefined;
      const output: ToolOutput =
        typeof result === "string" && !isError
          ? { type: "text", value: result }
          : { type: isError ? "error-json" : "json", value: plain(result ?? null) };
      return { type: "tool-result", toolCallId, toolName, output };
    }
    default:
      return undefined;
  }
}

function fileText(data: SpecFileData): string {
  if (typeof data === "string") return data;
  if (data instanceof Uint8Array) return Buffer.from(data).toString("base64");
  return data.type === "url" ? String(data.url) : fileText(data.data);
}

function plain<T>(value: T): T {
  return JSON.parse(JSON.stringify(value)) as T;
}
