import { type Attachment, attachmentIn, type FileContent } from "../base/files.ts";
import type {
  AssistantPart,
  ImagePart,
  LanguageModel,
  Message,
  ModelRequest,
  OutputItem,
  ToolResultPart,
} from "../base/model.ts";
import type { SpecMessage } from "./model-spec.ts";

// Messages in the form of the model's own version of the specification. The SDK's conversion can't serve: version 7
// doesn't export it, and Pawl doesn't depend on `ai`. A differential test holds this file to what `generateText` sends.

type Part = AssistantPart | ImagePart;
type SpecPart = Exclude<SpecMessage["content"], string>[number];

function bareData(content: FileContent): string | Uint8Array | URL | undefined {
  if (content.type === "text") return Buffer.from(content.text);
  if (content.type === "reference") return Object.values(content.reference)[0];
  return content.type === "url" ? content.url : content.data;
}

function filePart(file: Attachment, { specificationVersion }: LanguageModel, type = "file"): SpecPart {
  const { data, mediaType } = file;
  if (specificationVersion === "v4") return { type, ...file, mediaType: mediaType.replace("/*", "") };
  return { type, ...file, data: bareData(data), ...("originalUrl" in data && { originalUrl: data.originalUrl }) };
}

/** In version 3, a tool's result has a type of item for each way to give a file. */
function version3Item({ data, mediaType, filename, providerOptions }: Attachment): object {
  const kind = mediaType.startsWith("image") ? "image" : "file";
  if (data.type === "url")
    return { type: `${kind}-url`, url: data.originalUrl ?? data.url.href, mediaType, providerOptions };
  if (data.type === "reference")
    return { type: kind === "image" ? "image-file-id" : "file-id", fileId: data.reference, providerOptions };
  const bytes = data.type === "text" ? Buffer.from(data.text) : data.data;
  const base64 = typeof bytes === "string" ? bytes : Buffer.from(bytes).toString("base64");
  return { type: `${kind}-data`, data: base64, mediaType, filename, providerOptions };
}

function toItem(item: OutputItem, model: LanguageModel): object {
  if (model.specificationVersion === "v3" && item.type.endsWith("file-id")) return item;
  const file = attachmentIn(item, model.provider.split(".")[0]);
  if (!file) return item;
  return model.specificationVersion === "v4" ? filePart(file, model) : version3Item(file);
}

function toPart(part: Part, model: LanguageModel): SpecPart {
  if (part.type === "tool-result" && part.output.type === "content")
    return { ...part, output: { ...part.output, value: part.output.value.map((item) => toItem(item, model)) } };
  const file = attachmentIn(part);
  return file ? filePart(file, model, part.type === "image" ? "file" : part.type) : { ...part };
}

/** Chat Completions and its imitators take only text from a tool. Their packages would send an image as its base64. */
function takesFilesFromTools({ provider }: LanguageModel): boolean {
  return !provider.endsWith(".chat") || provider === "google.vertex.chat";
}

/** The results with their files taken out, and a message from the user that has them. */
function withFilesApart(message: Message & { role: "tool" }, model: LanguageModel): SpecMessage[] {
  const files: SpecPart[] = [];
  const withoutFiles = (part: ToolResultPart): SpecPart => {
    const { output, toolName } = part;
    if (output?.type !== "content" || !output.value.some((item) => attachmentIn(item))) return { ...part };
    const lines = output.value.map((item) => {
      const file = attachmentIn(item, model.provider.split(".")[0]);
      if (!file) return item.type === "text" ? item.text : "";
      const label = `[File ${files.length / 2 + 1}, from ${toolName}]`;
      files.push({ type: "text", text: label }, filePart(file, model));
      return `${label} follows.`;
    });
    return { ...part, output: { type: "text", value: lines.join("\n") } };
  };
  const results = { ...message, content: message.content.map(withoutFiles) };
  if (files.length === 0) return [results];
  // Mistral refuses a user's message straight after a tool's.
  const between: SpecMessage[] = model.provider.startsWith("mistral")
    ? [{ role: "assistant", content: [{ type: "text", text: "I will look at the files." }] }]
    : [];
  return [results, ...between, { role: "user", content: files }];
}

/** An empty reply can come back as history, and Anthropic refuses a request with an empty block in it. */
function isBlank(part: Part): boolean {
  return part.type === "text" && !part.providerOptions && part.text.trim() === "";
}

function toMessages(message: Message, model: LanguageModel): SpecMessage | SpecMessage[] {
  if (message.role === "system") return { ...message };
  if (message.role === "tool" && !takesFilesFromTools(model)) return withFilesApart(message, model);
  const parts: Part[] =
    typeof message.content === "string" ? [{ type: "text", text: message.content }] : message.content;
  const kept = message.role === "assistant" ? parts.filter((part) => !isBlank(part)) : parts;
  return { ...message, content: kept.map((part) => toPart(part, model)) };
}

function convert(messages: Message[], model: LanguageModel): SpecMessage[] {
  return messages.flatMap((message) => toMessages(message, model)).filter(({ content }) => content.length > 0);
}

/** By the body of a conversation: how many of its messages have been converted, and what they became. */
const conversions = new WeakMap<object, { count: number; converted: SpecMessage[] }>();

/** Middleware may change a message or a part in place, and must not find its change there on the next turn. */
function fresh({ role, content, providerOptions }: SpecMessage): SpecMessage {
  if (typeof content === "string") return { role, content, providerOptions };
  return { role, content: content.map((part) => Object.assign({}, part)), providerOptions };
}

/** Each message after the prompt is converted once. Copying the list is the only work that grows with its length. */
export function promptOf({ messages, known }: ModelRequest, model: LanguageModel): SpecMessage[] {
  if (!known || known.bodyAt === known.bodyEnd) return convert(messages, model);
  const { body, bodyAt, bodyEnd } = known;
  const kept = conversions.get(body) ?? { count: 0, converted: [] };
  for (const message of convert(messages.slice(bodyAt + kept.count, bodyEnd), model)) kept.converted.push(message);
  conversions.set(body, Object.assign(kept, { count: bodyEnd - bodyAt }));
  const [opening, tail] = [messages.slice(0, bodyAt), messages.slice(bodyEnd)];
  return convert(opening, model).concat(kept.converted.map(fresh), convert(tail, model));
}
