import { callReportsOf } from "../actors/call-reports.ts";
import { assistantMessage, turnMessages } from "../actors/conversation.ts";
import { readAs, reasonOf } from "../actors/reading.ts";
import { turnsOf } from "../actors/transcript.ts";
import { NEVER } from "../actors/user-code.ts";
import { requestIdOf } from "../contract/approval.ts";
import type { Awaitable } from "../contract/awaitable.ts";
import { DAY_MS } from "../contract/budget.ts";
import { PawlError } from "../contract/errors.ts";
import type { Message } from "../contract/model.ts";
import type { Ref, RunContext, Turn } from "../contract/record.ts";
import type { Outcome, Reason, RunView, Transfer, Usage, Wait } from "../contract/result.ts";
import type { Schema } from "../contract/schema.ts";
import { isTerminal } from "../contract/states.ts";
import { isSettled } from "../contract/turn.ts";
import { deadlineOf, statusOf } from "../machines/step.ts";
import { parked } from "./catalogue.ts";
import type { Journal } from "./journal.ts";

const iso = (atMs: number): string => new Date(atMs).toISOString();

function totalUsageOf({ spent, usage }: RunContext): Usage {
  const { modelCalls = 0, toolCalls = 0, cost = 0, activeMs = 0 } = spent;
  return { modelCalls, toolCalls, ...usage, cost, activeMs };
}

/** A value that needs its schema to be read can't be read without its workflow. */
function valueOf(journal: Journal, ref: Ref | undefined, schema: Schema | undefined): Awaitable<unknown> {
  if (journal.definition) return readAs(journal.job(NEVER), ref ?? "", schema);
  return journal.payloads.getParsed(ref ?? "", () => Promise.reject(parked(journal.record.context)));
}

function reasonFor({ record, payloads, core }: Journal): Promise<Reason> {
  return reasonOf(
    { payloads, services: core.services },
    record.context.failure ?? { code: "cancelled", remedy: "stop" },
  );
}

async function waitOf({ record, payloads }: Journal): Promise<Wait> {
  const { run, requests = [], question, spent } = record.context;
  const waiting = { status: "waiting", expiresAt: iso(deadlineOf(record) ?? 0) } as const;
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

async function transferOf({ record, payloads }: Journal): Promise<Transfer> {
  const { run, policy, failure, input, candidate, nowMs } = record.context;
  const { owner = "", decision = "Decide how this request should end.", dueInMs = DAY_MS } = policy.transfer ?? {};
  return {
    owner: failure?.owner ?? owner,
    decision,
    evidence: { input: input && (await payloads.get(input)), candidate: candidate && (await payloads.get(candidate)) },
    dueAt: iso(nowMs + dueInMs),
    continueWith: { supersedes: run.id, tenant: run.tenant, actor: run.actor },
  };
}

async function outcomeOf(journal: Journal): Promise<Outcome<unknown, unknown> | { status: "running" }> {
  const { outputs, candidate, degraded, policy } = journal.record.context;
  const status = statusOf(journal.record);
  const output = journal.definition?.stages.at(-1)?.output;
  if (status === "running") return { status };
  if (status === "waiting") return waitOf(journal);
  if (status === "accepted") return { status, value: await valueOf(journal, outputs.at(-1), output) };
  const reason = await reasonFor(journal);
  if (status === "transferred") return { status, reason, ...(await transferOf(journal)) };
  if (status !== "degraded") return { status, reason };
  const { label = "", notice = "", lost = [], preserves = [] } = degraded ?? {};
  const partial = await valueOf(
    journal,
    candidate,
    label === policy.fallback?.label ? journal.definition?.fallback?.output : output,
  );
  return { status, partial, label, notice, lost: [...lost], preserves: [...preserves], reason };
}

/** A candidate that was not accepted stays out, and so does a turn that still waits: a provider would refuse it. */
async function messagesOf({ record: { state, context }, payloads }: Journal, turns: Turn[]): Promise<Message[]> {
  const reader = { context, payloads };
  const isOver = isTerminal(state);
  const messages: Message[] = [];
  for (const turn of turns)
    if (isOver || turn.calls.every(isSettled)) messages.push(...(await turnMessages(reader, turn)));
  if (state === "accepted" && context.reply) messages.push(await assistantMessage(reader, context.reply));
  return messages;
}

export async function viewOf(journal: Journal): Promise<RunView> {
  const { record, payloads, runId } = journal;
  const { context } = record;
  if (journal.payloadsErased) {
    throw new PawlError(
      "payload_erased",
      `Run ${runId} ended as ${record.state}, and retention has since removed its payloads. Its history remains.`,
    );
  }
  const callRefs = context.turn?.calls.flatMap(({ args, input, result }) => [args ?? input, result]) ?? [];
  const turns = context.turn ? await turnsOf({ context, payloads }) : [];
  await payloads.load(record.state === "accepted" ? [context.outputs.at(-1), context.reply, ...callRefs] : callRefs);
  return {
    runId,
    workflow: context.run.workflow,
    ...(await outcomeOf(journal)),
    usage: totalUsageOf(context),
    ...(await callReportsOf({ context, payloads }, turns)),
    messages: await messagesOf(journal, turns),
  };
}
