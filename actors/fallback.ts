import type { Actor, Execution } from "../execution/execution.ts";
import { reasonOf, scopeOf } from "../execution/scope.ts";
import { keepError, within } from "../execution/user-code.ts";
import type { Fact } from "../run/events.ts";
import type { Ref } from "../run/record.ts";
import { callsOf } from "../run/turn.ts";
import { childFor } from "../workflow/children.ts";

/** A child parses its input itself, so it is given the run's as that came. A chat's is the whole history. */
function ownInput({ context: { run }, payloads }: Execution, parsed: unknown): Ref {
  return run.chat || !run.rawInput ? payloads.put(parsed) : run.rawInput;
}

export const fallback: Actor = async (execution): Promise<Fact> => {
  const { context, definition, payloads } = execution;
  const delegated = callsOf(context).find(({ child }) => child?.isFallback);
  if (delegated?.status === "succeeded") return { type: "fallback.produced", value: delegated.result ?? "" };
  if (delegated) return { type: "fallback.failed", detail: delegated.result };

  const reason = await reasonOf(execution, context.origin ?? { code: "budget_exhausted", remedy: "stop" });
  const scope = { ...(await scopeOf(execution)), reason };
  const declared = definition.options.fallback;
  try {
    if (!declared?.workflow)
      return { type: "fallback.produced", value: payloads.put(await within(execution, () => declared?.run?.(scope))) };
    const { workflow, budget } = declared;
    const input = declared.input
      ? payloads.put(await within(execution, () => declared.input?.(scope)))
      : ownInput(execution, scope.input);
    return { type: "fallback.delegated", child: { ...childFor({ workflow, budget }, input), isFallback: true } };
  } catch (error) {
    return { type: "fallback.failed", detail: keepError(execution, error) };
  }
};
