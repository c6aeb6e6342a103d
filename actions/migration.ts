import type { Fact } from "../run/events.ts";
import type { Call, RunContext } from "../run/record.ts";
import { isSettled } from "../run/turn.ts";
import { changeCalls } from "./turn.ts";
import type { Update } from "./update.ts";

/** A call that was approved and has not started goes through screening again, which asks anew. */
function revokeGrant(call: Call): Call {
  const isUnused = (call.grant ?? call.reservation) !== undefined && !isSettled(call) && call.dispatches === undefined;
  return isUnused ? { ...call, status: "proposed", grant: undefined } : call;
}

/** Every request and every unused approval was for the old input, and so were a plan's calls and the prompt. */
function outdate(context: RunContext): Update {
  const { requests, prompt } = context;
  return {
    ...changeCalls(context, revokeGrant),
    requests: requests?.map((request) => ({ ...request, outdated: true })),
    plan: undefined,
    waivable: undefined,
    outdated: prompt !== undefined || context.package !== undefined || undefined,
  };
}

export function migrateRun(context: RunContext, event: Fact<"run.migrated">): Update {
  const { workflowVersion, policy, input = context.input } = event;
  return { ...(input !== context.input && outdate(context)), run: { ...context.run, workflowVersion }, input, policy };
}

/** Like an answer, a new input may change which route is eligible and what context is needed. */
export function dropOutdated(): Update {
  return { route: undefined, package: undefined, opinions: undefined, outdated: undefined };
}
