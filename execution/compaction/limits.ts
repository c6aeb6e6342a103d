import type { LanguageModel } from "../../base/model.ts";
import { remaining } from "../../run/budget.ts";
import type { RunContext } from "../../run/record.ts";
import type { Execution } from "../execution.ts";
import { nameOf } from "../output-limit.ts";

// How large a request may get. Windows and budgets are in the provider's tokens, and Pawl only guesses at those, so
// each is converted by how far off the last guess was.

/** The rest of the window is for the reply, and for what the guess still misses. */
const OF_WINDOW = 0.85;
const OF_TOKENS_BUDGET = 1 / 8;
/** No tokeniser makes more than a token of each byte. */
const DENSEST = 4;
/** Where nothing is known of a window, a request of this size has a fair chance. */
const MODEST_TOKENS = 64_000;

function fittedBy({ compaction }: RunContext, model: LanguageModel): NonNullable<RunContext["compaction"]>["fitted"] {
  return compaction?.fitted?.model === nameOf(model) ? compaction.fitted : undefined;
}

function densityOf(context: RunContext, model: LanguageModel): number {
  const { guessed = 1, counted = 1 } = fittedBy(context, model) ?? {};
  return Math.min(Math.max(counted / guessed, 1), DENSEST);
}

export interface Limits {
  limit: number;
  hardLimit: number;
}

export function limitsFor(
  { context, definition, services }: Execution,
  model: LanguageModel,
  maxOutputTokens = 0,
): Limits {
  const { compaction } = definition.options;
  const { ceiling } = context.compaction ?? {};
  const density = densityOf(context, model);
  const asked = typeof compaction === "object" ? compaction.atTokens : undefined;
  const wanted = (asked ?? context.limits.tokens * OF_TOKENS_BUDGET) / density;
  const window = services.price?.contextWindow?.({ provider: model.provider, model: model.modelId }) ?? Infinity;
  const hardLimit = Math.min(
    Math.min(window * OF_WINDOW, Math.max(window - maxOutputTokens, window / 2)) / density,
    ceiling?.model === nameOf(model) ? ceiling.tokens : Infinity,
    // What the budget can pay for. Once that is little, the run has spent it, and no cut would save it.
    Math.max((remaining(context, "tokens") * OF_WINDOW) / density, 2 * wanted),
  );
  return { limit: Math.min(wanted, hardLimit), hardLimit };
}

/** The largest request to try, after the provider refused one of `size`. `window` is what it said that it takes. */
export function ceilingAfter(context: RunContext, model: LanguageModel, size: number, window?: number): number {
  const stated = window && (window * OF_WINDOW) / densityOf(context, model);
  // If it was under the stated window by the guess, the guess is off.
  if (stated) return Math.floor(stated < size ? stated : size * 0.7);
  const fitted = fittedBy(context, model)?.guessed ?? 0;
  return Math.floor(fitted < size ? Math.max(fitted * 0.9, Math.min(size / 2, MODEST_TOKENS)) : size * 0.7);
}
