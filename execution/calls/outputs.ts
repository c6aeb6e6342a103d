import { asSize, type Json, toJson } from "../../base/json.ts";
import { type Message, type ModelReply, type ToolOutput, textOfOutput } from "../../base/model.ts";
import { RECALL_TOOL } from "../../run/conversation/cuts.ts";
import type { StoredOutput } from "../../run/conversation/entries.ts";
import { turnMessages } from "../../run/conversation/replies.ts";
import type { CallOutcome } from "../../run/events.ts";
import type { Call, Ref, Turn } from "../../run/record.ts";
import { encodeJson } from "../../run/stored/encoding.ts";
import type { Payloads } from "../../run/stored/payloads.ts";
import type { RegisteredTool } from "../../tools/registry.ts";
import { modelOutputSchema } from "../../tools/schemas.ts";
import type { Execution, Reader } from "../execution.ts";
import { keepOutput } from "../user-code.ts";
import { argsOf, denialOf } from "./reports.ts";

// What a model is told of each call that it made.

async function keepShown(
  { payloads }: Execution,
  tool: RegisteredTool,
  call: Call,
  args: unknown,
  output: unknown,
): Promise<Ref | undefined> {
  try {
    const shown = await tool.show?.(args, output, call.toolCallId);
    if (shown === undefined) return undefined;
    modelOutputSchema().parse(shown);
    return payloads.put(shown);
  } catch {
    // The tool's author meant to keep the plain result from the model.
    return payloads.put({ type: "text", value: "The call succeeded, but its result could not be shown." });
  }
}

/** Stores what a call gave, and what the model is to be shown in its place. */
export async function keepResult(
  execution: Execution,
  tool: RegisteredTool,
  call: Call,
  args: unknown,
  output: unknown,
): Promise<CallOutcome> {
  const result = keepOutput(execution, output);
  return { callId: call.id, status: "succeeded", result, shown: await keepShown(execution, tool, call, args, output) };
}

/** Of a call that read again what a compaction left out: the one payload that has that text. */
export function recalledBy({ tool, shown }: Call): Ref | undefined {
  return tool === RECALL_TOOL ? shown : undefined;
}

export async function readRecalled(payloads: Payloads, ref: Ref): Promise<ToolOutput> {
  await payloads.load([ref]);
  return payloads.has(ref) ? payloads.get<ToolOutput>(ref) : { type: "text", value: "(erased)" };
}

async function plainOutputOf(reader: Reader, call: Call): Promise<ToolOutput> {
  const { payloads } = reader;
  if (call.status === "denied") {
    const { code, message } = await denialOf(reader, call);
    return { type: "error-text", value: `Not run (${code}). ${message}` };
  }
  const recalled = recalledBy(call);
  if (recalled) return readRecalled(payloads, recalled);
  if (call.shown !== undefined) return payloads.get<ToolOutput>(call.shown);
  const result = call.result && (await payloads.get(call.result));
  if (call.status === "succeeded")
    return typeof result === "string"
      ? { type: "text", value: result }
      : { type: "json", value: toJson(result, asSize) };
  if (call.status !== "failed")
    return { type: "error-text", value: "It is not known whether this call took effect. Do not repeat it." };
  const told = call.reconciled ? "An operator confirmed that this call had no effect." : "The tool did not answer.";
  return { type: "error-text", value: typeof result === "string" ? result : told };
}

export function withNotice(output: ToolOutput, notice: string): ToolOutput {
  if (output.type === "content") return { ...output, value: [...output.value, { type: "text", text: notice }] };
  return {
    type: output.type.startsWith("error") ? "error-text" : "text",
    value: `${textOfOutput(output)}\n\n${notice}`,
  };
}

export async function outputOf(reader: Reader, call: Call): Promise<ToolOutput> {
  const output = await plainOutputOf(reader, call);
  if (!call.revised) return output;
  const revision = { notice: "A reviewer changed the arguments.", arguments: toJson(await argsOf(reader, call)) };
  if (output.type === "content") return withNotice(output, JSON.stringify(revision));
  const value: Json = { ...revision, result: output.value };
  return { type: output.type.startsWith("error") ? "error-json" : "json", value };
}

/** None for a calls stage, whose turn no model proposed. */
export async function messagesIn(reader: Reader, { reply, calls }: Turn): Promise<Message[]> {
  if (reply === undefined) return [];
  const outputs = await Promise.all(calls.map((call) => outputOf(reader, call)));
  return turnMessages(await reader.payloads.get<ModelReply>(reply), outputs);
}

/** Most results are shown as they are, and then this is the payload that the call already has. */
export function storeOutput(payloads: Payloads, output: ToolOutput): StoredOutput {
  if (output.type === "content") return { whole: payloads.put(output) };
  return { type: output.type, value: payloads.putText(encodeJson(output.value)) };
}
