import { stringify } from "../../base/json.ts";
import { type Message, type ModelReply, textOfOutput } from "../../base/model.ts";
import { answerOf } from "../../run/conversation/answer.ts";
import {
  type BreakCause,
  differences,
  type Entry,
  type Start,
  type StartEntry,
  type StoredOutput,
} from "../../run/conversation/entries.ts";
import { feedbackText } from "../../run/conversation/wording.ts";
import type { Call, Conversation, Ref, RunContext, Turn } from "../../run/record.ts";
import { CallHistory, correctionsOf, currentTurn, payloadsIn } from "../calls/history.ts";
import { messagesIn, outputOf, recalledBy, storeOutput, withNotice } from "../calls/outputs.ts";
import type { Execution, Reader } from "../execution.ts";
import { answersOf, steersOf } from "../scope.ts";
import { breakWithThread, earlierIn, type Opening, openingOf } from "../thread/opening.ts";
import { promptWithFiles, shownWithFiles } from "./downloads.ts";
import { type Head, startOf } from "./head.ts";
import { promptMessages, transcriptOf } from "./transcript.ts";

// Brings a stage's conversation up to date for its next request. It only appends, in this order:
//
//   1. the tool turn since the last request
//   2. the requester's new answers and messages, and the news that a write happened after all
//   3. a new start, if the head or the prompt has changed or a compaction is due, which is a break
//   4. the rejected candidate with its defects
//
// The last is the one entry that may be replaced, and only until the model answers it with tool calls.

export interface Extended {
  conversation: Conversation;
  break?: BreakCause[];
}

/** Each stage has a conversation of its own. */
function conversationOf({ conversation, outputs }: RunContext): Conversation | undefined {
  return conversation?.stage === outputs.length ? conversation : undefined;
}

/** The model's turns in this stage that the conversation lacks. There are several only in a run from format 1. */
async function newTurns(reader: Reader, before: Conversation | undefined): Promise<Turn[]> {
  const { context } = reader;
  const turn = currentTurn(context);
  if (turn?.stage !== context.outputs.length || (before && !before.lacksTurn)) return [];
  return before ? [turn] : (await CallHistory.of(reader)).turns().filter(({ stage }) => stage === turn.stage);
}

const REPETITION =
  "Note: you made this very call before, and its result has not changed. Use what you have, or do something else. If your next calls only repeat earlier ones too, you will be stopped.";

async function storedOutputOf(execution: Execution, head: Head, call: Call, notice?: string): Promise<StoredOutput> {
  const { payloads } = execution;
  const recalled = recalledBy(call);
  if (recalled) return { whole: recalled, isRecalled: true };
  const shown = call.shown && (await shownWithFiles(execution, head.model, call.shown));
  if (shown !== undefined && !call.revised && !notice) return { whole: shown };
  const plain = await outputOf(execution, { ...call, shown });
  return storeOutput(payloads, notice ? withNotice(plain, notice) : plain);
}

async function turnEntry(execution: Execution, head: Head, turn: Turn): Promise<Entry> {
  await execution.payloads.load(payloadsIn(turn));
  const noticeFor = (call: Call): string | undefined =>
    execution.context.warned && call.repeat ? REPETITION : undefined;
  const outputs = await Promise.all(turn.calls.map((call) => storedOutputOf(execution, head, call, noticeFor(call))));
  return { kind: "turn", reply: turn.reply ?? "", outputs };
}

async function startEntry(execution: Execution, head: Head, start: Start, before?: StartEntry): Promise<StartEntry> {
  const fetchedBefore = before?.prompt === start.prompt ? before.withFiles : undefined;
  const prompt = await promptWithFiles(execution, head.model, fetchedBefore ?? start.prompt);
  return { kind: "start", ...start, withFiles: prompt === start.prompt ? undefined : prompt };
}

async function answerMessages(reader: Reader, skip: number): Promise<Message[]> {
  if ((reader.context.answers?.length ?? 0) === skip) return [];
  return (await answersOf(reader)).slice(skip).flatMap(({ question, answer }): Message[] => [
    { role: "assistant", content: question },
    { role: "user", content: answer },
  ]);
}

/** Mistral refuses a user's message straight after a tool's. */
const BEFORE_NEWS: Message = { role: "assistant", content: "Is there anything that I should know?" };

export async function steerMessages(reader: Reader, skip: number): Promise<Message[]> {
  return (await steersOf(reader)).slice(skip).map((content) => ({ role: "user", content }));
}

/** The model was told that these writes had no effect. What it was told stays, and the truth follows. */
async function correctionMessages(reader: Reader, before: Conversation, unsent: Turn[]): Promise<Message[]> {
  const untold = correctionsOf(reader.context).filter(({ callId }) => !before.corrected?.includes(callId));
  if (untold.length === 0) return [];
  const told = (await CallHistory.of(reader)).turns().slice(0, -unsent.length || undefined);
  const calls = told.flatMap(({ stage, calls }) => (stage === before.stage ? calls : []));
  const messageOf = async (call: Call): Promise<Message> => {
    const [args, output] = [await reader.payloads.get(call.args ?? call.input), await outputOf(reader, call)];
    const news = `your earlier call of ${call.tool} with ${stringify(args)} did take effect. Do not repeat it.`;
    return { role: "user", content: `Correction: ${news} Its result: ${textOfOutput(output)}` };
  };
  return Promise.all(calls.filter(({ id }) => untold.some(({ callId }) => callId === id)).map(messageOf));
}

