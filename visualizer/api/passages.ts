// Messages and values in the one form that the page shows. A list holds each abridged, with the place of the whole.

import { z } from "zod";
import { attachmentIn } from "../../base/files.ts";
import { asSize, stringify, toJson } from "../../base/json.ts";
import type { Message, OutputItem, ToolOutput } from "../../base/model.ts";
import { clipped } from "../figures.ts";

/** What people and models say is there to be read, and a tool's result mostly to be recognised. */
const ROOM = { words: { characters: 2_000, lines: 30 }, data: { characters: 500, lines: 10 } };
const ONE_LINE = 100;

export interface FileBlock {
  kind: "file";
  mediaType: string;
  name?: string;
  bytes?: number;
  /** Only of an image, and only in a passage that is whole. */
  base64?: string;
  /** Where a file is that was sent by its address or its id. The page shows this, and never follows it. */
  address?: string;
}

export type Block =
  | { kind: "text" | "code" | "reasoning"; text: string }
  /** `id` is the provider's. A result's own blocks follow it. */
  | { kind: "call"; tool: string; id: string; text: string }
  | { kind: "result"; tool: string; id: string; isError: boolean }
  | FileBlock;

export interface Passage {
  role?: Message["role"];
  blocks: Block[];
  /** If something is left out: the path of the API that gives all of it. */
  whole?: string;
}

type Part = Exclude<Message["content"], string>[number] | OutputItem;

function jsonText(value: unknown): string {
  const flat = stringify(value, asSize);
  return flat.length <= ONE_LINE ? flat : JSON.stringify(toJson(value, asSize), null, 2);
}

export function valueBlocks(value: unknown): Block[] {
  return [typeof value === "string" ? { kind: "text", text: value } : { kind: "code", text: jsonText(value) }];
}

export function outputBlocks(output: ToolOutput): Block[] {
  if (output.type === "content") return output.value.flatMap(partBlocks);
  return valueBlocks(output.value === undefined ? output : output.value);
}

function fileBlocks(part: Part): Block[] | undefined {
  const attachment = attachmentIn(part);
  if (!attachment) return undefined;
  const { data: content, mediaType, filename: name } = attachment;
  const file = { kind: "file", mediaType, name } as const;
  if (content.type === "text") return [file, { kind: "text", text: content.text }];
  if (content.type === "url") return [{ ...file, address: content.originalUrl ?? content.url.href }];
  if (content.type === "reference") return [{ ...file, address: stringify(content.reference) }];
  const bytes = typeof content.data === "string" ? Buffer.from(content.data, "base64") : Buffer.from(content.data);
  const base64 = mediaType.startsWith("image/") ? bytes.toString("base64") : undefined;
  const text: Block[] = mediaType.startsWith("text/") ? [{ kind: "code", text: bytes.toString() }] : [];
  return [{ ...file, bytes: bytes.length, base64 }, ...text];
}

function partBlocks(part: Part): Block[] {
  if (part.type === "text" || part.type === "reasoning")
    return part.text ? [{ kind: part.type, text: part.text.toString() }] : [];
  if (part.type === "tool-call")
    return [{ kind: "call", tool: part.toolName, id: part.toolCallId, text: jsonText(part.input) }];
  if (part.type !== "tool-result") return fileBlocks(part) ?? valueBlocks(part);
  const { toolName: tool, toolCallId: id, output } = part;
  return [{ kind: "result", tool, id, isError: output.type.startsWith("error") }, ...outputBlocks(output)];
}

/** What the page draws as text. These come from a message as its sender wrote it, so they could be anything. */
const DRAWABLE = z.object({
  role: z.enum(["system", "user", "assistant", "tool"]),
  blocks: z.array(
    z.discriminatedUnion("kind", [
      z.object({ kind: z.enum(["text", "code", "reasoning"]), text: z.string() }),
      z.object({ kind: z.enum(["call", "result"]), tool: z.string(), id: z.string().optional() }),
      z.object({ kind: z.literal("file"), mediaType: z.string(), name: z.string().nullish() }),
    ]),
  ),
});

/** A thread also has the messages of turns that were refused for them. What is no message is shown as JSON. */
export function passageOf(message: Message): Passage {
  try {
    const { role, content } = message;
    const blocks = typeof content === "string" ? valueBlocks(content) : (content as Part[]).flatMap(partBlocks);
    DRAWABLE.parse({ role, blocks });
    return { role, blocks };
  } catch {
    return { blocks: valueBlocks(message) };
  }
}

function abridgedBlock(block: Block, room: typeof ROOM.words): Block {
  if (block.kind === "file") return block.base64 ? { ...block, base64: undefined } : block;
  if (block.kind === "result") return block;
  const lines = clipped(block.text, room.characters).split("\n");
  const text = lines.slice(0, room.lines).join("\n") + (lines.length > room.lines ? "\n…" : "");
  return text === block.text ? block : { ...block, text };
}

export function abridged(passage: Passage, whole: string): Passage {
  const room = passage.role === undefined || passage.role === "tool" ? ROOM.data : ROOM.words;
  const blocks = passage.blocks.map((block) => abridgedBlock(block, room));
  return blocks.every((block, at) => block === passage.blocks[at]) ? passage : { ...passage, blocks, whole };
}

/** A value on one line, for a row of a list. */
export function gistOf(value: unknown): string {
  return clipped(typeof value === "string" ? value : stringify(value, asSize), 2 * ONE_LINE).replaceAll("\n", " ");
}
