import { z } from "zod";
import { lazy } from "../../base/lazy.ts";
import { MAX_NOTE_CHARACTERS } from "../../base/limits.ts";
import { keepOutput } from "../../execution/user-code.ts";
import { isAnswerRepeated } from "../../guards/routing.ts";
import type { Fact } from "../../run/events.ts";
import { nameOfCall } from "../../run/lineage.ts";
import type { RunView } from "../../run/result.ts";
import { encode } from "../../run/stored/encoding.ts";
import { isChildId } from "../../run/thread/ids.ts";
import { callsWith } from "../../run/turn.ts";
import type { Coordinator, Submitted } from "../driver/coordinator.ts";
import type { WorkingCopy } from "../driver/working-copy.ts";
import type { Environment } from "../environment.ts";
import { isNumberInTree, isQuestionOf, ownNumberOf } from "../family/questions.ts";
import { openAllDescendants } from "../family/relatives.ts";
import { assertAdmin, canSee, checked, nameSchema, notFound, openFor, type Viewer } from "./access.ts";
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
  // Its children have been cancelled by now, and it may have ended with the last of them.
  return viewOf(copy.record.state === "stopping" ? await openFor(coordinator.env, viewer, runId) : copy);
}

export type SteerOutcome = "recorded" | "too_late";

export async function steer(
  coordinator: Coordinator,
  viewer: Viewer,
  runId: string,
  text: string,
): Promise<SteerOutcome> {
  const { message } = checked(z.object({ message: textSchema().trim().min(1) }), { message: text }, "The message");
  const { applied } = await intervene(coordinator, viewer, runId, ({ payloads }) => ({
    type: "run.steered",
    message: payloads.put(message),
    signature: viewer?.actor && payloads.put(viewer.actor),
  }));
  return applied ? "recorded" : "too_late";
}

export type AnswerOutcome = "recorded" | "not_waiting" | "expired" | "stale";

const answerSchema = lazy(() =>
  z.strictObject({ answer: textSchema().trim().min(1), questionNumber: z.int().optional() }),
);

const isAsking = ({ record }: WorkingCopy): boolean => record.state === "awaitingClarification";

function hasAnswer({ record, payloads }: WorkingCopy, text: string): boolean {
  return record.context.answers?.some(({ answer: ref }) => ref === payloads.refOf(encode(text))) === true;
}

/** A run that waits for a descendant's question passes the answer down. */
export async function answer(
  coordinator: Coordinator,
  viewer: Viewer,
  runId: string,
  text: string,
  options: { questionNumber?: number } = {},
): Promise<AnswerOutcome> {
  const given = checked(answerSchema(), { ...options, answer: text }, "The answer");
  const { questionNumber } = given;
  if (isNumberInTree(questionNumber)) {
    const top = await openFor(coordinator.env, viewer, runId);
    const named = [top, ...(await openAllDescendants(top))].find((run) => isQuestionOf(run.runId, questionNumber));
    if (!named) return "stale";
    return answer(coordinator, viewer, named.runId, text, { questionNumber: ownNumberOf(questionNumber) });
  }
  const factFor = ({ payloads }: WorkingCopy): Fact<"clarification.answered"> => ({
    type: "clarification.answered",
    answer: payloads.put(given.answer),
    number: questionNumber,
    signature: viewer?.actor && payloads.put(viewer.actor),
  });
  let below: WorkingCopy[] = [];
  const own = await coordinator.submit(runId, async (copy) => {
    if (!canSee(viewer, copy.record.context.run)) return undefined;
    below = isAsking(copy) ? [] : await openAllDescendants(copy);
    return below.some(isAsking) ? undefined : factFor(copy);
  });
  const asker = own ? undefined : below.find(isAsking);
  // Nothing says whose question this answers, so an answer that one child has is not passed on to another.
  if (asker && below.some((run) => run !== asker && hasAnswer(run, given.answer))) return "stale";
  if (asker) return answer(coordinator, viewer, asker.runId, text, options);
  if (!own) throw notFound(runId);
  const { copy, applied } = own;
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

/** A descendant's call is named by that run's id, a colon and its own. */
async function locateCall(
  env: Environment,
  viewer: Viewer,
  runId: string,
  named: string,
): Promise<[runId: string, callId: string]> {
  const [writer = "", callId] = named.split(":");
  if (callId === undefined) return [runId, named];
  if (!isChildId(writer)) {
    const { run } = (await openFor(env, viewer, runId)).record.context;
    return [runId, nameOfCall(run, { id: callId }).callId === named ? callId : named];
  }
  const { ancestors = [] } = (await openFor(env, viewer, writer)).record.context.run;
  return writer === runId || ancestors.some((above) => above.runId === runId) ? [writer, callId] : [runId, named];
}

export async function reconcile(
  coordinator: Coordinator,
  viewer: Viewer,
  runId: string,
  given: Reconciliation,
): Promise<ReconcileOutcome> {
  assertAdmin(viewer, "reconcile a write");
  const { happened, output = CONFIRMED, ...rest } = checked(reconciliationSchema(), given, "The reconciliation");
  const operator = viewer?.actor ?? rest.operator;
  const [writer, callId] = await locateCall(coordinator.env, viewer, runId, rest.callId);
  const { copy, applied } = await intervene(coordinator, viewer, writer, ({ payloads }) => ({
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
