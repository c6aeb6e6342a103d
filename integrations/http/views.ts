import { z } from "zod";
import type { ControlEvent } from "../../run/control-event.ts";
import { describeReason } from "../../run/reasons.ts";
import type { Reason, RunView } from "../../run/result.ts";
import { RUN_STATUSES, STATES } from "../../run/states.ts";

/**
 * - "outcome": how the run stands, and which tools it used.
 * - "audit": also the input, tools' arguments and outputs, reviewers, a transfer's evidence, and whole control events.
 * - "everything": also the words of providers' errors, of faults and of checks, and the model's messages.
 */
export type Detail = "outcome" | "audit" | "everything";

// These schemas are allow-lists: a field that the harness gains later stays hidden until it is named here.

const call = { callId: z.string(), tool: z.string() };
const texts = z.array(z.string());

export const runSchema = z.object({
  runId: z.string(),
  workflow: z.string(),
  status: z.enum(RUN_STATUSES),
  value: z.unknown().optional().describe("Only when accepted."),
  partial: z.unknown().optional().describe("Only when degraded."),
  label: z.string().optional(),
  notice: z.string().optional(),
  preserves: texts.optional(),
  lost: texts.optional(),
  on: z.enum(["approval", "clarification", "reconciliation"]).optional(),
  expiresAt: z.string().optional(),
  approvalIds: texts.optional(),
  question: z.string().optional(),
  questionNumber: z.int().optional(),
  options: texts.optional(),
  owner: z.string().optional(),
  dueAt: z.string().optional(),
  reason: z.object({ code: z.string(), message: z.string() }).optional(),
  usage: z.object({
    modelCalls: z.number(),
    toolCalls: z.number(),
    inputTokens: z.number(),
    outputTokens: z.number(),
    cacheReadTokens: z.number().optional(),
    cacheWriteTokens: z.number().optional(),
    cacheWrite1hTokens: z.number().optional(),
    reasoningTokens: z.number().optional(),
    estimated: z.boolean(),
    cost: z.number(),
  }),
  receipts: z.array(z.object({ ...call, at: z.string(), byRule: z.literal(true).optional() })),
  denials: z.array(z.object({ ...call, code: z.string() })),
  unknownWrites: z.array(z.object({ ...call, deadlineAt: z.string() })),
});

export const eventSchema = z.object({
  id: z.string(),
  runId: z.string(),
  kind: z.string(),
  sequence: z.int(),
  from: z.enum(STATES),
  to: z.enum(STATES),
  trigger: z.string(),
  owner: z.string(),
  reason: z.string(),
  at: z.string(),
  call: z.object({ id: z.string(), tool: z.string(), status: z.string() }).optional(),
  transfer: z.object({ owner: z.string(), dueAt: z.string() }).optional(),
  degraded: z.object({ label: z.string(), notice: z.string(), preserves: texts, lost: texts }).optional(),
});

export type ShownRun = z.infer<typeof runSchema>;

/** A reason's own message may quote a provider's error, a stack of the host's, or an answer that a check held back. */
function inStockWords(reason: Reason): Reason {
  return { ...reason, message: describeReason(reason.code) ?? `The check "${reason.code}" did not pass.` };
}

/** The input is left to `showRunWithInput`, or a chat would send its user's attachments back with each update. */
export function showRun({ input: _input, ...run }: RunView & { input?: unknown }, detail: Detail): ShownRun {
  if (detail === "everything") return run;
  const audited = { ...run, messages: undefined, reason: "reason" in run ? inStockWords(run.reason) : undefined };
  return detail === "audit" ? audited : runSchema.parse(audited);
}

export function showRunWithInput(run: RunView & { input?: unknown }, detail: Detail): ShownRun & { input?: unknown } {
  return { ...showRun(run, detail), input: isAudited(detail) ? run.input : undefined };
}

export function isAudited(detail: Detail): boolean {
  return detail === "audit" || detail === "everything";
}

export function showEvent(event: ControlEvent, detail: Detail): z.infer<typeof eventSchema> {
  return isAudited(detail) ? event : eventSchema.parse(event);
}
