import { z } from "zod";
import { lazy } from "../base/lazy.ts";
import { callable, optionsOf, plainObject, showing } from "../base/options.ts";
import { BUDGET_LINES, DAY_MS } from "./budget.ts";
import type { ApprovalOptions } from "./scope.ts";

// The options that workflows, tools and the harness have in common.

const LONGEST_DURATION_MS = 100 * 365 * DAY_MS;

export const durationSchema = lazy(() =>
  z
    .int(showing("Give a whole number of milliseconds, above zero and under 100 years."))
    .min(1)
    .max(LONGEST_DURATION_MS)
    .optional(),
);

export const budgetSchema = lazy(() => {
  const limit = z.int(showing("Give a whole number, zero or more: every run has to end.")).min(0).optional();
  const lines = Object.fromEntries(BUDGET_LINES.map((line) => [line, limit]));
  return plainObject("{ modelCalls: 4 }").pipe(z.strictObject(lines));
});

function hasUnsetReviewer(approval: ApprovalOptions): boolean {
  const isNamed = "role" in approval || "by" in approval;
  return isNamed && approval.role === undefined && approval.by === undefined;
}

export const approvalSchema = lazy(() =>
  optionsOf<ApprovalOptions>({
    role: z.string('must be a name, such as "manager".').min(1).optional(),
    by: z.literal("requester", showing('Use "requester", or name a role.')).optional(),
    expiresInMs: durationSchema(),
    evidence: callable().optional(),
  })
    .refine(({ role, by }) => role === undefined || by === undefined, "has both `role` and `by`. Keep one.")
    .refine(
      (approval) => !hasUnsetReviewer(approval),
      "names its reviewer as undefined, which would open the gate to a standing policy. Is a variable unset?",
    )
    .optional(),
);
