import { z } from "zod";
import { lazy } from "../base/lazy.ts";
import type { LanguageModel, ModelSettings } from "../base/model.ts";
import { anything, flag, sectionOf, wholeNumber } from "../base/options.ts";

// The schemas of fields that several declarations share.

export const codeSchema = lazy(() =>
  z
    .string('is not a usable name. Start with a letter, then use letters, digits, "_", "-" and ".".')
    .regex(/^[A-Za-z][\w.-]{0,99}$/),
);

export const modelSchema = lazy(() =>
  z
    .custom(
      (model) => ["v3", "v4"].includes((model as LanguageModel)?.specificationVersion),
      'is not an AI SDK language model of spec v3 or v4. Pass a provider\'s object, such as openai("gpt-5").',
    )
    .optional(),
);

export const settingsSchema = lazy(() =>
  sectionOf<ModelSettings>({
    maxOutputTokens: wholeNumber(1),
    temperature: anything(),
    topP: anything(),
    seed: anything(),
    stopSequences: anything(),
    providerOptions: anything(),
    promptCache: flag(),
  }),
);

/** A field that may be neither left out nor empty. */
export function required(message: string): z.ZodType {
  return z.custom(Boolean, message);
}
