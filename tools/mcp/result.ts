import type { McpResult } from "./client.ts";

type Block = NonNullable<McpResult["content"]>[number];

export function joinedTextOf({ content = [] }: McpResult): string {
  return content.flatMap(({ type, text }) => (type === "text" ? [text] : [])).join("\n");
}

/** A tool's result reaches the model as text, where base64 says nothing and is paid for again on every turn. */
function withoutBytes(block: Block): object {
  const { type, data, resource } = block;
  const { blob, ...about } = (resource ?? {}) as { blob?: unknown };
  const omitted = (base64: string): object => ({ omittedBytes: Buffer.byteLength(base64, "base64") });
  if (typeof data === "string") return { type, mimeType: block.mimeType, ...omitted(data) };
  return typeof blob === "string" ? { type, resource: { ...about, ...omitted(blob) } } : block;
}

/** The structured content if there is any, else the text if that is all there is, else the blocks. */
export function toolOutputOf(result: McpResult): unknown {
  const { content = [], structuredContent } = result;
  if (structuredContent !== undefined) return structuredContent;
  return content.every(({ type }) => type === "text") ? joinedTextOf(result) : content.map(withoutBytes);
}
