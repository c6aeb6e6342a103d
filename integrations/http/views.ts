import { z } from "zod";
import type { ControlEvent } from "../../run/control-event.ts";
import { describeReason } from "../../run/reasons.ts";
import type { AwaitedCall, Reason, RunView } from "../../run/result.ts";
import { RUN_STATUSES, STATES } from "../../run/states.ts";
import { isChildId } from "../../run/thread/ids.ts";
import type { RunTree } from "../../runtime/family/tree.ts";

/**
 * - "outcome": how the run stands, and which tools it used.
 * - "audit": also the input, tools' arguments and outputs, reviewers, a transfer's evidence, and whole control events.
 * - "everything": also the words of providers' errors, of faults and of checks, and the model's messages.
 */
export type Detail = "outcome" | "audit" | "everything";

// These schemas are allow-lists: a field that the harness gains later stays hidden until it is named here.

const call = { callId: z.string(), tool: z.string() };
const write = { ...call, runId: z.string().optional().describe("The descendant that made it.") };
const texts = z.array(z.string());

export const ancestorsSchema = z
  .array(z.object({ runId: z.string(), workflow: z.string(), callId: z.string() }))
  .optional()
  .describe("Of a child run: the runs above it, from the root down.");

const awaitedSchema = z.object({
  ...call,
  runId: z.string(),
  expiresAt: z.string(),
  token: z.string().optional().describe("Only for a tool that the client has to run."),
  args: z.unknown().optional().describe("With a token, or from the detail audit on."),
});

export const runSchema = z.object({
  runId: z.string(),
  workflow: z.string(),
  ancestors: ancestorsSchema,
  forkOf: z.string().optional().describe("The run that this one goes on from."),
  status: z.enum(RUN_STATUSES),
  value: z.unknown().optional().describe("Only when accepted."),
  partial: z.unknown().optional().describe("Only when degraded."),
  label: z.string().optional(),
  notice: z.string().optional(),
  preserves: texts.optional(),
  lost: texts.optional(),
  on: z.enum(["approval", "clarification", "reconciliation", "completion"]).optional(),
  expiresAt: z.string().optional(),
  approvalIds: texts.optional(),
  pending: z.array(awaitedSchema).optional().describe("The deferred calls of the run and its descendants."),
  question: z.string().optional(),
  questionNumber: z.int().optional(),
  options: texts.optional(),
  askedBy: z.string().optional().describe("The descendant whose question it is."),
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
  receipts: z.array(z.object({ ...write, at: z.string(), byRule: z.literal(true).optional() })),
  denials: z.array(z.object({ ...call, code: z.string() })),
  unknownWrites: z.array(z.object({ ...write, deadlineAt: z.string() })),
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
  call: z
    .object({ id: z.string(), tool: z.string(), status: z.string(), child: z.object({ runId: z.string() }).optional() })
    .optional(),
  transfer: z.object({ owner: z.string(), dueAt: z.string() }).optional(),
  degraded: z.object({ label: z.string(), notice: z.string(), preserves: texts, lost: texts }).optional(),
});

const branchSchema = z.object({
  runId: z.string(),
  workflow: z.string(),
  callId: z.string().optional().describe("The parent's call that started it."),
  status: z.enum(RUN_STATUSES),
  state: z.enum(STATES),
  get children() {
    return z.array(branchSchema);
  },
});

export const treeSchema = branchSchema.extend({ ancestors: ancestorsSchema });

export type ShownRun = z.infer<typeof runSchema>;

/** A reason's own message may quote a provider's error, a stack of the host's, or an answer that a check held back. */
function inStockWords(reason: Reason): Reason {
  return { ...reason, message: describeReason(reason.code) ?? `The check "${reason.code}" did not pass.` };
}

/** What a child run writes is its parent's tool output, and none of the parent's checks has seen it. */
export function showsOutputOf(runId: string, detail: Detail): boolean {
  return isAudited(detail) || !isChildId(runId);
}

/** The client can't run its tool without the arguments. */
function withoutServerArgs({ args, ...awaited }: AwaitedCall): z.infer<typeof awaitedSchema> {
  return awaited.token === undefined ? awaited : { ...awaited, args };
}

/** The input is left to `showRunWithInput`, or a chat would send its user's attachments back with each update. */
export function showRun({ input: _input, ...run }: RunView & { input?: unknown }, detail: Detail): ShownRun {
  if (detail === "everything") return run;
  const audited = { ...run, messages: undefined, reason: "reason" in run ? inStockWords(run.reason) : undefined };
  if (detail === "audit") return audited;
  return runSchema.parse({
    ...audited,
    ...(run.status === "waiting" && { pending: run.pending?.map(withoutServerArgs) }),
    ...(!showsOutputOf(run.runId, detail) && { value: undefined, partial: undefined }),
  });
}

export function showRunWithInput(run: RunView & { input?: unknown }, detail: Detail): ShownRun & { input?: unknown } {
  return { ...showRun(run, detail), input: isAudited(detail) ? run.input : undefined };
}

export function isAudited(detail: Detail): boolean {
  return detail === "audit" || detail === "everything";
}

export function showTree(tree: RunTree, detail: Detail): z.infer<typeof treeSchema> {
  return isAudited(detail) ? tree : treeSchema.parse(tree);
}

export function showEvent(event: ControlEvent, detail: Detail): z.infer<typeof eventSchema> {
  return isAudited(detail) ? event : eventSchema.parse(event);
}
