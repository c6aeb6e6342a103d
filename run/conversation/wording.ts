import type { Message } from "../../base/model.ts";

/** How the result of a call begins that has no outcome yet. */
export const PENDING_MARK = "Pending: ";

/** Whether Pawl wrote it, to say what became of a call. */
export function isNotice({ role, content }: Message): boolean {
  return role === "user" && typeof content === "string" && /^(?:Notice\b|Correction: )/.test(content);
}

/** What a model is told after a candidate of its own. There are no defects where an approval was invalidated. */
export function feedbackText(
  kind: "repair" | "replan",
  defects = "It has to be reviewed anew under the current rules.",
): string {
  // The defects come last. Told at the end to give its answer again, a small model gives the same one (docs/trial.md).
  if (kind === "repair")
    return `That answer was not accepted. Write a corrected answer in full, keeping what was right. Fix this:\n\n${defects}`;
  return `That proposal was rejected:\n\n${defects}\n\nDo not patch it. Start over with a different approach.`;
}
