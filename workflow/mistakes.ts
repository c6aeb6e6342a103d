import { PawlError } from "../contract/errors.ts";
import type { LanguageModel } from "../contract/model.ts";

// Each `…Mistake` function says what is wrong and how to fix it, or gives undefined.

export function insist(mistake: string | undefined): void {
  if (mistake) throw new PawlError("invalid_definition", mistake);
}

export function codeMistake(code: unknown): string | undefined {
  if (typeof code === "string" && /^[A-Za-z][\w.-]{0,99}$/.test(code)) return undefined;
  return `${JSON.stringify(code)} is not a usable name. Start with a letter, then use letters, digits, "_", "-" and ".".`;
}

/** A misspelt option would otherwise switch a safeguard off in silence. */
export function unknownKey(what: string, options: object, known: readonly string[]): string | undefined {
  const stray = Object.keys(options).find((key) => !known.includes(key));
  return stray && `${what} has no option \`${stray}\`. Its options are ${known.join(", ")}.`;
}

export function modelMistake(model: LanguageModel | undefined): string | undefined {
  if (model === undefined || model?.specificationVersion === "v3" || model?.specificationVersion === "v4")
    return undefined;
  return 'That `model` is not an AI SDK language model of spec v3 or v4. Pass a provider\'s object, such as openai("gpt-5").';
}
