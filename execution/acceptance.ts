import type { JsonSchema } from "../base/json.ts";
import { type StructuredOutput, structuredOutput } from "../transport/structured-output.ts";
import type { Acceptance } from "../workflow/definition.ts";
import { type Execution, stageOf } from "./execution.ts";

/** The rules for the candidate at hand. A waiver is for the model's candidate, even after a fallback has failed. */
export function acceptanceFor(execution: Execution): Acceptance {
  const { context, definition } = execution;
  if (!context.fallback || context.degraded) return stageOf(execution);
  if (!definition.fallback) throw new Error("The workflow's fallback is no longer defined.");
  return definition.fallback;
}

const forms = new WeakMap<JsonSchema, StructuredOutput>();

/** How a model is asked for the output, and how its reply is read. Plain text needs neither. */
export function formFor({ jsonSchema }: Acceptance): StructuredOutput | undefined {
  if (jsonSchema && !forms.has(jsonSchema)) forms.set(jsonSchema, structuredOutput(jsonSchema));
  return jsonSchema && forms.get(jsonSchema);
}
