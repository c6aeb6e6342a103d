import { isPlainObject, validate } from "../base/options.ts";
import { policySchema, toolSchema } from "./schemas.ts";
import type { Tool } from "./tool.ts";

/** Declares something that a model may ask for. Whether it then runs is the harness's decision. */
export function tool<Args = Record<string, unknown>, Output = unknown, Input = unknown>(
  definition: Tool<Args, Output, Input>,
): Tool<Args, Output, Input> {
  const name = definition?.description ? `The tool "${definition.description}"` : "A tool";
  validate(toolSchema(), definition, `${name} is not valid.`);
  validate(policySchema(), definition, `${name} is not valid.`);
  return isPlainObject(definition) ? Object.freeze({ ...definition }) : definition;
}
