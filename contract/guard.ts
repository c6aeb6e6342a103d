import { unknownKey } from "../contract/options.ts";
import type { CheckOptions } from "./checks.ts";
import { codeMistake } from "./mistakes.ts";

/** A guard's function, with who answers for its rule and which version of the rule it is. */
export interface OwnedGuard<Test> extends Pick<CheckOptions, "owner" | "version"> {
  test: Test;
}

/** By the reason code that each gives. */
export type Guards<Test> = Record<string, Test | OwnedGuard<Test>>;

/** In the order in which they are asked. */
export function listGuards<Test>(guards: Guards<Test> = {}): (OwnedGuard<Test> & { code: string })[] {
  return Object.entries(guards).map(([code, guard]) =>
    typeof guard === "function" ? { code, test: guard as Test } : { ...(guard as OwnedGuard<Test>), code },
  );
}

export function guardsMistake(kind: string, guards: Guards<unknown> | undefined): string | undefined {
  if (typeof guards === "function") return `\`${kind}\` names each guard by its reason code: { my_code: (…) => true }.`;
  const mistakeIn = ({ code, ...guard }: OwnedGuard<unknown> & { code: string }): string | undefined =>
    codeMistake(code) ??
    (typeof guard.test === "function"
      ? unknownKey(`${kind}.${code}`, guard, ["test", "owner", "version"])
      : `${kind}.${code} must be a function, or { test, owner, version }.`);
  return listGuards(guards ?? {})
    .map(mistakeIn)
    .find(Boolean);
}
