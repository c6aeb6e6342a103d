import type { LanguageModel } from "pawl";
import { scriptedModel } from "pawl/testing";

export interface ChosenModel {
  model: LanguageModel;
  /** A sentence to print, so that nobody takes a script for a model. */
  description: string;
  isScripted: boolean;
}

/** All that `chooseModel` reads. With none of them set, nothing leaves the machine. */
export const MODEL_VARIABLES = ["PAWL_BASE_URL", "PAWL_API_KEY", "PAWL_MODEL", "OPENAI_API_KEY", "ANTHROPIC_API_KEY"];

/** A real provider if the environment names one, and otherwise a model that follows `script`. */
export async function chooseModel(script: Parameters<typeof scriptedModel>[0]): Promise<ChosenModel> {
  const { PAWL_BASE_URL, PAWL_API_KEY, PAWL_MODEL, OPENAI_API_KEY, ANTHROPIC_API_KEY } = process.env;
  const real = (model: LanguageModel, where: string): ChosenModel => ({
    model,
    description: `Model: ${model.modelId}, at ${where}.`,
    isScripted: false,
  });

  if (PAWL_BASE_URL) {
    const { createOpenAICompatible } = await import("@ai-sdk/openai-compatible");
    const server = createOpenAICompatible({
      name: "server",
      baseURL: PAWL_BASE_URL,
      apiKey: PAWL_API_KEY,
      supportsStructuredOutputs: true,
      includeUsage: true,
    });
    return real(server(PAWL_MODEL || "default"), new URL(PAWL_BASE_URL).host);
  }
  if (OPENAI_API_KEY) {
    const { openai } = await import("@ai-sdk/openai");
    return real(openai(PAWL_MODEL || "gpt-5-mini"), "OpenAI");
  }
  if (ANTHROPIC_API_KEY) {
    const { anthropic } = await import("@ai-sdk/anthropic");
    return real(anthropic(PAWL_MODEL || "claude-haiku-4-5"), "Anthropic");
  }
  return {
    model: scriptedModel(script),
    description: "Model: scripted. For a real one, set OPENAI_API_KEY, ANTHROPIC_API_KEY or PAWL_BASE_URL.",
    isScripted: true,
  };
}