/** What the requester and late receipts have brought since the last request. */
async function addedMessages(reader: Reader, before: Conversation | undefined, turns: Turn[]): Promise<Message[]> {
  const { answers = 0, steers = 0 } = conversationOf(reader.context) ?? {};
  const corrections = before ? await correctionMessages(reader, before, turns) : [];
  const news = reader.context.steers ? corrections.concat(await steerMessages(reader, steers)) : corrections;
  return (await answerMessages(reader, answers)).concat(before && news.length > 0 ? BEFORE_NEWS : [], news);
}

async function feedbackMessages({ context: { feedback }, payloads }: Reader): Promise<Message[]> {
  if (!feedback) return [];
  const candidate = feedback.reply && answerOf(await payloads.get<ModelReply>(feedback.reply)).trim();
  const defects = feedback.defects && (await payloads.get<string>(feedback.defects));
  const request: Message = { role: "user", content: feedbackText(feedback.kind, defects) };
  return candidate ? [{ role: "assistant", content: candidate }, request] : [request];
}

/** Why a stage's first stored request does not extend the one that came, or was meant to come, before it. */
function openingBreak({ conversation, triedRoutes }: RunContext, turns: Turn[], opening?: Opening): BreakCause[] {
  if (opening?.isAnew) return [];
  const causes: BreakCause[] = conversation ? ["stage"] : [];
  if (turns.length > 0) causes.push("upgrade");
  // The first route was left before it sent anything, as under an open breaker. The prompt may hold its replies.
  if (triedRoutes) causes.push("route", "model");
  return causes;
}

export async function extendConversation(execution: Execution, head: Head): Promise<Extended> {
  const { context, payloads } = execution;
  const thread = execution.thread && (await execution.thread());
  const opening = thread && (await openingOf(execution, thread));
  const before = opening?.isAnew ? undefined : conversationOf(context);
  const turns = opening?.isAnew ? [] : await newTurns(execution, before);
  const added = await addedMessages(execution, before, turns);
  const due = before && context.compaction?.due?.filter(({ of }) => of === "run");
  const ownCuts = due?.length ? due : undefined;
  const feedback = await feedbackMessages(execution);
  const oldStart = before && (await payloads.get<StartEntry>(before.start));
  const start = Object.assign(startOf(execution, head, context.prompt ?? "", oldStart), opening?.start);
  let causes = oldStart ? differences(oldStart, start) : openingBreak(context, turns, opening);
  if (!oldStart && thread && opening)
    causes = [...new Set([...causes, ...(await breakWithThread(execution, thread, head, opening))])];
  if (ownCuts && !causes.includes("compaction")) causes.push("compaction");

  let last = turns.length > 0 ? (before?.feedback ?? before?.last) : before?.last;
  const append = (entry: Entry): Ref => (last = payloads.put({ previous: last, ...entry }));
  const appendAdded = (): unknown => added.length > 0 && append({ kind: "messages", messages: added });
  // Format 1 sent all answers ahead of the turns.
  if (!before) appendAdded();
  for (const turn of turns) append(await turnEntry(execution, head, turn));
  if (before) appendAdded();
  const broke = causes.length > 0 ? causes : undefined;
  // A later stage starts from nothing, and so has nothing to leave behind.
  const marked = causes.join() === "stage" ? undefined : broke;
  const startRef =
    before && !broke
      ? before.start
      : append({ ...(await startEntry(execution, head, start, oldStart)), break: marked, ownCuts });

  const corrected = correctionsOf(context).map(({ callId }) => callId);
  const hasMore = opening !== undefined || causes.length + added.length + feedback.length > 0;
  const conversation: Conversation = {
    stage: context.outputs.length,
    start: startRef,
    last: last ?? startRef,
    feedback: feedback.length > 0 ? append({ kind: "messages", messages: feedback }) : undefined,
    answers: context.answers?.length ?? 0,
    steers: context.steers?.length,
    isCut: context.conversation?.isCut || context.compaction?.due !== undefined || undefined,
    corrected: corrected.length > 0 ? corrected : undefined,
    reshaped: before?.reshaped || context.warned || hasMore || undefined,
    ...opening?.fields,
  };
  return { conversation, break: broke };
}

/** A router's or a judge's request is a conversation of one entry. */
export function storeConsultation(reader: Reader, head: Head, prompt: string): Ref {
  const entry: Entry = { kind: "start", ...startOf(reader, head, reader.payloads.put(prompt)) };
  return reader.payloads.put(entry);
}

/** The messages to which the current turn's calls were the reply, without the system text. */
export async function messagesBeforeTurn(reader: Reader & Pick<Execution, "thread">): Promise<Message[]> {
  const { context, payloads } = reader;
  const conversation = conversationOf(context);
  if (conversation) {
    const { last, feedback } = conversation;
    const { start, messages } = await transcriptOf(payloads, last, feedback, earlierIn(reader));
    return start?.system === undefined ? messages : messages.slice(1);
  }
  // A calls stage has no conversation, and a run from format 1 has none until its next request.
  const prompt = context.prompt === undefined ? [] : await promptMessages(payloads, context.prompt);
  const turns = (await newTurns(reader, undefined)).slice(0, -1);
  const earlier = await Promise.all(turns.map((turn) => messagesIn(reader, turn)));
  return prompt.concat(await answerMessages(reader, 0), earlier.flat());
}
