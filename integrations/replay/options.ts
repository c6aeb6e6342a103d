import { z } from "zod";
import { PawlError } from "../../base/errors.ts";
import { lazy } from "../../base/lazy.ts";
import type { LanguageModel } from "../../base/model.ts";
import type { Configuration } from "../../runtime/api/loan.ts";
import type { Workflow } from "../../workflow/definition.ts";
import { modelSchema } from "../../workflow/fields.ts";
import { LiveModel } from "./player/live.ts";
import type { LiveSpend } from "./report.ts";

export interface ReplayOptions<T = unknown, D = unknown> {
  /** What to try. Default: the harness's workflow of the run's id and version, or else its newest of that id. */
  workflow?: Workflow<never, T, D, unknown>;
  /** Tries the newest version of the run's workflow, also where the harness still has the run's own. */
  newest?: boolean;
  /** Answers each request that the recording lacks. Without it, or `live`, no model is called. */
  model?: LanguageModel;
  /** Sends those requests to the models that the workflow would use. */
  live?: boolean;
  /** Sends every request to the live model, also those that were recorded. */
  fresh?: boolean;
  /** The most that the live model may use. `cost` is in the price's credits. */
  limit?: Partial<LiveSpend>;
  signal?: AbortSignal;
}

export const replayShape = lazy(() => {
  const amount = z.number().min(0).optional();
  return {
    workflow: z
      .custom((given) => (given as Workflow)?.definition, "is something that workflow() did not make.")
      .optional(),
    newest: z.boolean().optional(),
    model: modelSchema(),
    live: z.boolean().optional(),
    fresh: z.boolean().optional(),
    limit: z.strictObject({ modelCalls: amount, tokens: amount, cost: amount }).optional(),
    signal: z.instanceof(AbortSignal).optional(),
  };
});

export function misuse(problem: string): PawlError {
  return new PawlError("invalid_argument", `${problem} Nothing was replayed.`);
}

export function liveModelFor(
  { model, live, fresh, limit }: ReplayOptions,
  { price }: Configuration,
): LiveModel | undefined {
  if (model && live !== undefined) throw misuse("Give either `model` or `live`.");
  if (!model && !live) {
    if (fresh) throw misuse("`fresh` needs a `model`, or `live`.");
    return undefined;
  }
  if (limit?.cost !== undefined && !price)
    throw misuse("A limit on cost needs a `price`. Limit tokens or calls instead.");
  if (model) price?.check?.({ provider: model.provider, model: model.modelId });
  return new LiveModel(model, limit);
}
