import { z } from "zod";
import type { Fact } from "../contract/events.ts";
import { lazy } from "../contract/lazy.ts";
import { MAX_NOTE_CHARACTERS } from "../contract/limits.ts";
import type { RunView } from "../contract/result.ts";
import { callsWith } from "../contract/turn.ts";
import { assertAdmin, canSee, checked, nameSchema, notFound, type Viewer } from "./access.ts";
import type { Engine, Submitted } from "./engine.ts";
import type { Journal } from "./journal.ts";
import { viewOf } from "./results.ts";

// What people do to a run, besides deciding its approvals.

const textSchema = lazy(() => z.string().max(MAX_NOTE_CHARACTERS));

async function intervene(
  engine: Engine,
  viewer: Viewer,
  runId: string,
  factFor: (journal: Journal) => Fact,
): Promise<Submitted> {
  const submitted = await engine.submit(runId, (journal) =>
    canSee(viewer, journal.record.context.run) ? factFor(journal) : undefined,
  );
  if (!submitted) throw notFound(runId);
  return submitted;
}

export async function cancel(
  engine: Engine,
  viewer: Viewer,
  runId: string,
  options: { note?: string } = {},
): Promise<RunView> {
  const { note } = checked(z.strictObject({ note: textSchema().optional() }), options, "The cancellation");
  const { journal } = await intervene(engine, viewer, runId, ({ payloads }) => ({
    type: "run.cancelled",
    code: "cancelled",
    detail: note ? payloads.put(note) : undefined,
    signature: viewer?.actor && payloads.put(viewer.actor),
  }));
  return viewOf(journal);
}

export type AnswerOutcome = "recorded" | "not_waiting" | "expired" | "stale";

const answerSchema = lazy(() =>
  z.strictObject({ answer: textSchema().trim().min(1), questionNumber: z.int().optional() }),
);

export async function answer(
  engine: Engine,
  viewer: Viewer,
  runId: string,
  text: string,
  options: { questionNumber?: number } = {},
): Promise<AnswerOutcome> {
  const given = checked(answerSchema(), { ...options, answer: text }, "The answer");
  const { journal, applied } = await intervene(engine, viewer, runId, ({ payloads }) => ({
    type: "clarification.answered",
    answer: payloads.put(given.answer),
    number: given.questionNumber,
    signature: viewer?.actor && payloads.put(viewer.actor),
  }));
  const { state, context } = journal.record;
  if (applied) return "recorded";
  if (state === "awaitingClarification") return "stale";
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
  engine: Engine,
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
  const { journal, applied } = await intervene(engine, viewer, runId, ({ payloads }) => ({
    type: "call.reconciled",
    callId,
    happened,
    result: happened ? payloads.put(output) : undefined,
    operator: operator && payloads.put(operator),
  }));
  const { state, context } = journal.record;
  if (applied) return "recorded";
  if (state === "awaitingReconciliation" && callsWith(context, "unknown").some(({ id }) => id === callId))
    return "too_early";
  return context.failure?.code === "reconciliation_expired" ? "expired" : "not_waiting";
}
