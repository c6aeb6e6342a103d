import type { Fact } from "../contract/events.ts";
import type { RunContext } from "../contract/record.ts";

/** Only a replay or a regeneration may send what was sent before. */
export function isRequestRepeated(
  { sent, attemptType, consulting }: RunContext,
  event: Fact<"request.built">,
): boolean {
  if (consulting !== undefined || attemptType === "replay" || attemptType === "regenerate") return false;
  return sent?.includes(event.request) === true;
}

export function isBreakerOpen(_: RunContext, event: Fact<"request.built">): boolean {
  return event.breakerOpen;
}
