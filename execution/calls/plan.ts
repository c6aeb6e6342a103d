import { MAX_CALLS_PER_REPLY } from "../../base/limits.ts";
import type { ProposedCall } from "../../run/events.ts";
import type { Scope } from "../../run/scope.ts";
import type { Stage } from "../../workflow/definition.ts";
import type { Execution } from "../execution.ts";
import { within } from "../user-code.ts";

/** The calls that a calls stage derives from the value before it. */
export async function plannedCalls(execution: Execution, stage: Stage, scope: Scope): Promise<ProposedCall[]> {
  const listed = await within(execution, () => stage.list?.(scope.previous, scope));
  if (!Array.isArray(listed) || listed.some((call) => typeof call?.tool !== "string")) {
    throw new Error(`Stage "${stage.name}" must return a list of { tool, args }.`);
  }
  if (listed.length > MAX_CALLS_PER_REPLY)
    throw new Error(`Stage "${stage.name}" lists more than ${MAX_CALLS_PER_REPLY} calls.`);
  return listed.map(({ tool, args }, index) => ({
    toolCallId: `${stage.name}_${index + 1}`,
    tool,
    input: execution.payloads.put(args),
  }));
}
