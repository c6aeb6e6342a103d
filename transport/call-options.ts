import type { AssistantPart, FileData, ImagePart, LanguageModel, Message, ModelRequest } from "../contract/model.ts";
import type { SpecMessage, SpecOptions } from "./model-spec.ts";

type Version = LanguageModel["specificationVersion"];
type Part = AssistantPart | ImagePart;

export function toCallOptions(request: ModelRequest, model: LanguageModel, abortSignal: AbortSignal): SpecOptions {
  const { messages, tools, toolChoice = "auto", responseSchema } = request;
  const options: SpecOptions = {
    prompt: messages
      .map((message) => toMessage(message, model.specificationVersion))
      .filter((message) => message.content.length > 0),
    maxOutputTokens: request.maxOutputTokens,
    temperature: request.temperature,
    topP: request.topP,
    seed: request.seed,
    stopSequences: request.stopSequences,
    providerOptions: request.providerOptions,
    abortSignal,
  };
  if (responseSchema) options.responseFormat = { type: "json", schema: responseSchema };
  if (tools?.length) {
    // Unless told not to, the Responses API makes a tool's schema strict, and so its optional arguments required.
    const strictness = model.provider.endsWith(".responses") && { strict: false };
    options.tools = tools.map(({ name, description, inputSchema }) => ({
      type: "function",
      name,
      description,
      inputSchema,
      ...strictness,
    }));
    options.toolChoice =
      typeof toolChoice === "string" ? { type: toolChoice } : { type: "tool", toolName: toolChoice.tool };
  }
  return options;
}

function toMessage(message: Message, version: Version): SpecMessage {
  if (message.role === "system") return message;
  const parts: Part[] =
    typeof message.content === "string" ? [{ type: "text", text: message.content }] : message.content;
  // An empty reply can come back as history, and Anthropic refuses a request with an empty block in it.
  const kept = message.role === "assistant" ? parts.filter((part) => !isBlank(part)) : parts;
  return { ...message, content: kept.map((part) => toPart(part, version)) };
}

function isBlank(part: Part): boolean {
  return part.type === "text" && !part.providerOptions && part.text.trim() === "";
}

function toPart(part: Part, version: Version): Exclude<SpecMessage["content"], string>[number] {
  if (part.type !== "image" && part.type !== "file") return { ...part };
  const { data, mediaType } = unpack(part.type === "image" ? part.image : part.data);
  const tagged = data instanceof URL ? { type: "url", url: data } : { type: "data", data };
  return {
    type: "file",
    data: version === "v3" ? data : tagged,
    mediaType: mediaType ?? part.mediaType ?? imageTypeOf(data),
    filename: part.type === "file" ? part.filename : undefined,
    providerOptions: part.providerOptions,
  };
}

function unpack(file: FileData): { data: string | Uint8Array | URL; mediaType?: string } {
  if (file instanceof ArrayBuffer) return { data: new Uint8Array(file) };
  if (typeof file !== "string" && !(file instanceof URL)) return { data: file };
  const text = String(file);
  const header = /^data:([^;,]*)(;[^,]*)?,/i.exec(text);
  if (!header) return { data: /^[a-z][a-z\d+.-]{0,30}:/i.test(text) ? new URL(text) : text };
  const body = text.slice(header[0].length);
  return { data: header[2]?.endsWith(";base64") ? body : percentDecode(body), mediaType: header[1] || undefined };
}

function percentDecode(text: string): Uint8Array {
  const bytes = Buffer.from(text).toString("latin1");
  return Buffer.from(
    bytes.replace(/%([\da-f]{2})/gi, (_, hex: string) => String.fromCharCode(Number.parseInt(hex, 16))),
    "latin1",
  );
}

const IMAGE_SIGNATURES: [RegExp, string][] = [
  [/^89504e47/, "image/png"],
  [/^ffd8/, "image/jpeg"],
  [/^47494638/, "image/gif"],
  [/^52494646.{8}57454250/, "image/webp"],
];

/** Adapters take `image/*` for JPEG, and providers refuse a PNG under that name. */
function imageTypeOf(data: string | Uint8Array | URL): string {
  if (data instanceof URL) return "image/*";
  const head = typeof data === "string" ? Buffer.from(data.slice(0, 16), "base64") : Buffer.from(data.subarray(0, 12));
  return IMAGE_SIGNATURES.find(([signature]) => signature.test(head.toString("hex")))?.[1] ?? "image/*";
}
