import { isObject } from "../../base/json.ts";
import { type AssistantPart, type Message, type ModelReply, type ToolOutput, toolCallsOf } from "../../base/model.ts";
import { inexactNumberIn } from "../../base/numbers.ts";
import { assertWithinLimits } from "../stored/encoding.ts";

/** A reply as it is stored. A refusal is a reply too: it is paid for, and it is validation that rejects it. */
export type StoredReply = ModelReply & {
  refusal?: string;
  /** How many characters were streamed, where they turned out not to be the start of the answer. */
  withdrawn?: number;
  /** Its reasoning was streamed, so a reader who was behind may be given it. */
  showsReasoning?: true;
  /** Of a summary: the text that it sums up. That keeps it apart from an equal reply, so that it can be erased alone. */
  summaryOf?: string;
};

const NOT_AN_OBJECT = "They must be one complete JSON object.";

/** A call's arguments, or else their text and what is wrong with it. Broken JSON is never mended. */
export function readArguments(text: unknown): { value: unknown; flaw?: string } {
  try {
    const value: unknown = JSON.parse(String(text));
    assertWithinLimits(value);
    const flaw = isObject(value) ? inexactNumberIn(String(text)) : NOT_AN_OBJECT;
    return flaw ? { value: text, flaw } : { value };
  } catch {
    return { value: text, flaw: NOT_AN_OBJECT };
  }
}

function withParsedInput(part: AssistantPart): AssistantPart {
  if (part.type !== "tool-call" || typeof part.input !== "string") return part;
  const { value, flaw } = readArguments(part.input);
  return { ...part, input: flaw ? {} : value };
}

export function assistantMessage({ content }: ModelReply): Message {
  return { role: "assistant", content: content.map(withParsedInput) };
}

/** A reply that called tools, and the message that answers it. `outputs` are in the order of its calls. */
export function turnMessages(reply: ModelReply, outputs: ToolOutput[]): Message[] {
  const results = toolCallsOf(reply).map(({ toolCallId, toolName }, at) => ({
    type: "tool-result" as const,
    toolCallId,
    toolName,
    output: outputs[at] as ToolOutput,
  }));
  const assistant = assistantMessage(reply);
  return results.length > 0 ? [assistant, { role: "tool", content: results }] : [assistant];
}
