import { tableMistake, unknownKey } from "./options.ts";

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
export function markOf({ code, version }: NamedGuard<unknown>): string {
  return version === undefined ? code : `${code}@${version}`;
}

export function guardsMistake(kind: string, guards: Guards<unknown> | undefined): string | undefined {
  const mistakeIn = ({ code, ...guard }: NamedGuard<unknown>): string | undefined =>
    typeof guard.test === "function"
      ? unknownKey(`${kind}.${code}`, guard, ["test", "owner", "version"])
      : `${kind}.${code} must be a function, or { test, owner, version }.`;
  return (
    tableMistake(`\`${kind}\``, guards, "{ my_code: (…) => true }") ?? listGuards(guards).map(mistakeIn).find(Boolean)
  );
}
