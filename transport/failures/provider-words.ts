import { type Message, textOfOutput } from "../../base/model.ts";

const MAX_LENGTH = 240;
const MASK = "…";

// Words that give nothing away, and without which a provider's complaint can't be read.
const HARMLESS = new Set(
  `access add allowed and are argument array but call called can cannot content does error exist expected failed field
  file for format found from function got has have image input invalid json key last maximum message messages minimum
  missing model must name not number object one only option output parameter please properties property provided reply
  request required response role schema script scripted step steps string support supported system temperature that the
  this tokens tool tools type unknown unsupported use user value was with you your`.split(/\s+/),
);

/**
 * A provider's own explanation, made safe to store. Providers quote prompts and keys back, so every word that also
 * occurs in the messages is masked, and so is anything shaped like a secret.
 */
export function scrub(explanation: string, messages: Message[], modelId: string): string {
  const prompt = messages.map(searchableText).join("\n").toLowerCase();
  const isEcho = (word: string): boolean => !/^\w{1,2}$/.test(word) && !HARMLESS.has(word) && prompt.includes(word);
  const isModelId = (token: string): boolean => token.replace(/^models\/|\.$/g, "") === modelId;
  const masked = explanation
    .slice(0, MAX_LENGTH)
    .replace(/(?:\\[nrt]|[\s\p{C}])+/gu, " ")
    .replace(/(bearer |(?:key|token|secret|password|authorization)["']? ?[:=] ?(?:bearer )?)\S+/gi, `$1${MASK}`)
    .replace(/[^\s"'`,;()[\]{}]+/g, (token) => {
      if (isModelId(token)) return token;
      if (looksSecret(token)) return MASK;
      return token.replace(/[\p{L}\p{M}\p{N}]+/gu, (word) => (isEcho(word.toLowerCase()) ? MASK : word));
    });
  return (explanation.length > MAX_LENGTH ? masked.replace(/\S*$/, MASK) : masked)
    .replace(/…(?:[ .@-]*…)+/g, MASK)
    .trim();
}

function looksSecret(token: string): boolean {
  return /^[a-z]k-|@|:\/\/|[a-z]{20}/i.test(token) || (token.length >= 7 && /\d/.test(token));
}

function searchableText({ content }: Message): string {
  if (typeof content === "string") return content;
  return content
    .map((part) => {
      if (part.type === "image") return "";
      if (part.type === "file") return part.filename ?? "";
      if (part.type === "tool-result") return textOfOutput(part.output);
      return "text" in part ? part.text : JSON.stringify(part);
    })
    .join("\n");
}
