import { approvalMistake } from "../contract/approval.ts";
import { durationMistake } from "../contract/budget.ts";
import { flagMistake, isPlainObject, promiseMistake, unknownKey } from "../contract/options.ts";
import { isSchema } from "../contract/schema.ts";
import type { AnyTool, Risks, SdkTool, ToolPolicy } from "./tool.ts";

const FLAGS = ["idempotent", "repeatable", "thirdParty"];
const SAFEGUARDS = ["risk", "approval", ...FLAGS, "allowPersonalData"];
export const POLICY_KEYS = [...SAFEGUARDS, "timeoutMs", "version", "domain"];
const RISKS = ["read", "write", "external"];
const ROOT_KEYWORDS = ["type", "properties", "$ref", "anyOf", "oneOf", "allOf"];

export const NO_RISK = 'Its risk is not declared. Give it one of "read", "write" and "external".';

export function policyMistake(policy: Partial<ToolPolicy>): string | undefined {
  if (!RISKS.includes(policy.risk ?? "")) return NO_RISK;
  if (!Array.isArray(policy.allowPersonalData ?? [])) return "`allowPersonalData` must be a list of fields.";
  return (
    approvalMistake(policy.approval) ?? flagMistake(policy, FLAGS) ?? durationMistake("timeoutMs", policy.timeoutMs)
  );
}

function riskMistake(entry: Risks[string]): string | undefined {
  if (typeof entry === "string") return policyMistake({ risk: entry });
  return unknownKey("It", entry, POLICY_KEYS) ?? policyMistake(entry ?? {});
}

export function risksMistake(risks: Risks = {}): string | undefined {
  for (const [name, entry] of Object.entries(risks)) {
    const mistake = riskMistake(entry);
    if (mistake) return `risks.${name} is not valid. ${mistake}`;
  }
  return undefined;
}

function holdsOnlyData(value: unknown): boolean {
  if (Array.isArray(value) || isPlainObject(value)) return Object.values(value).every(holdsOnlyData);
  return value === null || (typeof value !== "object" && typeof value !== "function");
}

/** A JSON Schema ignores what it doesn't know, so a bare list of fields would let any arguments through. */
function inputMistake(input: object): string | undefined {
  if (isSchema(input)) return undefined;
  const isBare = Object.keys(input).length > 0 && !ROOT_KEYWORDS.some((keyword) => keyword in Object(input));
  if (isPlainObject(input) && holdsOnlyData(input) && !isBare) return undefined;
  return (
    promiseMistake("Its `input`", input) ??
    'Its `input` is neither a zod schema nor a JSON Schema. Wrap its fields in z.object({ … }), or in { type: "object", properties }.'
  );
}

function sdkToolMistake(source: SdkTool): string | undefined {
  if (typeof source.execute !== "function") return "It has no `execute`, so Pawl can't run it. Give it one.";
  if (isPlainObject(source.inputSchema) && !isSchema(source.inputSchema) && !("jsonSchema" in source.inputSchema))
    return "Its `inputSchema` is not a schema. Wrap its fields in z.object({ … }), or a JSON Schema in the SDK's jsonSchema().";
  const misplaced = SAFEGUARDS.find((key) => key in source);
  return misplaced && `An AI SDK tool can't carry \`${misplaced}\`. Put it in the workflow's \`risks\`.`;
}

/** What is wrong with a tool of any kind, its policy aside. */
export function sourceMistake(source: AnyTool): string | undefined {
  if (typeof source !== "object" || source === null)
    return "It is not a tool. Make one with tool({ input, risk, run }).";
  if ("inputSchema" in source) return sdkToolMistake(source);
  if (!source.input) return promiseMistake("It", source) ?? "It has no `input`. Give it a zod object or a JSON Schema.";
  if (typeof source.run !== "function") return "It has no `run` function. Give it one.";
  // A misspelt `approval` would leave the gate open. Only an instance has fields of its own.
  return (
    inputMistake(source.input) ??
    (isPlainObject(source) ? unknownKey("It", source, ["description", "input", "run", ...POLICY_KEYS]) : undefined)
  );
}
