import { type Guards, guardsMistake } from "../contract/guard.ts";
import type { Json } from "../contract/json.ts";
import { functionMistake, tableMistake, unknownKey } from "../contract/options.ts";
import type { Risk } from "../contract/record.ts";
import type { RunInfo, Verdict } from "../contract/scope.ts";
import { type Detector, findPersonalData } from "./personal-data/index.ts";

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
export type Redactor = (entry: AuditEntry) => AuditEntry;

/** Two pipelines, not one: sending data out and keeping it are different risks. */
export interface Guardrails {
  before?: Guards<Guardrail>;
  after?: Record<string, Redactor>;
}

export function guardrailsMistake(guardrails: Guardrails | undefined): string | undefined {
  const { before, after = {} } = guardrails ?? {};
  return (
    unknownKey("`guardrails`", guardrails, ["before", "after"]) ??
    guardsMistake("guardrails.before", before) ??
    tableMistake("`guardrails.after`", after, "{ my_rule: (entry) => entry }") ??
    functionMistake(after, Object.keys(after))
  );
}

export function personalDataGuardrail(detectors: readonly Detector[]): Guardrail {
  return ({ args, thirdParty, allowPersonalData }) => {
    const found = thirdParty ? findPersonalData(args, detectors, { allow: allowPersonalData }) : [];
    if (found.length === 0) return true;
    return `Personal data may not go to a third party: ${found.map(({ kind, path }) => `${kind} in ${path}`).join(", ")}.`;
  };
}
