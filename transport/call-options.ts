import type { LanguageModel, ModelRequest, ToolDefinition } from "../base/model.ts";
import type { SpecOptions, SpecTool } from "./model-spec.ts";
import { promptOf } from "./prompt.ts";

export function toCallOptions(request: ModelRequest, model: LanguageModel, abortSignal: AbortSignal): SpecOptions {
  const { tools, toolChoice = "auto", responseSchema } = request;
  const options: SpecOptions = {
    prompt: promptOf(request, model),
    maxOutputTokens: request.maxOutputTokens,
    temperature: request.temperature,
    topP: request.topP,
    seed: request.seed,
    stopSequences: request.stopSequences,
    providerOptions: request.providerOptions,
    abortSignal,
  };
  if (responseSchema) options.responseFormat = { type: "json", schema: responseSchema };
  if (tools?.length) {
    options.tools = tools.map((tool) => toTool(tool, model));
    options.toolChoice =
      typeof toolChoice === "string" ? { type: toolChoice } : { type: "tool", toolName: toolChoice.tool };
  }
  return options;
}

function toTool({ provider, ...tool }: ToolDefinition, model: LanguageModel): SpecTool {
  if (provider) return { type: "provider", name: tool.name, ...provider };
  // Unless told not to, the Responses API makes a tool's schema strict, and so its optional arguments required.
  return { type: "function", ...(model.provider.endsWith(".responses") && { strict: false }), ...tool };
}
