import type { Clock } from "../base/clock.ts";
import { dig } from "../base/json.ts";
import { MAX_PAYLOAD_BYTES } from "../base/limits.ts";
import type { ProviderOptions } from "../base/model.ts";
import { isClosingChunk, showsLengthStop, showsPending, showsRefusal, usageIn } from "./failures/raw-signs.ts";
import type { SpecContent, SpecFinishReason, SpecResult, SpecStreamPart, SpecText, SpecUsage } from "./model-spec.ts";

/** What has arrived of one reply so far. It outlives a failure, so that the part that came can be counted. */
export interface Draft {
  content: SpecContent[];
  /** Of text, reasoning and tool arguments. */
  bytes: number;
  finish?: SpecFinishReason;
  usage?: SpecUsage;
  refused?: boolean;
  /** Some of the text or the reasoning went to a listener. */
  shown?: boolean;
  /** When a stream last brought text, reasoning or arguments. */
  heardAtMs?: number;
}

/** `labels` are what the provider has said so far of the block that the text belongs to. */
export type TextListener = (delta: string, labels?: ProviderOptions) => void;

export interface StreamListeners {
  onText: TextListener;
  /** Gets a blank line before each block but the first. */
  onReasoning?: TextListener;
}

export function takeResult(draft: Draft, result: SpecResult): void {
  draft.content = result.content;
  draft.finish = showsPending(result.response?.body) ? { unified: "interrupted" } : result.finishReason;
  draft.usage = result.usage;
  draft.refused = showsRefusal(result.response?.body);
  for (const part of result.content) draft.bytes += bytesOf(part);
}

/** Real text averages four. A stream that runs past this rate comes from a server that ignores the limit. */
const MOST_BYTES_PER_TOKEN = 64;

/** Reads to the end of the stream, or to its first error, which it throws. */
export async function takeStream(
  draft: Draft,
  stream: ReadableStream<SpecStreamPart>,
  { onText, onReasoning, signal, clock }: StreamListeners & { signal: AbortSignal; clock: Clock },
  maxOutputTokens = Infinity,
): Promise<void> {
  const reader = stream.getReader();
  const release = (): void => void reader.cancel().catch(() => {});
  const open = new Map<string, SpecText>();
  const argumentBytes = new Map<string, number>();
  let lastChunk: unknown;
  let lastThought: SpecText | undefined;
  // Of text alone, since some providers leave reasoning out of the limit.
  let bytesLeft = maxOutputTokens * MOST_BYTES_PER_TOKEN;
  signal.addEventListener("abort", release);
  try {
    while (!signal.aborted && draft.bytes <= MAX_PAYLOAD_BYTES) {
      const { done, value: part } = await reader.read();
      if (done || signal.aborted) break;
      if ("delta" in part) draft.heardAtMs = clock.now();
      switch (part.type) {
        case "text-start":
        case "text-delta":
        case "text-end":
        case "reasoning-start":
        case "reasoning-delta":
        case "reasoning-end":
          extendBlock(draft, open, part);
          if (part.type === "reasoning-delta" && part.delta && onReasoning) {
            const block = open.get(`reasoning ${part.id}`);
            show(draft, lastThought && lastThought !== block ? `\n\n${part.delta}` : part.delta, block, onReasoning);
            lastThought = block;
          }
          if (part.type !== "text-delta" || !part.delta) break;
          bytesLeft -= Buffer.byteLength(part.delta);
          if (bytesLeft < 0) {
            draft.finish = { unified: "length" };
            return;
          }
          show(draft, part.delta, open.get(`text ${part.id}`), onText);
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
        case "reasoning-file":
        case "custom":
        case "source":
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

function show(draft: Draft, delta: string, block: SpecText | undefined, onText: TextListener): void {
  draft.shown = true;
  try {
    onText(delta, block?.providerMetadata);
  } catch {
    // Streamed text is provisional, and a faulty listener is no reason to lose a paid reply.
  }
}

function bytesOf(part: SpecContent): number {
  if (part.type === "text" || part.type === "reasoning") return Buffer.byteLength(part.text);
  return part.type === "tool-call" ? Buffer.byteLength(part.input ?? "") : 0;
}
