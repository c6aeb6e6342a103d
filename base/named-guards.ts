import { z } from "zod";
import { anything, byKind, callable, optionsOf, tableOf } from "./options.ts";

export interface OwnedGuard<Test> {
  test: Test;
  /** Who answers for the rule. */
  owner?: string;
  /** Change it when the rule changes. */
  version?: string | number;
}

export type NamedGuard<Test> = OwnedGuard<Test> & { code: string };

/** By the code that each is known by. */
export type Guards<Test> = Record<string, Test | OwnedGuard<Test>>;

/** In the order in which they are asked. */
export function listGuards<Test>(guards: Guards<Test> = {}): NamedGuard<Test>[] {
  return Object.entries(guards).map(([code, guard]) =>
    typeof guard === "function" ? { code, test: guard as Test } : { ...(guard as OwnedGuard<Test>), code },
  );
}

/** What a policy's identity holds of a guard. */
export function markOf({ code, version }: Omit<NamedGuard<unknown>, "test">): string {
  return version === undefined ? code : `${code}@${version}`;
}

/** The schema of a table of guards. */
export function guardsOf(code?: z.ZodType<string, string>): z.ZodType {
  const bare = z.custom((guard) => typeof guard === "function", "must be a function, or { test, owner, version }.");
  const owned = optionsOf<OwnedGuard<unknown>>({ test: callable(), owner: anything(), version: anything() });
  // `listGuards` spreads an owned guard, which would lose a `test` that is inherited.
  const guard = byKind((value) => (Object.hasOwn(Object(value), "test") ? owned : bare));
  return tableOf(guard, "{ my_code: (…) => true }", code).optional();
}
