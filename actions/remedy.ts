import type { Fact } from "../contract/events.ts";
import { TRANSIENT_FAILURES } from "../contract/model.ts";
import type { Remedy, RunContext } from "../contract/record.ts";

/** The one thing that could help after a model call has failed. */
export function remedyFor(
  code: Fact<"model.failed">["code"],
  { policy, consulting }: Pick<RunContext, "policy" | "consulting">,
): Remedy {
  if (TRANSIENT_FAILURES.has(code) || code === "meter_unavailable") return "replay";
  if (code === "reply_cut_off" || code === "reply_malformed" || code === "tool_choice_ignored") return "regenerate";
  return code === "request_too_large" && policy.hasContext && consulting === undefined ? "reprepare" : "stop";
}
