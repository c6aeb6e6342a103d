import { sha256 } from "../../base/digest.ts";
import type { AssistantPart, Message, ProviderOptions } from "../../base/model.ts";
import type { BreakCause } from "./entries.ts";

// A reply comes with things that hold only where it was made. Claude signs its reasoning over everything before it,
// OpenAI's item ids resolve in one account, and Mistral takes call ids of nine letters or digits. After a break they
// would get the request refused, so they go. Past requests are read back through this file: it is part of the format.

/** How much was left behind. Each takes in those before it. */
const DEPARTURES = ["start", "account", "model"] as const;
export type Departure = (typeof DEPARTURES)[number];

export function departureOf(causes: BreakCause[]): Departure {
  if (causes.includes("model")) return "model";
  return causes.includes("route") || causes.includes("account") ? "account" : "start";
}

export function further(a: Departure, b: Departure): Departure {
  return DEPARTURES.indexOf(a) > DEPARTURES.indexOf(b) ? a : b;
}

/** The provider options that say something of a part, and refer to nothing. */
const PORTABLE = new Set(["cacheControl", "cache_control", "cachePoint", "phase"]);

function withPortableOptions<T extends { providerOptions?: ProviderOptions }>(annotated: T): T {
  const { providerOptions = {}, ...plain } = annotated;
  const kept = Object.entries(providerOptions).flatMap(([provider, options]) => {
    const portable = Object.entries(options).filter(([name]) => PORTABLE.has(name));
    return portable.length > 0 ? [[provider, Object.fromEntries(portable)] as const] : [];
  });
  return (kept.length > 0 ? { ...plain, providerOptions: Object.fromEntries(kept) } : plain) as T;
}

/** Every provider takes this form, and a call and its result come to the same one. */
function portableId(id: string): string {
  return sha256(id).replace(/[_-]/g, "").slice(0, 9);
}

/** Reasoning without a signature stays with its own model, since some refuse a tool call that comes back without it. */
function isBound(part: AssistantPart, departure: Departure): boolean {
  if (part.type === "reasoning") return departure === "model" || part.providerOptions !== undefined;
  if (["custom", "reasoning-file"].includes(part.type)) return true;
  // What the provider ran itself refers to the reasoning that led to it.
  return part.type === "tool-result" || (part.type === "tool-call" && part.providerExecuted === true);
}

function unbindPart<Part extends AssistantPart>(part: Part, departure: Departure): Part {
  const plain = withPortableOptions(part);
  return departure !== "start" && "toolCallId" in plain
    ? { ...plain, toolCallId: portableId(plain.toolCallId) }
    : plain;
}

/** The messages without what was bound to the place that they came from. */
export function unbind(messages: Message[], departure: Departure): Message[] {
  return messages.flatMap((message): Message | [] => {
    if (message.role === "system" || message.role === "user") return message;
    if (message.role === "tool")
      return { ...message, content: message.content.map((part) => unbindPart(part, departure)) };
    if (typeof message.content === "string") return withPortableOptions(message);
    const kept = message.content.filter((part) => !isBound(part, departure));
    const content = kept.map((part) => unbindPart(part, departure));
    return content.length > 0 ? withPortableOptions({ ...message, content }) : [];
  });
}
