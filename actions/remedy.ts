import { remaining } from "../run/budget.ts";
import { TRANSIENT_FAILURES } from "../base/model.ts";
import type { Fact } from "../run/events.ts";
import type { Remedy, RunContext } from "../run/record.ts";

/** The one thing that could help after a model call has failed. */
export function remedyFor(
  code: Fact<"model.failed">["code"],
  { policy, consulting }: Pick<RunContext, "policy" | "consulting">,
  limit?: Fact<"model.failed">["limit"],
): Remedy {
  if (limit !== undefined) return limit === "lowered" ? "replay" : "stop";
  if (TRANSIENT_FAILURES.has(code) || code === "meter_unavailable") return "replay";
  if (code === "reply_cut_off" || code === "reply_malformed" || code === "tool_choice_ignored") return "regenerate";
  return code === "request_too_large" && policy.hasContext && consulting === undefined ? "reprepare" : "stop";
}

/** A workflow that names a busy provider's code as a reason to reroute or fall back would rather do that than wait. */
export function remedyForBusy(code: Fact<"model.failed">["code"], context: RunContext): Remedy {
  const { policy, route, origin, wrote } = context;
  const { rerouteOn, fallback } = policy;
  const mayReroute = rerouteOn?.includes(code) && route?.alternatives && remaining(context, "reroutes") > 0;
  const mayFallBack = fallback?.on?.includes(code) && (!wrote || fallback.afterWrites);
  const hasWayOut = origin === undefined && (mayReroute || mayFallBack);
  return hasWayOut && code !== "credit_refused" ? "replay" : "wait";
}
