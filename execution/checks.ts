import type { Schema } from "../base/schemas/schema.ts";
import { type CheckResult, decisiveFailures } from "../run/checks.ts";
import type { SettledCheck } from "../workflow/definition.ts";
import type { Execution } from "./execution.ts";
import { parserOf, scopeOf } from "./scope.ts";
import { ask, type Judgement } from "./user-code.ts";

export interface Finding extends CheckResult {
  message: string;
  /** What was wrong, for the fingerprint. Left out: the whole candidate. */
  offending?: unknown;
  unanswered?: boolean;
}

export const findingOf = ({ code, layer, onFail, owner, version }: SettledCheck, judgement: Judgement): Finding => ({
  code,
  layer,
  onFail,
  owner,
  version,
  ...judgement,
});

/** What an event keeps of a finding: none of its text. */
export const resultOf = ({ code, layer, status, onFail, owner, version }: Finding): CheckResult => ({
  code,
  layer,
  status,
  onFail,
  owner,
  version,
});

/**
 * Every deterministic check sees the candidate, so that a soft failure can't hide a hard one. Each gets its own copy of
 * the stored text and of the scope, so that a `pop()` or a `sort()` in one can't hide anything from the next.
 */
export async function runChecks(
  execution: Execution,
  checks: SettledCheck[],
  text: string,
  output: Schema | undefined,
): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const check of checks) {
    const { code, test, timeoutMs } = check;
    if (!test) continue;
    const [candidate, scope] = [
      await execution.payloads.parseText(text, parserOf(execution, output)),
      await scopeOf(execution),
    ];
    findings.push(findingOf(check, await ask(execution, code, () => test(candidate, scope), timeoutMs)));
  }
  return findings;
}

/** Whether the gravest failures are all of checks that gave no answer. One that said no settles it without them. */
export function hingesOnUnanswered(findings: Finding[]): true | undefined {
  const decisive = decisiveFailures(findings);
  return (decisive.length > 0 && decisive.every(({ unanswered }) => unanswered)) || undefined;
}
