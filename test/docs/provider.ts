// What the loopback server says to the provider packages: the plainest value that fits the schema asked for, or a
// fixed text. It speaks OpenAI's two APIs and Anthropic's.

import { chatReply, eventStream, type ProviderHandler, type ProviderResponse } from "../support/provider-server.ts";

const TEXT = "Hello.";
const usage = { input_tokens: 11, output_tokens: 7 };

function plainest(schema: any): unknown {
  if ("const" in schema) return schema.const;
  if (schema.enum) return schema.enum[0];
  if (schema.anyOf ?? schema.oneOf) return plainest((schema.anyOf ?? schema.oneOf)[0]);
  switch ([schema.type].flat()[0]) {
    case "object":
      return Object.fromEntries(Object.entries(schema.properties ?? {}).map(([key, each]) => [key, plainest(each)]));
    case "array":
      return Array.from({ length: schema.minItems ?? 0 }, () => plainest(schema.items));
    case "number":
    case "integer":
      return Math.min(Math.max(1, schema.minimum ?? 1), schema.maximum ?? Infinity);
    case "boolean":
      return false;
    case "null":
      return null;
    default:
      return TEXT;
  }
}

const answerTo = (format: any) => (format?.schema ? JSON.stringify(plainest(format.schema)) : TEXT);

function responses({ model, stream, text: wanted }: any): ProviderResponse {
  const text = answerTo(wanted?.format);
  const item = {
    type: "message",
    id: "m",
    role: "assistant",
    content: [{ type: "output_text", text, annotations: [] }],
  };
  const response = { id: "r", created_at: 1, model, output: [item], usage };
  if (!stream) return { body: response };
  return eventStream([
    { type: "response.created", response },
    { type: "response.output_item.added", output_index: 0, item },
    { type: "response.output_text.delta", item_id: item.id, delta: text },
    { type: "response.output_item.done", output_index: 0, item },
    { type: "response.completed", response },
  ]);
}

function completions({ stream, response_format }: any): ProviderResponse {
  const content = answerTo(response_format?.json_schema);
  if (!stream) return chatReply({ content });
  const choices = [{ index: 0, delta: { role: "assistant", content }, finish_reason: "stop" }];
  return eventStream([{ id: "r", choices, usage: { prompt_tokens: 11, completion_tokens: 7 } }, "[DONE]"]);
}

function messages({ model, stream, output_config }: any): ProviderResponse {
  const text = answerTo(output_config?.format);
  const message = { type: "message", id: "r", role: "assistant", model, usage };
  if (!stream) return { body: { ...message, content: [{ type: "text", text }], stop_reason: "end_turn" } };
  return eventStream([
    { type: "message_start", message },
    { type: "content_block_start", index: 0, content_block: { type: "text", text: "" } },
    { type: "content_block_delta", index: 0, delta: { type: "text_delta", text } },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason: "end_turn" }, usage },
    { type: "message_stop" },
  ]);
}

const APIS = { "/v1/responses": responses, "/v1/chat/completions": completions, "/v1/messages": messages };

export const answer: ProviderHandler = ({ path, body }) => APIS[path as keyof typeof APIS]?.(body) ?? { status: 404 };
