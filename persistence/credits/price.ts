import { atOnce } from "../../base/awaitable.ts";
import { type Price, standingFor } from "../../transport/gates/meter.ts";
import { invalid, shown } from "./arguments.ts";

export function inWholeCredits(price: Price): Price {
  return standingFor(price, (usage, attempt) => {
    const credits: unknown = atOnce(price(usage, attempt), "`price`");
    if (typeof credits === "number" && credits >= 0 && credits <= Number.MAX_SAFE_INTEGER) {
      return roundUp(credits);
    }
    throw invalid(
      `The price for model ${JSON.stringify(attempt.model)} is ${shown(credits)}. Make price() return a number from 0 to ${Number.MAX_SAFE_INTEGER}; the balance is unchanged.`,
    );
  });
}

function roundUp(credits: number): number {
  // 100 tokens at 1.1 come to 110.00000000000001, and that is no reason to charge 111.
  const nearest = Math.round(credits);
  const isNoise = Math.abs(credits - nearest) <= Math.min(4 * Number.EPSILON * nearest, 1e-6);
  return Math.abs(isNoise ? nearest : Math.ceil(credits));
}
