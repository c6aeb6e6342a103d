import { PawlError } from "../contract/errors.ts";
import type { JsonSchema } from "../contract/json.ts";
import { isPlainObject } from "../contract/options.ts";
import type { Risk } from "../contract/record.ts";
import type { Schema } from "../contract/schema.ts";
import type { ApprovalOptions, RunInfo } from "../contract/scope.ts";
import { policyMistake, sourceMistake } from "./mistakes.ts";

export interface ToolRun extends RunInfo {
  callId: string;
  toolCallId: string;
  /** The same for every dispatch of this call, and for no other call. Pass it to the service that you write to. */
  idempotencyKey: string;
}

/** How a tool is governed. */
export interface ToolPolicy<Args = unknown> {
  /** A write or an external call needs an approval. */
  risk: Risk;
  approval?: ApprovalOptions<Args>;
  /** Running it again with the same key has no second effect, so an unknown outcome may be repeated. */
  idempotent?: boolean;
  /** The same call with the same result is normal, as in polling, and no sign of going round in circles. */
  repeatable?: boolean;
  /** Its arguments leave your systems. Default: true for external, MCP and dynamic tools. */
  thirdParty?: boolean;
  /** Fields that may carry personal data to the third party, as dotted paths. */
  allowPersonalData?: readonly string[];
  /** Default 60 s. */
  timeoutMs?: number;
  /** Change it to invalidate open approvals. */
  version?: string | number;
  /** What `resolve` scopes tools by. */
  domain?: string;
}

/** A tool that is known only at run time. Without a risk it counts as external, and goes to a person. */
export interface DynamicTool<Args = unknown> extends Partial<ToolPolicy<Args>> {
  description?: string;
  input: Schema<unknown, Args> | JsonSchema;
  run(args: Args, run: ToolRun): unknown;
}

export interface Tool<Args = unknown> extends DynamicTool<Args> {
  risk: Risk;
}

/** A tool as the AI SDK's `tool()` makes it. Its risk goes in the workflow's `risks`. */
export interface SdkTool {
  description?: string;
  inputSchema: unknown;
  execute?: (input: never, options: never) => unknown;
  needsApproval?: unknown;
  toModelOutput?: (options: never) => unknown;
}

export type AnyTool = DynamicTool | SdkTool;
export type Risks = Record<string, Risk | ToolPolicy>;

/** Thrown by a tool to say that it failed and that nothing happened. The model is shown the message. */
export class ToolFailure extends Error {
  override readonly name = "ToolFailure";
}

/** Goes by name, because a bundler or a config loader may hold a second copy of the class. */
export function isToolFailure(error: unknown): error is ToolFailure {
  return error instanceof Error && error.name === "ToolFailure";
}

export function isSdkTool(source: AnyTool): source is SdkTool {
  return "inputSchema" in source;
}

/** Declares something that a model may ask for. Whether it then runs is the harness's decision. */
export function tool<Args = Record<string, unknown>>(definition: Tool<Args>): Tool<Args> {
  const mistake = sourceMistake(definition) ?? policyMistake(definition);
  const name = definition?.description ? `The tool "${definition.description}"` : "A tool";
  if (mistake) throw new PawlError("invalid_definition", `${name} is not valid. ${mistake}`);
  return isPlainObject(definition) ? Object.freeze({ ...definition }) : definition;
}
