import { MAX_PAYLOAD_BYTES } from "../contract/limits.ts";
import {
  dig,
  type SpecContent,
  type SpecFinishReason,
  type SpecResult,
  type SpecStreamPart,
  type SpecText,
  type SpecUsage,
} from "./model-spec.ts";
import { isClosingChunk, showsLengthStop, showsPending, showsRefusal, usageIn } from "./raw-signs.ts";

/** What has arrived of one reply so far. It outlives a failure, so that the part that came can be counted. */
export interface Draft {
  content: SpecContent[];
  /** Of text, reasoning and tool arguments. */
  bytes: number;
  finish?: SpecFinishReason;
  usage?: SpecUsage;
  refused?: boolean;
  /** Some of the text went to the listener. */
  shown?: boolean;
}

export function takeResult(draft: Draft, result: SpecResult): void {
  draft.content = result.content;
  draft.finish = showsPending(result.response?.body) ? { unified: "interrupted" } : result.finishReason;
  draft.usage = result.usage;
  draft.refused = showsRefusal(result.response?.body);
  for (const part of result.content) draft.bytes += bytesOf(part);
}

/** Reads to the end of the stream, or to its first error, which it throws. */
export async function takeStream(
  draft: Draft,
  stream: ReadableStream<SpecStreamPart>,
  onText: (delta: string) => void,
  signal: AbortSignal,
): Promise<void> {
  const reader = stream.getReader();
  const release = (): void => void reader.cancel().catch(() => {});
  const open = new Map<string, SpecText>();
  const argumentBytes = new Map<string, number>();
  let lastChunk: unknown;
  signal.addEventListener("abort", release);
  try {
    while (!signal.aborted && draft.bytes <= MAX_PAYLOAD_BYTES) {
      const { done, value: part } = await reader.read();
      if (done || signal.aborted) break;
      switch (part.type) {
        case "text-start":
        case "text-delta":
        case "text-end":
        case "reasoning-start":
        case "reasoning-delta":
        case "reasoning-end":
          extendBlock(draft, open, part);
          if (part.type === "text-delta" && part.delta) show(draft, part.delta, onText);
          break;
        case "tool-input-delta":
          draft.bytes += Buffer.byteLength(part.delta);
          argumentBytes.set(part.id, (argumentBytes.get(part.id) ?? 0) + Buffer.byteLength(part.delta));
          break;
        case "tool-call":
          draft.bytes += bytesOf(part) - (argumentBytes.get(part.toolCallId) ?? 0);
          argumentBytes.delete(part.toolCallId);
          draft.content.push(part);
          break;
        case "tool-result":
        case "file":
          draft.content.push(part);
          break;
        case "raw":
          lastChunk = part.rawValue;
          draft.refused ||= showsRefusal(lastChunk);
          if (showsLengthStop(lastChunk)) draft.finish = { unified: "length" };
          break;
        case "finish":
          draft.finish = part.finishReason;
          draft.usage = part.usage;
          break;
        case "error":
          draft.usage ??= usageIn(lastChunk);
          if (draft.finish?.unified === "length") return;
          if (!isClosingChunk(lastChunk) || !String(dig(part.error, "message")).includes("without a finish reason"))
            throw part.error;
      }
    }
  } finally {
    signal.removeEventListener("abort", release);
    release();
  }
  // Adapters close a stream that was cut as if nothing had happened, half-written tool calls and all.
  const { unified = "other", raw } = draft.finish ?? {};
  if (raw === undefined && (unified === "other" || unified === "error")) {
    draft.finish = { unified: isClosingChunk(lastChunk) ? "other" : "interrupted" };
  }
}

type BlockPart = Extract<SpecStreamPart, { type: `${"text" | "reasoning"}-${string}` }>;

function extendBlock(draft: Draft, open: Map<string, SpecText>, part: BlockPart): void {
  const type = part.type.startsWith("text") ? "text" : "reasoning";
  const key = `${type} ${part.id}`;
  let block = open.get(key);
  if (!block || part.type.endsWith("start")) {
    block = { type, text: "" };
    open.set(key, block);
    draft.content.push(block);
  }
  if ("delta" in part) {
    block.text += part.delta;
    draft.bytes += Buffer.byteLength(part.delta);
  }
  // A block's id comes with its start, and its signature with a later part.
  for (const [provider, fields] of Object.entries(part.providerMetadata ?? {})) {
    block.providerMetadata = {
      ...block.providerMetadata,
      [provider]: { ...block.providerMetadata?.[provider], ...fields },
    };
  }
}

function show(draft: Draft, delta: string, onText: (delta: string) => void): void {
  draft.shown = true;
  try {
    onText(delta);
  } catch {
    // Streamed text is provisional, and a faulty listener is no reason to lose a paid reply.
  }
}

function bytesOf(part: SpecContent): number {
  if (part.type === "text" || part.type === "reasoning") return Buffer.byteLength(part.text);
  return part.type === "tool-call" ? Buffer.byteLength(part.input ?? "") : 0;
}
