import { isPlainObject, validate } from "../base/options.ts";
import { policySchema, toolSchema } from "./schemas.ts";
import type { DeferredTool, Tool, TransactionalTool } from "./tool.ts";

/** Declares a tool whose outcome comes later, through `harness.complete`. */
export function tool<Args = Record<string, unknown>, Output = unknown, Input = unknown>(
  definition: DeferredTool<Args, Output, Input>,
): DeferredTool<Args, Output, Input>;
/** Declares a write that commits in one Postgres transaction with its receipt. */
export function tool<Args = Record<string, unknown>, Output = unknown, Input = unknown>(
  definition: TransactionalTool<Args, Output, Input>,
): TransactionalTool<Args, Output, Input>;
/** Declares something that a model may ask for. Whether it then runs is the harness's decision. */
export function tool<Args = Record<string, unknown>, Output = unknown, Input = unknown>(
  definition: Tool<Args, Output, Input>,
): Tool<Args, Output, Input>;
export function tool(definition: Tool | DeferredTool): Tool | DeferredTool {
  const name = definition?.description ? `The tool "${definition.description}"` : "A tool";
  validate(toolSchema(), definition, `${name} is not valid.`);
  validate(policySchema(), definition, `${name} is not valid.`);
  return isPlainObject(definition) ? Object.freeze({ ...definition }) : definition;
}
