import { z } from "zod";
import { lazy } from "../../base/lazy.ts";
import { MAX_NOTE_CHARACTERS } from "../../base/limits.ts";
import { keepOutput } from "../../execution/user-code.ts";
import { isAnswerRepeated } from "../../guards/routing.ts";
import type { Fact } from "../../run/events.ts";
import type { RunView } from "../../run/result.ts";
import { callsWith } from "../../run/turn.ts";
import type { Coordinator, Submitted } from "../driver/coordinator.ts";
import type { WorkingCopy } from "../driver/working-copy.ts";
import { assertAdmin, canSee, checked, nameSchema, notFound, type Viewer } from "./access.ts";
import { viewOf } from "./results.ts";

// What people do to a run, besides deciding its approvals.

const textSchema = lazy(() => z.string().max(MAX_NOTE_CHARACTERS));

async function intervene(
  coordinator: Coordinator,
  viewer: Viewer,
  runId: string,
  factFor: (copy: WorkingCopy) => Fact,
): Promise<Submitted> {
  const submitted = await coordinator.submit(runId, (copy) =>
    canSee(viewer, copy.record.context.run) ? factFor(copy) : undefined,
  );
  if (!submitted) throw notFound(runId);
  return submitted;
}

export async function cancel(
  coordinator: Coordinator,
  viewer: Viewer,
  runId: string,
  options: { note?: string } = {},
): Promise<RunView> {
  const { note } = checked(z.strictObject({ note: textSchema().optional() }), options, "The cancellation");
  const { copy } = await intervene(coordinator, viewer, runId, ({ payloads }) => ({
    type: "run.cancelled",
    code: "cancelled",
    detail: note ? payloads.put(note) : undefined,
    signature: viewer?.actor && payloads.put(viewer.actor),
  }));
  return viewOf(copy);
}

export type AnswerOutcome = "recorded" | "not_waiting" | "expired" | "stale";

const answerSchema = lazy(() =>
  z.strictObject({ answer: textSchema().trim().min(1), questionNumber: z.int().optional() }),
);

export async function answer(
  coordinator: Coordinator,
  viewer: Viewer,
  runId: string,
  text: string,
  options: { questionNumber?: number } = {},
): Promise<AnswerOutcome> {
  const given = checked(answerSchema(), { ...options, answer: text }, "The answer");
  const factFor = ({ payloads }: WorkingCopy): Fact<"clarification.answered"> => ({
    type: "clarification.answered",
    answer: payloads.put(given.answer),
    number: given.questionNumber,
    signature: viewer?.actor && payloads.put(viewer.actor),
  });
  const { copy, applied } = await intervene(coordinator, viewer, runId, factFor);
  const { state, context } = copy.record;
  if (applied) return "recorded";
  if (state === "awaitingClarification" || isAnswerRepeated(context, factFor(copy))) return "stale";
  return context.failure?.code === "clarification_expired" ? "expired" : "not_waiting";
}

export interface Reconciliation {
  /** From the result's `unknownWrites`. */
  callId: string;
  happened: boolean;
  /** If it happened: what the tool would have returned. The model is shown it. */
  output?: unknown;
  /** Who looked. In a caller's view, that caller. */
  operator?: string;
}

export type ReconcileOutcome = "recorded" | "too_early" | "not_waiting" | "expired";

const reconciliationSchema = lazy(() =>
  z.strictObject({
    callId: nameSchema(),
    happened: z.boolean(),
    output: z.unknown().optional(),
    operator: nameSchema().optional(),
  }),
);
const CONFIRMED = "An operator confirmed that this call took effect.";

export async function reconcile(
  coordinator: Coordinator,
  viewer: Viewer,
  runId: string,
  given: Reconciliation,
): Promise<ReconcileOutcome> {
  assertAdmin(viewer, "reconcile a write");
  const {
    callId,
    happened,
    output = CONFIRMED,
    ...rest
  } = checked(reconciliationSchema(), given, "The reconciliation");
  const operator = viewer?.actor ?? rest.operator;
  const { copy, applied } = await intervene(coordinator, viewer, runId, ({ payloads }) => ({
    type: "call.reconciled",
    callId,
    happened,
    result: happened ? keepOutput({ payloads, services: coordinator.env.services }, output) : undefined,
    operator: operator && payloads.put(operator),
  }));
  const { state, context } = copy.record;
  if (applied) return "recorded";
  if (state === "awaitingReconciliation" && callsWith(context, "unknown").some(({ id }) => id === callId))
    return "too_early";
  return context.failure?.code === "reconciliation_expired" ? "expired" : "not_waiting";
}
