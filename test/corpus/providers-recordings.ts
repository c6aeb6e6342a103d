import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createAmazonBedrock } from "@ai-sdk/amazon-bedrock";
import { createAnthropic } from "@ai-sdk/anthropic";
import { createGoogleGenerativeAI } from "@ai-sdk/google";
import { createGroq } from "@ai-sdk/groq";
import { createMistral } from "@ai-sdk/mistral";
import { createOpenAI } from "@ai-sdk/openai";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { corpusFolder } from "./folder.ts";

export function recordings(name: string) {
  const lines = readFileSync(join(corpusFolder(), "providers", `${name}.jsonl`), "utf8")
    .trim()
    .split("\n");
  return lines.map((line, index) => ({ ...JSON.parse(line), line: index + 1 }));
}

/** The package that a user of the recorded host would choose, pointed at the loopback server. */
export function modelFor({ host, api, model }, baseURL: string) {
  const settings = { baseURL, apiKey: "test" };
  const id = model ?? "unknown";
  if (api === "messages") return createAnthropic(settings)(id);
  if (api === "responses") return createOpenAI(settings).responses(id);
  if (api === "other" && host.startsWith("bedrock"))
    return createAmazonBedrock({ ...settings, region: "us-east-1" })(id);
  if (api === "other") return createGoogleGenerativeAI(settings)(id);
  if (host.includes("openai")) return createOpenAI(settings).chat(id);
  if (host.includes("groq")) return createGroq(settings)(id);
  if (host.includes("mistral")) return createMistral(settings)(id);
  return createOpenAICompatible({ ...settings, name: "compatible", includeUsage: true })(id);
}

/** What a recording says, read from each API's wire format with no help from the packages or from Pawl. */
export const readRecording = (recording) => READERS[recording.api](wholeBody(recording));

/** A stream's events are put together as the body that the API gives when it doesn't stream. */
export function wholeBody({ api, body }) {
  if (typeof body !== "string") return body;
  const events = body
    .split(/\r?\n/)
    .filter((line) => /^data: ?\{/.test(line))
    .map((line) => JSON.parse(line.slice(5)));
  return ASSEMBLERS[api](events);
}

const call = (name: string, input: unknown) => ({
  name,
  input: typeof input === "string" ? JSON.parse(input || "{}") : (input ?? {}),
});
const ofType = (items, ...types: string[]) => items.filter((item) => types.includes(item.type));
const textIn = (items, type: string) =>
  ofType(items, type)
    .map((item) => item.text)
    .join("");

const READERS = {
  chat({ choices: [{ message, finish_reason }], usage }) {
    return {
      finish: message.refusal ? "refusal" : finish_reason,
      text: Array.isArray(message.content) ? textIn(message.content, "text") : (message.content ?? ""),
      calls: (message.tool_calls ?? []).map((item) => call(item.function.name, item.function.arguments)),
      inputTokens: usage?.prompt_tokens,
      outputTokens: usage && Math.max(usage.completion_tokens, (usage.total_tokens ?? 0) - usage.prompt_tokens),
    };
  },
  messages({ content, stop_reason, usage }) {
    // Compaction is billed, but appears only in the list of iterations.
    const billed = usage.iterations?.some(({ type }) => type === "compaction") ? usage.iterations : [usage];
    const total = (field: string) => billed.reduce((sum, item) => sum + item[field], 0);
    return {
      finish: stop_reason,
      text: textIn(content, "text"),
      calls: ofType(content, "tool_use").map((item) => call(item.name, item.input)),
      inputTokens:
        total("input_tokens") + (usage.cache_creation_input_tokens ?? 0) + (usage.cache_read_input_tokens ?? 0),
      outputTokens: total("output_tokens"),
    };
  },
  responses({ output, status, incomplete_details, usage }) {
    return {
      finish: incomplete_details?.reason ?? status,
      text: textIn(
        ofType(output, "message").flatMap((item) => item.content),
        "output_text",
      ),
      calls: output.flatMap((item) => {
        if (item.type === "function_call") return [call(item.name, item.arguments)];
        const isForClient = item.type === "tool_search_call" && item.execution === "client";
        return isForClient ? [call("tool_search", { arguments: item.arguments, call_id: item.call_id })] : [];
      }),
      inputTokens: usage?.input_tokens,
      outputTokens: usage?.output_tokens,
    };
  },
};

const ASSEMBLERS = {
  chat(events) {
    const choices = events.flatMap((event) => event.choices ?? []);
    const calls = [];
    for (const { index, function: piece } of choices.flatMap((choice) => choice.delta?.tool_calls ?? [])) {
      calls[index] ??= { function: { name: piece.name, arguments: "" } };
      calls[index].function.arguments += piece.arguments ?? "";
    }
    const message = { content: choices.map((choice) => choice.delta?.content ?? "").join(""), tool_calls: calls };
    const finish_reason = choices.findLast((choice) => choice.finish_reason)?.finish_reason;
    return { choices: [{ message, finish_reason }], usage: events.findLast((event) => event.usage)?.usage };
  },
  messages(events) {
    const content = ofType(events, "content_block_start").map(({ index, content_block: block }) => {
      const joined = (field: string) =>
        events.map((event) => (event.index === index && event.delta?.[field]) || "").join("");
      return { ...block, text: (block.text ?? "") + joined("text"), input: joined("partial_json") || block.input };
    });
    const [end] = ofType(events, "message_delta");
    return { content, stop_reason: end?.delta.stop_reason, usage: { ...events[0].message.usage, ...end?.usage } };
  },
  responses: (events) => events.findLast((event) => event.response).response,
};
