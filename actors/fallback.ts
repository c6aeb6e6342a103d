import type { Actor } from "./job.ts";
import { reasonOf, scopeOf } from "./reading.ts";
import { keepError, within } from "./user-code.ts";

export const fallback: Actor = async (job) => {
  const { context, definition, payloads } = job;
  const reason = await reasonOf(job, context.origin ?? { code: "budget_exhausted", remedy: "stop" });
  const scope = await scopeOf(job);
  try {
    const value = await within(job, () => definition.fallback?.run({ ...scope, reason }));
    return { type: "fallback.produced", value: payloads.put(value) };
  } catch (error) {
    return { type: "fallback.failed", detail: keepError(job, error) };
  }
};
