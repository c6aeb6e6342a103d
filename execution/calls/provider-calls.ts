import { MAX_CALLS_PER_REPLY } from "../../base/limits.ts";
import type { ModelReply } from "../../base/model.ts";
import { readArguments } from "../../run/conversation/replies.ts";
import type { ProviderCall } from "../../run/events.ts";
import type { Reader } from "../execution.ts";

/** The calls that the provider ran itself, for the run's history. A paused reply may hold a call without its result. */
export function providerCallsIn({ payloads }: Reader, { content }: ModelReply): ProviderCall[] | undefined {
  const calls = new Map<string, ProviderCall>();
  for (const part of content) {
    if (part.type !== "tool-result" && !(part.type === "tool-call" && part.providerExecuted)) continue;
    const { toolCallId, toolName: tool } = part;
    if (calls.size === MAX_CALLS_PER_REPLY && !calls.has(toolCallId)) continue;
    if (part.type === "tool-call") {
      calls.set(toolCallId, {
        toolCallId,
        tool,
        input: payloads.put(readArguments(part.input).value),
        status: "running",
      });
      continue;
    }
    const input = calls.get(toolCallId)?.input ?? payloads.put({});
    const status = part.output.type.startsWith("error") ? "failed" : "succeeded";
    calls.set(toolCallId, { toolCallId, tool, input, status, result: payloads.put(part.output.value) });
  }
  return calls.size > 0 ? [...calls.values()] : undefined;
}
