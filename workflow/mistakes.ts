import { PawlError } from "../contract/errors.ts";
import type { LanguageModel, ModelSettings } from "../contract/model.ts";
import { unknownKey } from "../contract/options.ts";

// Each `…Mistake` function says what is wrong and how to fix it, or gives undefined.

export function insist(mistake: string | undefined): void {
  if (mistake) throw new PawlError("invalid_definition", mistake);
}

export function codeMistake(code: unknown): string | undefined {
  if (typeof code === "string" && /^[A-Za-z][\w.-]{0,99}$/.test(code)) return undefined;
  return `${JSON.stringify(code)} is not a usable name. Start with a letter, then use letters, digits, "_", "-" and ".".`;
}

export function modelMistake(model: LanguageModel | undefined): string | undefined {
  if (model === undefined || model?.specificationVersion === "v3" || model?.specificationVersion === "v4")
    return undefined;
  return 'That `model` is not an AI SDK language model of spec v3 or v4. Pass a provider\'s object, such as openai("gpt-5").';
}

const SETTINGS = ["maxOutputTokens", "temperature", "topP", "seed", "stopSequences", "providerOptions"];

export function settingsMistake(settings: ModelSettings | undefined): string | undefined {
  const { maxOutputTokens = 1 } = settings ?? {};
  if (!Number.isSafeInteger(maxOutputTokens) || maxOutputTokens < 1)
    return "settings.maxOutputTokens must be a whole number, from 1.";
  return unknownKey("`settings`", settings, SETTINGS);
}
