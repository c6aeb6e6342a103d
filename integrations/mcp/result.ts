import { isDeepStrictEqual } from "node:util";
import { isObject } from "../../base/json.ts";
import type { OutputItem, ToolOutput } from "../../base/model.ts";
import { inexactNumberIn } from "../../base/numbers.ts";
import type { McpResult } from "./client.ts";

type Block = NonNullable<McpResult["content"]>[number];

function joinedTextOf({ content = [] }: McpResult): string {
  return content.flatMap(({ type, text }) => (type === "text" ? [text] : [])).join("\n");
}

export function errorTextOf(result: McpResult): string {
  const reason = joinedTextOf(result) || JSON.stringify(result.structuredContent);
  return reason || "The MCP server reported an error, and gave no reason.";
}

/** As text, base64 says nothing, and is paid for again on every turn. */
function withoutBytes(block: Block): object {
  const { type, data, resource } = block;
  const { blob, ...about } = (resource ?? {}) as { blob?: unknown };
  const omitted = (base64: string): object => ({ omittedBytes: Buffer.byteLength(base64, "base64") });
  if (typeof data === "string") return { type, mimeType: block.mimeType, ...omitted(data) };
  return typeof blob === "string" ? { type, resource: { ...about, ...omitted(blob) } } : block;
}

/** For the receipt: the structured content if there is any, else the text if that is all there is, else the blocks. */
export function toolOutputOf(result: McpResult): unknown {
  const { content = [], structuredContent } = result;
  if (structuredContent !== undefined) return structuredContent;
  return content.every(({ type }) => type === "text") ? joinedTextOf(result) : content.map(withoutBytes);
}

/** What every provider that takes files can read. Any other would get the whole request refused. */
const READABLE = /^(?:image\/(?:png|jpe?g|gif|webp)|application\/pdf)$/;

function bytesIn({ data, mimeType, resource }: Block): { data?: unknown; mediaType?: unknown } {
  return isObject(resource) ? { data: resource.blob, mediaType: resource.mimeType } : { data, mediaType: mimeType };
}

function itemOf(block: Block): OutputItem {
  if (block.type === "text") return { type: "text", text: String(block.text) };
  const { data, mediaType } = bytesIn(block);
  // Providers refuse an empty file, too.
  if (typeof data !== "string" || data === "" || typeof mediaType !== "string" || !READABLE.test(mediaType))
    return { type: "text", text: JSON.stringify(withoutBytes(block)) };
  return mediaType.startsWith("image")
    ? { type: "image-data", data, mediaType }
    : { type: "file-data", data, mediaType };
}

function valueOf(text: unknown): unknown {
  try {
    return JSON.parse(String(text));
  } catch {
    return text;
  }
}

/** Servers that must give an object put their one value, or their very blocks, in a field of it. */
function onlyRepeats(structured: unknown, result: McpResult): boolean {
  const [only, ...others] = isObject(structured) ? Object.values(structured) : [];
  if (only === undefined || others.length > 0) return false;
  const { content = [] } = result;
  const text = joinedTextOf(result);
  const forms = [content, text, valueOf(text), content.map((block) => valueOf(block.text))];
  return content.length > 0 && forms.some((form) => isDeepStrictEqual(form, only));
}

/** The protocol asks a server to repeat its structured content as text, for older clients. */
function isEcho(block: Block, { structuredContent }: McpResult): boolean {
  return block.type === "text" && isDeepStrictEqual(valueOf(block.text), structuredContent);
}

const isUnrounded = (number: string): boolean => !/^-?\d+$/.test(number) || String(Number(number)) === number;

/** The client rounds a long id in the structured content. Where the text repeats it, the text alone is right. */
export function withoutRoundedCopy(result: McpResult): McpResult {
  const { content = [], structuredContent } = result;
  if (structuredContent === undefined) return result;
  const long = content.filter(({ type, text }) => type === "text" && inexactNumberIn(String(text), isUnrounded));
  const isRounded = (block: Block): boolean =>
    isEcho(block, result) || (typeof valueOf(block.text) !== "string" && onlyRepeats(structuredContent, result));
  return long.some(isRounded) ? { ...result, structuredContent: undefined } : result;
}

/** For the model: all that the result says, once. Undefined where that is just the receipt's output. */
export function modelOutputOf(result: McpResult): ToolOutput | undefined {
  const { content = [], structuredContent } = result;
  const isStructured = structuredContent !== undefined && !onlyRepeats(structuredContent, result);
  const blocks = isStructured ? content.filter((block) => !isEcho(block, result)) : content;
  if (blocks.length === 0) return undefined;

  const items = blocks.map(itemOf);
  if (isStructured) {
    const sent = new Set(blocks.map((block) => bytesIn(block).data).filter(Boolean));
    const text = JSON.stringify(structuredContent, (_, value: unknown) =>
      sent.has(value) ? "[the file above]" : value,
    );
    items.push({ type: "text", text });
  }
  const texts = items.flatMap((item) => (item.type === "text" ? item.text : []));
  return texts.length === items.length ? { type: "text", value: texts.join("\n") } : { type: "content", value: items };
}
