import type { Awaitable } from "../base/awaitable.ts";
import type { Json } from "../base/json.ts";
import { lazy } from "../base/lazy.ts";
import { type Guards, guardsOf } from "../base/named-guards.ts";
import { callable, sectionOf, tableOf } from "../base/options.ts";
import type { Risk } from "../run/record.ts";
import type { RunInfo, Verdict } from "../run/scope.ts";
import { type Detector, findPersonalData, secretKeys } from "./personal-data/index.ts";

export interface GuardedCall {
  tool: string;
  risk: Risk;
  args: unknown;
  thirdParty: boolean;
  allowPersonalData: readonly string[];
}

/** Runs before anyone is asked to approve. Anything but `true` blocks the call, and a string tells the model why. */
export type Guardrail = (call: GuardedCall, run: RunInfo) => Verdict;

export interface AuditEntry {
  tool: string;
  args?: Json;
  output?: Json;
}

/** Rewrites what the audit trail keeps of a call. The tool, the reviewer and the model never see its work. */
export type Redactor = (entry: AuditEntry) => Awaitable<AuditEntry>;

/** Two pipelines, not one: sending data out and keeping it are different risks. */
export interface Guardrails {
  before?: Guards<Guardrail>;
  after?: Record<string, Redactor>;
}

export const guardrailsSchema = lazy(() =>
  sectionOf<Guardrails>({
    before: guardsOf(),
    after: tableOf(callable(), "{ my_rule: (entry) => entry }").optional(),
  }),
);

export function personalDataGuardrail(detectors: readonly Detector[]): Guardrail {
  return ({ args, thirdParty, allowPersonalData }) => {
    const found = thirdParty ? findPersonalData(args, [...detectors, secretKeys], { allow: allowPersonalData }) : [];
    if (found.length === 0) return true;
    const what = found.some(({ kind }) => kind === secretKeys.kind) ? "Secret keys and personal data" : "Personal data";
    return `${what} may not go to a third party: ${found.map(({ kind, path }) => `${kind} in ${path}`).join(", ")}.`;
  };
}
