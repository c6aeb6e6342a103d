import { z } from "zod";
import { attachmentIn } from "../base/files.ts";
import type { JsonSchema } from "../base/json.ts";
import { lazy } from "../base/lazy.ts";
import {
  anything,
  byKind,
  callable,
  type Fields,
  flag,
  isPlainObject,
  list,
  optionsOf,
  sectionOf,
  synchronous,
  tableOf,
} from "../base/options.ts";
import { isSchema } from "../base/schemas/schema.ts";
import { durationSchema, toolApprovalSchema } from "../run/options.ts";
import { flawIn, serverSchemas } from "./json-schema.ts";
import type { ToolPolicy } from "./tool.ts";

const SAFEGUARDS = [
  "risk",
  "approval",
  "once",
  "deferred",
  "idempotent",
  "repeatable",
  "thirdParty",
  "allowPersonalData",
];
export const POLICY_KEYS = [...SAFEGUARDS, "timeoutMs", "version", "domain"];
const ROOT_KEYWORDS = ["type", "properties", "$ref", "anyOf", "oneOf", "allOf"];

export const NO_RISK = 'is not declared. Give it one of "read", "write" and "external".';

const riskSchema = lazy(() =>
  z.enum(["read", "write", "external"], {
    error: ({ input }) => (input === undefined ? NO_RISK : 'must be "read", "write" or "external".'),
  }),
);

const policyFields = lazy(
  (): Fields<ToolPolicy> => ({
    risk: riskSchema(),
    approval: toolApprovalSchema(),
    once: callable().optional(),
    deferred: sectionOf({ expiresInMs: durationSchema() }),
    idempotent: flag(),
    repeatable: flag(),
    thirdParty: flag(),
    allowPersonalData: list().nullish(),
    timeoutMs: durationSchema(),
    version: anything(),
    domain: anything(),
  }),
);

/** A tool's policy, once the workflow's `risks` have had their say. */
export const policySchema = lazy(() =>
  z
    .object({ ...policyFields(), transactional: flag() })
    .refine(({ risk, once }) => risk !== "read" || once === undefined, {
      path: ["once"],
      message: 'is for a write, and this is a read. Set `risk` to "write".',
    })
    .refine(({ risk, deferred, transactional }) => !transactional || (risk === "write" && !deferred), {
      path: ["transactional"],
      message: 'is for a write that is over when `run` returns. Set `risk` to "write", and leave `deferred` out.',
    }),
);

export const risksSchema = lazy(() => {
  const policy = lazy(() => optionsOf(policyFields()));
  const entry = byKind((value) => (typeof value === "object" ? policy() : riskSchema()));
  return tableOf(entry, '{ search: "read" }').optional();
});

function holdsOnlyData(value: unknown): boolean {
  if (Array.isArray(value) || isPlainObject(value)) return Object.values(value).every(holdsOnlyData);
  return value === null || (typeof value !== "object" && typeof value !== "function");
}

/** A JSON Schema ignores what it doesn't know, so a bare list of fields would let any arguments through. */
function isJsonSchema(input: unknown): boolean {
  if (!isPlainObject(input) || !holdsOnlyData(input)) return false;
  return Object.keys(input).length === 0 || ROOT_KEYWORDS.some((keyword) => keyword in input);
}

function fieldsNamed(keys: string[], schema: z.ZodType): Record<string, z.ZodType> {
  return Object.fromEntries(keys.map((key) => [key, schema]));
}

const toolFields = lazy(() => ({
  description: anything(),
  input: z
    .custom(
      (input) => isSchema(input) || isJsonSchema(input),
      'is neither a zod schema nor a JSON Schema. Wrap its fields in z.object({ … }), or in { type: "object", properties }.',
    )
    .check(({ value, issues }) => {
      const isOwnJson = !isSchema(value) && !serverSchemas.has(value as JsonSchema);
      const message = isOwnJson ? flawIn(value as JsonSchema) : undefined;
      if (message) issues.push({ code: "custom", message, input: value });
    }),
  toModelOutput: callable().optional(),
  run: callable().optional(),
  output: z.custom(isSchema, "is not a schema. Pass a zod schema, or leave it out.").optional(),
  child: anything(),
  transactional: flag(),
  ...fieldsNamed(POLICY_KEYS, anything()),
}));

// A misspelt `approval` would leave the gate open. Only an instance has fields of its own.
const literalSchema = lazy(() => z.strictObject(toolFields()).check(hasWayToRun));
const instanceSchema = lazy(() =>
  z.object(toolFields(), "is not a tool. Make one with tool({ input, risk, run }).").check(hasWayToRun),
);

function hasWayToRun({ value, issues }: z.core.ParsePayload<Record<string, unknown>>): void {
  const refuse = (field: string, message: string): unknown =>
    issues.push({ code: "custom", path: [field], message, input: value[field] });
  if (!value.run && !value.deferred && !value.child) refuse("run", "must be a function.");
  if (value.output && !value.deferred)
    refuse("output", "is for a completion's output. Add `deferred`, or leave it out.");
}

const sdkToolSchema = lazy(() => {
  const misplaced = z.never("can't be on an AI SDK tool. Put it in the workflow's `risks`.");
  return z.looseObject({
    description: byKind((value) => (typeof value === "function" ? synchronous() : anything())).optional(),
    execute: anything(),
    inputSchema: z.custom(
      (input) => !isPlainObject(input) || isSchema(input) || "jsonSchema" in input,
      "is not a schema. Wrap its fields in z.object({ … }), or a JSON Schema in the SDK's jsonSchema().",
    ),
    contextSchema: z
      .undefined("can't be met, as Pawl has no `toolsContext`. Have the tool close over what it needs.")
      .optional(),
    transactional: z.undefined("is for a tool that Pawl's own tool() makes, whose `run` is given `tx`.").optional(),
    deferLoading: z
      .literal(false, "needs the SDK's own loop. Narrow the tools with `dynamicTools` instead.")
      .optional(),
    ...fieldsNamed(SAFEGUARDS, misplaced.exactOptional()),
  });
});

/** A tool of any kind, its policy aside. */
export const toolSchema = lazy(() =>
  byKind((source) => {
    if ("inputSchema" in Object(source)) return sdkToolSchema();
    return isPlainObject(source) ? literalSchema() : instanceSchema();
  }),
);

/** What `toModelOutput` returns. Anything else would fail every later request of the run. */
export const modelOutputSchema = lazy(() => {
  const item = z.looseObject({ type: z.string() }).refine((each) => {
    return each.type === "text"
      ? typeof each.text === "string"
      : each.type === "custom" || attachmentIn(each) !== undefined;
  });
  return z.union([
    z.object({ type: z.enum(["text", "error-text"]), value: z.string() }),
    z.object({ type: z.enum(["json", "error-json", "execution-denied"]) }),
    z.object({ type: z.literal("content"), value: z.array(item) }),
  ]);
});
