import type { Awaitable } from "../../base/awaitable.ts";
import { PawlError } from "../../base/errors.ts";
import { withLazyFields } from "../../base/lazy.ts";
import type { Message, ModelReply } from "../../base/model.ts";
import type { Schema } from "../../base/schemas/schema.ts";
import { CallHistory, payloadsIn } from "../../execution/calls/history.ts";
import { messagesIn } from "../../execution/calls/outputs.ts";
import { argsOf, denialsIn, receiptsIn, unknownWritesIn } from "../../execution/calls/reports.ts";
import { readAs, reasonOf } from "../../execution/scope.ts";
import { NEVER } from "../../execution/user-code.ts";
import { deadlineOf, statusOf } from "../../machines/step.ts";
import { requestIdOf } from "../../run/approval.ts";
import { acceptedMessages, answerOf } from "../../run/conversation/answer.ts";
import { checkedAnswer, screenedTurns } from "../../run/conversation/screened.ts";
import { unbind } from "../../run/conversation/unbinding.ts";
import { handoverOf } from "../../run/handover.ts";
import { originOf } from "../../run/lineage.ts";
import type { Ref } from "../../run/record.ts";
import type { AwaitedCall, Outcome, Reason, RunView, Transfer, Wait } from "../../run/result.ts";
import { withUsageOf } from "../../run/shares.ts";
import { isTerminal } from "../../run/states.ts";
import { copyOf } from "../../run/stored/encoding.ts";
import { tokenOf } from "../../run/token.ts";
import { callsOf, callsWith, isSettled } from "../../run/turn.ts";
import { parked } from "../catalogue.ts";
import type { WorkingCopy } from "../driver/working-copy.ts";
import { openChildren } from "../family/relatives.ts";
import { jointWait, seenFromAbove } from "../family/roll-up.ts";
import { usageOf } from "./usage.ts";

const iso = (atMs: number): string => new Date(atMs).toISOString();

/** A value that needs its schema to be read can't be read without its workflow. */
function valueOf(copy: WorkingCopy, ref: Ref | undefined, schema: Schema | undefined): Awaitable<unknown> {
  if (copy.definition) return readAs(copy.execution(NEVER), ref ?? "", schema);
  return copy.payloads.getParsed(ref ?? "", () => Promise.reject(parked(copy.record.context)));
}

/** How a run stands matters more than its input, so an input that can't be read here is left out. */
async function parsedInputOf(copy: WorkingCopy): Promise<unknown> {
  const { input } = copy.record.context;
  try {
    return input && (await valueOf(copy, input, copy.definition?.options.input));
  } catch (error) {
    const code = error instanceof PawlError ? error.code : "";
    if (code.startsWith("store_")) throw error;
    if (code !== "unknown_workflow") copy.env.report(error);
    return undefined;
  }
}

function reasonFor({ record, payloads, env }: WorkingCopy): Promise<Reason> {
  return reasonOf(
    { context: record.context, payloads, services: env.services },
    record.context.failure ?? { code: "cancelled", remedy: "stop" },
  );
}

function awaitedCalls({ record: { context }, payloads, runId }: WorkingCopy): Promise<AwaitedCall[]> {
  const deferred = callsWith(context, "pending").filter(({ deferral }) => deferral);
  return Promise.all(
    deferred.map(async (call) => ({
      runId,
      callId: call.id,
      toolCallId: call.toolCallId,
      tool: call.tool,
      args: await argsOf({ payloads }, call),
      expiresAt: iso(call.expiresAtMs ?? 0),
      ...(call.deferral?.byClient && { token: tokenOf(context.run, call.id) }),
    })),
  );
}

async function waitOf(copy: WorkingCopy): Promise<Wait> {
  const { record, payloads } = copy;
  const { run, requests = [], question, spent } = record.context;
  const pending = await awaitedCalls(copy);
  const waiting = {
    status: "waiting",
    expiresAt: iso(deadlineOf(record) ?? 0),
    ...(pending.length > 0 && { pending }),
  } as const;
  if (record.state === "awaitingCompletion") return { ...waiting, on: "completion", pending };
  if (record.state === "awaitingApproval")
    return { ...waiting, on: "approval", approvalIds: requests.map(({ number }) => requestIdOf(run.id, number)) };
  if (!question) return { ...waiting, on: "reconciliation" };
  const text = await payloads.get<string>(question.text);
  return {
    ...waiting,
    on: "clarification",
    question: text,
    questionNumber: spent.clarifications ?? 0,
    options: question.options,
  };
}

async function transferOf({ record, payloads }: WorkingCopy): Promise<Transfer> {
  const { run, input, candidate } = record.context;
  // In a thread, `supersedes` would drop this turn and all later ones.
  const place = run.thread === undefined ? { supersedes: run.id } : { thread: run.thread };
  return {
    ...handoverOf(record.context),
    evidence: { input: input && (await payloads.get(input)), candidate: candidate && (await payloads.get(candidate)) },
    continueWith: { ...place, tenant: run.tenant, actor: run.actor },
  };
}

