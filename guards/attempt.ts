import type { Fact } from "../run/events.ts";
import type { RunContext } from "../run/record.ts";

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

export function isThrottled(_: RunContext, event: Fact<"request.built">): boolean {
  return event.busy !== undefined;
}

/** A router or a judge is not sent the prompt, so only a request for an answer has to wait for a new one. */
export function isPromptOutdated({ outdated, consulting }: RunContext): boolean {
  return outdated === true && consulting === undefined;
}
