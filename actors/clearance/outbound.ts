import { attachmentIn } from "../../base/files.ts";
import { withLazyFields } from "../../base/lazy.ts";
import { type Message, textOfOutput } from "../../base/model.ts";
import { copyOf } from "../../run/stored/encoding.ts";
import type { OutboundRequest } from "../../workflow/options.ts";

type Part = Exclude<Message["content"], string>[number];

const TEXT_TYPES = /^text\b|[/+](?:json|x-ndjson|xml|(?:x-)?yaml)\s*(?:;|$)/i;

/** A model reads an attached text like any other, so attaching it must not get it past a guard. */
function textOfFile(part: { type: string }): string[] {
  const { data: content, mediaType = "" } = attachmentIn(part) ?? {};
  if (content?.type === "text") return [content.text];
  if (content?.type !== "data" || !TEXT_TYPES.test(mediaType)) return [];
  const { data } = content;
  return [new TextDecoder().decode(typeof data === "string" ? Buffer.from(data, "base64") : data)];
}

function textOfPart(part: Part): string {
  if (part.type === "tool-call") return JSON.stringify(part.input);
  if (part.type !== "tool-result") return "text" in part ? part.text : textOfFile(part).join("");
  const { output } = part;
  return [textOfOutput(output), ...(output.type === "content" ? output.value.flatMap(textOfFile) : [])].join("\n");
}

// Each request has the messages of the one before, as the same objects.
const texts = new WeakMap<Message, string>();

function textOfMessage(message: Message): string {
  const { content } = message;
  if (typeof content === "string") return content;
  let text = texts.get(message);
  if (text === undefined) texts.set(message, (text = content.map(textOfPart).join("\n")));
  return text;
}

/** A request as one input guard is shown it. Whatever the guard does to it reaches no model and no other guard. */
export function outbound(messages: Message[], purpose: OutboundRequest["purpose"]): OutboundRequest {
  return withLazyFields(
    { purpose },
    { messages: () => copyOf(messages), text: () => messages.map(textOfMessage).join("\n") },
  );
}
