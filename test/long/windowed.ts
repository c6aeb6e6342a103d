import { createHash } from "node:crypto";
import { createAnthropic } from "@ai-sdk/anthropic";
import { onTestFinished } from "vitest";
import { startProviderServer } from "../support/provider-server.ts";

interface Options {
  window?: number;
  bytesPerToken?: number;
  /** Whether a refusal names the window. */
  isTelling?: boolean;
}

type Say = string | { name: string; input: object };

const refusal = (message: string) => ({
  status: 400,
  body: { type: "error", error: { type: "invalid_request_error", message } },
});

const idsIn = (message: any, type: string): string =>
  (message?.content ?? []).flatMap((block: any) => (block.type === type ? (block.id ?? block.tool_use_id) : [])).join();

/**
 * A loopback stand-in for Claude, under the real provider package. It refuses a request that is over its window, a tool
 * call without its result, and reasoning that was signed over another beginning. `say` is a script, given the request.
 */
export async function windowed(say: (request: string) => Say, options: Options = {}) {
  const { window = 32_000, bytesPerToken = 4, isTelling = true } = options;
  const seen = { requests: 0, breaks: 0, overflows: 0, summaries: 0, faults: [] as string[], last: "" };
  let before = "";
  const server = await startProviderServer(({ body }, index) => {
    const { system, tools, messages } = body;
    const blocks = messages.flatMap(({ role, content }: any) => content.map((block: any) => ({ role, ...block })));
    const texts = [system, tools, ...blocks].map((part) => JSON.stringify(part ?? null));
    const request = texts.join("");
    seen.requests++;
    if (!request.startsWith(before)) seen.breaks++;
    before = request;

    const tokens = Math.ceil(Buffer.byteLength(request) / bytesPerToken);
    if (tokens > window) {
      seen.overflows++;
      return refusal(isTelling ? `prompt is too long: ${tokens} tokens > ${window} maximum` : "Input is too long.");
    }
    const signed = (count: number) =>
      createHash("sha256")
        .update(texts.slice(0, count + 2).join(""))
        .digest("hex");
    const isForeign = (block: any, at: number) => block.type === "thinking" && block.signature !== signed(at);
    const isUnpaired = [...messages, undefined].some(
      (message, at) => idsIn(messages[at - 1], "tool_use") !== idsIn(message, "tool_result"),
    );
    const fault = isUnpaired
      ? "A tool call has no result"
      : blocks.some(isForeign) && "The block is bound to a different conversation";
    if (fault) return (seen.faults.push(fault), refusal(fault));

    const isSummary = texts[0]!.includes("Summarise it");
    if (!isSummary) seen.last = request;
    const said = isSummary ? `Summary ${++seen.summaries}.` : say(request);
    const content = [
      { type: "thinking", thinking: "Let me see.", signature: signed(blocks.length) },
      typeof said === "string" ? { type: "text", text: said } : { type: "tool_use", id: `toolu_${index}`, ...said },
    ];
    const usage = { input_tokens: tokens, output_tokens: 20 };
    const stop_reason = typeof said === "string" ? "end_turn" : "tool_use";
    return { body: { type: "message", id: "msg", role: "assistant", content, stop_reason, usage } };
  });
  onTestFinished(server.stop);
  return { seen, model: createAnthropic({ baseURL: server.baseURL, apiKey: "test" })("claude-sonnet-4-5") };
}
