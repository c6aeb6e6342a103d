import { z } from "zod";
import type { Clock } from "../../base/clock.ts";
import { lazy } from "../../base/lazy.ts";
import { byKind, optionsOf, showing, synchronous, tableOf, wholeNumber } from "../../base/options.ts";
import type { Rates } from "./rates.ts";

export interface OwnPrice extends Rates {
  /** In tokens. Default: the table's, if it has the model. */
  contextWindow?: number;
}

export interface ListPricesOptions {
  /**
   * By "provider/model", or "provider/*" for all of a provider's other models. Each is a model's whole price, or the
   * "provider/model" of a listed model that costs the same.
   */
  overrides?: Record<string, OwnPrice | string>;
  /** Says which day's prices apply. */
  clock?: Pick<Clock, "now">;
}

export const optionsSchema = lazy(() => {
  const dollars = z.number(showing("Give US dollars as a number, zero or more.")).min(0);
  const tiered = z
    .strictObject({ base: dollars, tiers: z.array(z.strictObject({ start: z.int().min(0), price: dollars })) })
    .refine(
      // A hold is priced at the most tokens that a call can use, and would not cover a shorter call that costs more.
      ({ base, tiers }) =>
        tiers.every(
          ({ start, price }) => price >= base && tiers.every((low) => low.start >= start || low.price <= price),
        ),
      "gets cheaper in a higher tier. More tokens must never cost less.",
    );
  const rate = byKind((value) => (typeof value === "object" ? tiered : dollars));
  const name = z.string().regex(/^[^/]+\/./, 'must name a provider and a model, such as "openai/gpt-5".');
  const key = name.regex(/^[^*]+(?:\/\*)?$/, 'can have "*" only for all of a provider\'s models, as in "openai/*".');
  const ownPrice = optionsOf<OwnPrice>({
    input: rate,
    output: rate,
    cacheRead: rate.optional(),
    cacheWrite: rate.optional(),
    cacheWrite1h: rate.optional(),
    reasoning: rate.optional(),
    calls: dollars.optional(),
    contextWindow: wholeNumber(1),
  });
  const override = byKind((value) => (typeof value === "string" ? name : ownPrice));
  return optionsOf<ListPricesOptions>({
    overrides: tableOf(override, '{ "openai/gpt-5": { input: 1, output: 8 } }', key).optional(),
    clock: z.object({ now: synchronous() }).optional(),
  });
});
