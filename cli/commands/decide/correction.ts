import { changesBetween, hasFields } from "../../../base/changes.ts";
import { toJson } from "../../../base/json.ts";
import type { ApprovalRequest } from "../../../run/approval-request.ts";
import { changeText } from "../../../visualizer/decisions.ts";
import { escapeDisguises } from "../../../visualizer/disguises.ts";
import { usageError } from "../../errors.ts";
import { parseJson, readText, sourceName } from "../../input.ts";
import { bold, type Line } from "../../output.ts";

export interface CorrectionOptions {
  value?: string;
  args?: string;
  file?: string;
  set?: string[];
}

export function isCorrecting({ value, args, file, set }: CorrectionOptions): boolean {
  return (value ?? args ?? file ?? set) !== undefined;
}

const subjectOf = ({ kind, args, candidate }: ApprovalRequest): unknown => toJson(kind === "call" ? args : candidate);

/** What is there decides how its replacement is read, so that an order number such as 1042 stays text. */
function replacementFor(old: unknown, text: string, what: string): unknown {
  return typeof old === "string" ? text : parseJson(text, what);
}

/** The field has to exist. A schema would drop a mistyped one, and the mistake would be approved uncorrected. */
function withSetting(subject: unknown, setting: string): unknown {
  const [, path, text = ""] = /^([^=]+)=(.*)$/s.exec(setting) ?? [];
  if (path === undefined) throw usageError(`--set takes path=value, such as lines.0.cents=1250, not "${setting}".`);

  const replaced = (holder: unknown, [key, ...rest]: string[]): unknown => {
    if (key === undefined) return replacementFor(holder, text, `The value for ${path}`);
    const keys = hasFields(holder) ? Object.keys(holder) : [];
    if (!hasFields(holder) || !keys.includes(key)) {
      const hint = keys.length > 0 ? ` In place of "${key}" it has: ${keys.slice(0, 30).join(", ")}.` : "";
      throw usageError(`There is no field ${path} to set.${hint} To add a field, give the whole value.`);
    }
    const field = replaced(holder[key], rest);
    return Array.isArray(holder) ? holder.with(Number(key), field) : { ...holder, [key]: field };
  };
  return replaced(subject, path.split("."));
}

/** The whole candidate or arguments, as the options change them. */
export async function correctedSubject(request: ApprovalRequest, options: CorrectionOptions): Promise<unknown> {
  const { value, args, file, set = [] } = options;
  const subject = subjectOf(request);
  if (file !== undefined) return replacementFor(subject, await readText(file), sourceName(file));
  if (value !== undefined) return replacementFor(subject, value, "--value");
  if (args !== undefined) return parseJson(args, "--args");
  return set.reduce(withSetting, subject);
}

export function correctionLines(request: ApprovalRequest, corrected: unknown): Line[] {
  const changes = changesBetween(subjectOf(request), corrected).map((change) => escapeDisguises(changeText(change)));
  return [
    ["  ", bold("Your correction")],
    ...(changes.length > 0 ? changes : ["No change."]).map((line) => `    ${line}`),
  ];
}
