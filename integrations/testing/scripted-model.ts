import { PawlError } from "../../base/errors.ts";
import { type LanguageModel, type TokenUsage, type ToolOutput, textOfOutput } from "../../base/model.ts";
import type { SpecFinishReason, SpecMessage, SpecOptions, SpecTool } from "../../transport/model-spec.ts";
import { BYTES_PER_TOKEN } from "../../transport/token-estimate.ts";

export interface ScriptedCall {
  /** The whole prompt as text, tool calls and their results included. */
  readonly text: string;
  prompt: SpecMessage[];
  tools: SpecTool[];
  signal: AbortSignal | undefined;
  /** All that the model was given. */
  options: SpecOptions;
}

interface ReplyOptions {
  usage?: Partial<Omit<TokenUsage, "estimated">>;
}

interface Answer extends ReplyOptions {
  kind: "answer";
  text: string;
  calls: { toolName: string; input: string }[];
  finish: SpecFinishReason["unified"];
}

/** A string is a text reply, and an error is thrown. `reply` makes the rest. */
export type ScriptStep = string | Error | Answer | { kind: "hang" };
export type Script = readonly ScriptStep[] | ((call: ScriptedCall, index: number) => ScriptStep | Promise<ScriptStep>);

export interface ScriptOptions {
  /** Gives the last step again when the script runs out. */
  repeatLast?: boolean;
  /** `false` leaves `calls` empty, for benchmarks. */
  record?: boolean;
  modelId?: string;
}

export interface ScriptedModel extends LanguageModel {
  readonly specificationVersion: "v3";
  readonly supportedUrls: Record<string, RegExp[]>;
  readonly calls: ScriptedCall[];
}

const answer = (fields: Partial<Answer>): Answer => ({
  kind: "answer",
  text: "",
  calls: [],
  finish: "stop",
  ...fields,
});
const asText = (value: unknown): string => (typeof value === "string" ? value : JSON.stringify(value));

export const reply = {
  text: (text: string, options?: ReplyOptions): ScriptStep => answer({ text, ...options }),
  json: (value: unknown, options?: ReplyOptions): ScriptStep => answer({ text: JSON.stringify(value), ...options }),
  /** A string as `args` is sent as it is, so it can be broken JSON. */
  call: (name: string, args: unknown = {}): ScriptStep => reply.calls([name, args]),
  calls: (...calls: [name: string, args: unknown][]): ScriptStep =>
    answer({ calls: calls.map(([toolName, args]) => ({ toolName, input: asText(args) })), finish: "tool-calls" }),
  /** Stops at the length limit. */
  cutOff: (text = ""): ScriptStep => answer({ text, finish: "length" }),
  refusal: (): ScriptStep => answer({ finish: "content-filter" }),
  /** Throws what a provider package throws for this response. */
  httpError: (status: number, response: { body?: unknown; headers?: Record<string, string> } = {}): ScriptStep =>
    Object.assign(new Error(`Scripted HTTP ${status}`), {
      name: "AI_APICallError",
      statusCode: status,
      responseBody: asText(response.body ?? ""),
      responseHeaders: Object.fromEntries(
        Object.entries(response.headers ?? {}).map(([name, value]) => [name.toLowerCase(), value]),
      ),
    }),
  /** Gives no answer until the call is aborted. */
  hang: (): ScriptStep => ({ kind: "hang" }),
};

