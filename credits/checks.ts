import { PawlError } from "../contract/errors.ts";
import type { Price } from "../contract/meter.ts";

export const invalid = (message: string): PawlError => new PawlError("invalid_argument", message);

const shown = (value: unknown): string => (typeof value === "number" ? String(value) : `of type ${typeof value}`);

export function inWholeCredits(price: Price): Price {
  return (usage, attempt) => {
    const credits: unknown = price(usage, attempt);
    if (typeof credits === "number" && credits >= 0 && credits <= Number.MAX_SAFE_INTEGER) {
      return roundUp(credits);
    }
    throw invalid(
      `The price for model ${JSON.stringify(attempt.model)} is ${shown(credits)}. Make price() return a number from 0 to ${Number.MAX_SAFE_INTEGER}; the balance is unchanged.`,
    );
  };
}

function roundUp(credits: number): number {
  // 100 tokens at 1.1 come to 110.00000000000001, and that is no reason to charge 111.
  const nearest = Math.round(credits);
  const isNoise = Math.abs(credits - nearest) <= Math.min(4 * Number.EPSILON * nearest, 1e-6);
  return Math.abs(isNoise ? nearest : Math.ceil(credits));
}

export function checkCredits(credits: number): number {
  if (Number.isSafeInteger(credits) && credits >= 0) return Math.abs(credits);
  throw invalid(
    `A grant must be a whole number of credits from 0 to ${Number.MAX_SAFE_INTEGER}, but is ${shown(credits)}. The balance is unchanged.`,
  );
}

export function checkId(id: unknown): string {
  if (typeof id === "string" && id !== "") return id;
  throw invalid(
    'Each grant and attempt needs an id, such as { id: "invoice-17" }, so that a repeat counts once. The balance is unchanged.',
  );
}

export function checkTenant(tenant: unknown): string {
  if (typeof tenant === "string") return tenant;
  throw invalid(`A tenant must be a string, but is ${shown(tenant)}. For runs without a tenant, use "".`);
}
