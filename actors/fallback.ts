import type { Actor } from "../execution/execution.ts";
import { reasonOf, scopeOf } from "../execution/scope.ts";
import { keepError, within } from "../execution/user-code.ts";

export const fallback: Actor = async (execution) => {
  const { context, definition, payloads } = execution;
  const reason = await reasonOf(execution, context.origin ?? { code: "budget_exhausted", remedy: "stop" });
  const scope = await scopeOf(execution);
  try {
    const value = await within(execution, () => definition.fallback?.run({ ...scope, reason }));
    return { type: "fallback.produced", value: payloads.put(value) };
  } catch (error) {
    return { type: "fallback.failed", detail: keepError(execution, error) };
  }
};
