import type { Message, OutputItem, ToolOutput } from "../base/model.ts";
import { block, bold, dim, type Line } from "./output.ts";
import { inline, valueLines } from "./wording.ts";

type MessagePart = Exclude<Message["content"], string>[number];

/** Before every line that somebody else wrote, so that none can pass for a heading or a tool call. */
const QUOTED = "  │ ";

function outputLines(output: ToolOutput): Line[] {
  return output.type === "content" ? output.value.flatMap(partLines) : valueLines(output.value, QUOTED);
}

function partLines(part: MessagePart | OutputItem): Line[] {
  if (part.type === "text") return block(part.text, QUOTED);
  if (part.type === "reasoning") return ["  Reasoning:", ...block(part.text, QUOTED).map(dim)];
  if (part.type === "tool-call") return [`  Call: ${part.toolName} ${inline(part.input)}`];
  if (part.type === "tool-result") {
    const kind = part.output.type.startsWith("error") ? "Error" : "Result";
    return [`  ${kind} of ${part.toolName}:`, ...outputLines(part.output)];
  }
  // A file is named, and its bytes are left to --json.
  const facts = ["filename" in part && part.filename, "mediaType" in part && part.mediaType].filter(Boolean);
  return [[part.type.startsWith("image") ? "  Image" : "  File", facts.length > 0 ? `: ${facts.join(", ")}` : ""]];
}

/** One message of a thread, with nothing of its text cut short. */
export function messageLines({ role, content, runId }: Message & { runId: string }): Line[] {
  const parts: MessagePart[] = typeof content === "string" ? [{ type: "text", text: content }] : content;
  return [[bold(role), "  ", dim(runId)], ...parts.flatMap(partLines)];
}
