import { PawlError } from "../../base/errors.ts";

export const invalid = (message: string): PawlError => new PawlError("invalid_argument", message);

export const shown = (value: unknown): string =>
  typeof value === "number" ? String(value) : `of type ${typeof value}`;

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