/** An AI SDK language model (spec v3) that follows a script instead of thinking. */
export function scriptedModel(script: Script, settings: ScriptOptions = {}): ScriptedModel {
  const calls: ScriptedCall[] = [];
  let callCount = 0;

  function listedStep(steps: readonly ScriptStep[], index: number): ScriptStep {
    if (index < steps.length || (settings.repeatLast && steps.length > 0))
      return steps[Math.min(index, steps.length - 1)] as ScriptStep;
    throw new PawlError(
      "invalid_argument",
      `The scripted model has no step for call ${index + 1}. Add one, or use { repeatLast: true }.`,
    );
  }

  async function perform(options: SpecOptions) {
    const index = callCount++;
    const call = describeCall(options);
    if (settings.record !== false) calls.push(call);
    const step = typeof script === "function" ? await script(call, index) : listedStep(script, index);
    if (step instanceof Error) throw step;
    if (typeof step === "string") return toResult(answer({ text: step }), call, index);
    if (step?.kind === "answer") return toResult(step, call, index);
    if (step?.kind === "hang") return untilAborted(options.abortSignal);
    throw new PawlError(
      "invalid_argument",
      "A scripted step must be a string, an Error or a reply. For an object, use reply.json(value).",
    );
  }

  return {
    specificationVersion: "v3",
    provider: "scripted",
    modelId: settings.modelId ?? "scripted",
    supportedUrls: { "*/*": [/^/] },
    calls,
    doGenerate: perform,
    doStream: async (options: SpecOptions) => ({ stream: toStream(await perform(options)) }),
  };
}

function describeCall(options: SpecOptions): ScriptedCall {
  const { prompt, tools = [], abortSignal: signal } = options;
  const partText = (part: Exclude<SpecMessage["content"], string>[number]): string => {
    if (part.type === "tool-call") return `${asText(part.toolName)}(${asText(part.input)})`;
    if (part.type === "tool-result") return textOfOutput(part.output as ToolOutput);
    return part.type === "file" ? `[${asText(part.mediaType)}]` : asText(part.text);
  };
  const text = prompt
    .map(({ content }) => (typeof content === "string" ? content : content.map(partText).join("\n")))
    .join("\n\n");
  return { text, prompt, tools, signal, options };
}

function toResult({ text, calls, finish, usage }: Answer, call: ScriptedCall, index: number) {
  const tokens = (length: number): number => Math.max(1, Math.ceil(length / BYTES_PER_TOKEN));
  const input = usage?.inputTokens ?? tokens(call.text.length);
  const output = usage?.outputTokens ?? tokens(calls.reduce((sum, { input }) => sum + input.length, text.length));
  const hourLong = usage?.cacheWrite1hTokens;
  return {
    content: [
      ...(text ? [{ type: "text" as const, text }] : []),
      ...calls.map((toolCall, at) => ({
        type: "tool-call" as const,
        toolCallId: `call_${index + 1}_${at + 1}`,
        ...toolCall,
      })),
    ],
    finishReason: { unified: finish, raw: finish },
    usage: {
      inputTokens: { total: input, cacheRead: usage?.cacheReadTokens, cacheWrite: usage?.cacheWriteTokens },
      outputTokens: { total: output, reasoning: usage?.reasoningTokens },
      // The AI SDK has no field for these, so they are reported as Anthropic does.
      raw: hourLong === undefined ? undefined : { cache_creation: { ephemeral_1h_input_tokens: hourLong } },
    },
    warnings: [],
  };
}

function toStream({ content, finishReason, usage }: ReturnType<typeof toResult>): ReadableStream<unknown> {
  function* parts(): Generator<unknown> {
    yield { type: "stream-start", warnings: [] };
    for (const part of content) {
      if (part.type !== "text") yield part;
      else {
        yield { type: "text-start", id: "0" };
        for (const [delta] of part.text.matchAll(/\S+\s*|\s+/g)) yield { type: "text-delta", id: "0", delta };
        yield { type: "text-end", id: "0" };
      }
    }
    yield { type: "finish", finishReason, usage };
  }
  const remaining = parts();
  return new ReadableStream({
    pull(controller) {
      const { done, value } = remaining.next();
      if (done) controller.close();
      else controller.enqueue(value);
    },
  });
}

function untilAborted(signal: AbortSignal | undefined): Promise<never> {
  return new Promise((_, reject) => {
    signal?.throwIfAborted();
    signal?.addEventListener("abort", () => reject(signal.reason), { once: true });
  });
}
