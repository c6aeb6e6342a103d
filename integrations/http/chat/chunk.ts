import { stringify } from "../../../base/json.ts";

/** One event of the AI SDK's UI message stream. */
export type Chunk = { type: string } & Record<string, unknown>;

export type MessagePart = { type: string } & Record<string, unknown>;

const OUTCOMES = ["tool-output-available", "tool-output-error", "tool-output-denied"];

/**
 * The parts that the AI SDK's client builds from the chunks that Pawl writes. A loaded message is made this way so that
 * it can't differ from a streamed one. `ai` is not a dependency, so a test holds this against the real client.
 */
export function partsOf(chunks: Chunk[]): MessagePart[] {
  const parts: MessagePart[] = [];
  const byKey = new Map<string, MessagePart>();
  const put = (key: string, fields: MessagePart): void => {
    const known = byKey.get(key);
    if (known) Object.assign(known, fields);
    else byKey.set(key, parts[parts.push(fields) - 1] ?? fields);
  };
  const change = (key: string, fields: object): void => void Object.assign(byKey.get(key) ?? {}, fields);

  for (const chunk of chunks) {
    const { type, id, toolCallId, ...fields } = chunk;
    const [, kind, phase] = /^(text|reasoning)-(start|delta|end)$/.exec(type) ?? [];
    const key = JSON.stringify(toolCallId === undefined ? [kind ?? type, id] : toolCallId);
    if (kind && phase === "start")
      put(key, { type: kind, ...(kind === "reasoning" && { id }), text: "", ...fields, state: "streaming" });
    else if (phase === "delta") change(key, { text: [byKey.get(key)?.text, fields.delta].join("") });
    else if (phase === "end") change(key, { ...fields, state: "done" });
    else if (type === "start-step") parts.push({ type: "step-start" });
    else if (type.startsWith("source-")) parts.push(chunk);
    else if (type.startsWith("data-")) put(key, chunk);
    else if (type === "tool-input-available") put(key, calledPart(chunk));
    else if (type === "tool-approval-request")
      change(key, {
        state: "approval-requested",
        approval: { id: fields.approvalId, descriptor: fields.approvalDescriptor },
      });
    else if (OUTCOMES.includes(type)) change(key, { ...NO_OUTCOME, ...fields, state: type.slice("tool-".length) });
  }
  // As on the wire, where a date is a string and what is undefined is left out.
  return JSON.parse(stringify(parts)) as MessagePart[];
}

const NO_OUTCOME = { output: undefined, errorText: undefined, preliminary: undefined };

function calledPart({ toolName, toolCallId, input, providerExecuted, providerMetadata }: Chunk): MessagePart {
  const type = `tool-${String(toolName)}`;
  return {
    type,
    toolCallId,
    state: "input-available",
    input,
    providerExecuted,
    callProviderMetadata: providerMetadata,
    ...NO_OUTCOME,
  };
}