async function outcomeOf(
  copy: WorkingCopy,
  children: RunView[],
): Promise<Outcome<unknown, unknown> | { status: "running" }> {
  const { outputs, candidate, degraded, policy } = copy.record.context;
  const status = statusOf(copy.record);
  const output = copy.definition?.stages.at(-1)?.output;
  if (status === "running") return { status };
  if (status === "waiting") {
    const waiting = children.filter((child) => child.status === "waiting");
    // The run has yet to hear that a child has moved on.
    return waiting.length < children.length ? { status: "running" } : jointWait(await waitOf(copy), waiting);
  }
  if (status === "accepted") return { status, value: await valueOf(copy, outputs.at(-1), output) };
  const reason = await reasonFor(copy);
  if (status === "transferred") return { status, reason, ...(await transferOf(copy)) };
  if (status !== "degraded") return { status, reason };
  const { label = "", notice = "", lost = [], preserves = [] } = degraded ?? {};
  const partial = await valueOf(
    copy,
    candidate,
    label === policy.fallback?.label ? copy.definition?.fallback?.output : output,
  );
  return { status, partial, label, notice, lost: [...lost], preserves: [...preserves], reason };
}

/** A run from format 1 does not say, and without its workflow nobody can tell. */
function screensText({ record, definition }: WorkingCopy): boolean {
  return record.context.policy.screensText || (definition?.policy ?? record.context.policy).screensText !== false;
}

async function answerMessages(
  copy: WorkingCopy,
  outcome: Pick<RunView, "status"> & { value?: unknown },
): Promise<Message[]> {
  const { reply, corrected } = copy.record.context;
  if (outcome.status !== "accepted" || !reply) return [];
  const stored = await copy.payloads.get<ModelReply>(reply);
  const isText = corrected === true || outcome.value === answerOf(stored);
  return screensText(copy) ? [checkedAnswer(outcome.value, isText)] : acceptedMessages(stored);
}

/** A candidate that was not accepted stays out, and so does a turn that still waits: a provider would refuse it. */
async function messagesOf(copy: WorkingCopy, history: CallHistory, answer: Message[]): Promise<() => Message[]> {
  const { state, context } = copy.record;
  const isWhole = isTerminal(state) || callsOf(context).every(isSettled);
  const whole = await history.collect(messagesIn, { withCurrent: isWhole });
  const turns = screensText(copy) ? () => screenedTurns(whole()) : whole;
  // These are meant for a later run's prompt, where a signature over anything that they leave out would be refused.
  if (context.conversation?.reshaped) return () => unbind([...turns(), ...answer], "start");
  return () => [...turns(), ...answer];
}

export async function viewOf(copy: WorkingCopy): Promise<RunView> {
  const { record, payloads, runId } = copy;
  const { context } = record;
  copy.assertHasPayloads();
  const history = await CallHistory.of({ context, payloads });
  const answer = record.state === "accepted" ? [context.outputs.at(-1), context.reply] : [];
  await payloads.load([...answer, ...(context.turn ? payloadsIn(context.turn) : [])]);
  const children = context.childCount ? await Promise.all((await openChildren(copy)).map(viewOf)) : [];
  const { workflow, ancestors } = context.run;
  const view = {
    runId,
    workflow,
    ...(ancestors && { ancestors: copyOf(ancestors) }),
    ...(context.run.fork && { forkOf: originOf(context.run) }),
    ...(await outcomeOf(copy, children)),
    usage: children.map(({ usage }) => usage).reduce(withUsageOf, await usageOf(copy)),
  };
  const messages = await messagesOf(copy, history, await answerMessages(copy, view));
  if (!context.turn) return { ...view, receipts: [], denials: [], unknownWrites: [], messages: messages() };

  const receipts = await history.collect(receiptsIn);
  const denials = await history.collect(denialsIn);
  const unknownWrites = await history.collect(unknownWritesIn);
  copy.keepCache();
  const below = children.map(seenFromAbove);
  return withLazyFields(view, {
    receipts: () => receipts().concat(below.flatMap((child) => child.receipts)),
    denials,
    unknownWrites: () => unknownWrites().concat(below.flatMap((child) => child.unknownWrites)),
    messages,
  });
}

/** Results go without the input. Their caller has it, and they are printed, logged and streamed whole. */
export async function viewWithInputOf(copy: WorkingCopy): Promise<RunView & { input?: unknown }> {
  const view = await viewOf(copy);
  const input = await parsedInputOf(copy);
  return input === undefined ? view : Object.assign(view, { input });
}
