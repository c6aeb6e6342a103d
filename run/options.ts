import { z } from "zod";
import { lazy } from "../base/lazy.ts";
import { MAX_CAP, MAX_QUORUM } from "../base/limits.ts";
import { byKind, callable, type Fields, optionsOf, plainObject, showing } from "../base/options.ts";
import { BUDGET_LINES, DAY_MS } from "./budget.ts";
import type { ApprovalOptions, Cap, ToolApproval } from "./scope.ts";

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

const approvalFields = (): Fields<ApprovalOptions> => ({
  role: orRule(z.string('must be a name, such as "manager", or a function that gives one.').min(1)),
  by: z.literal("requester", showing('Use "requester", or name a role.')).optional(),
  quorum: orRule(
    z
      .int(showing(`Give a whole number from 1 to ${MAX_QUORUM}, or a function.`))
      .min(1)
      .max(MAX_QUORUM),
  ),
  expiresInMs: durationSchema(),
  evidence: callable().optional(),
});

function orRule(fixed: z.ZodType): z.ZodType {
  return byKind((value) => (typeof value === "function" ? callable() : fixed)).optional();
}

function withOneReviewer<T extends ApprovalOptions>(schema: z.ZodType<T>): z.ZodType<T | undefined> {
  return schema
    .refine(({ role, by }) => role === undefined || by === undefined, "has both `role` and `by`. Keep one.")
    .refine(({ by, quorum = 1 }) => by === undefined || quorum === 1, "has a `quorum`, but there is one requester.")
    .refine(
      (approval) => !hasUnsetReviewer(approval),
      "names its reviewer as undefined, which would open the gate to a standing policy. Is a variable unset?",
    )
    .optional();
}

export const approvalSchema = lazy(() => withOneReviewer(optionsOf<ApprovalOptions>(approvalFields())));

export const toolApprovalSchema = lazy(() => {
  const cap = optionsOf<Cap>({
    per: callable().optional(),
    amount: callable().optional(),
    max: z
      .number(showing(`Give a number from 0 to ${MAX_CAP}.`))
      .min(0)
      .max(MAX_CAP),
    windowMs: durationSchema().unwrap(),
  });
  const auto = optionsOf<NonNullable<ToolApproval["auto"]>>({ when: callable(), cap: cap.optional() })
    .refine((given) => given.cap !== undefined || !("cap" in given), "has its `cap` as undefined. Is a variable unset?")
    .optional();
  return withOneReviewer(optionsOf<ToolApproval>({ ...approvalFields(), auto }));
});
