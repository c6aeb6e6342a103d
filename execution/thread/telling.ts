import { stringify } from "../../base/json.ts";
import { type Message, type ToolOutput, textOfOutput } from "../../base/model.ts";
import type { Entry, StoredOutput } from "../../run/conversation/entries.ts";
import { PENDING_MARK } from "../../run/conversation/wording.ts";
import type { Call, Ref } from "../../run/record.ts";
import type { State } from "../../run/states.ts";
import type { SaidEntry } from "../../run/thread/entries.ts";
import { messagesInInput } from "../../run/thread/words.ts";
import { callsOf, isSettled, isWrite } from "../../run/turn.ts";
import { currentTurn } from "../calls/history.ts";
import { outputOf, recalledBy, storeOutput } from "../calls/outputs.ts";
import { promptMessages } from "../conversation/transcript.ts";
import type { Reader } from "../execution.ts";
import { answersOf } from "../scope.ts";
import { hasOutcome, noticeOf, untoldCalls } from "./notices.ts";
import { endedWithoutReply, hasFiles, wouldSpoilThread } from "./refusals.ts";
import type { Thread } from "./thread.ts";

// What a run adds to its thread when it waits or ends. If it has sent requests since it got the turn, that is its own
// conversation, closed so that another prompt can follow. Otherwise it is an aside, with just the news.

function pendingOutput({ status }: Call): ToolOutput {
  const standing =
    status === "pending" ? "has started, and has no result yet" : "waits for approval, and has not run yet";
  return { type: "text", value: `${PENDING_MARK}this call ${standing}. Do not make it again. A notice will follow.` };
}

const WITHOUT_ANSWER: Partial<Record<State, string>> = {
  awaitingApproval: "(This request waits for approval.)",
  awaitingCompletion: "(This request waits for the results of its calls.)",
  awaitingReconciliation: "(This request waits until someone has checked whether a call took effect.)",
  cancelled: "(This request was cancelled, and got no answer.)",
  transferred: "(This request was handed over to a person.)",
};

/** A candidate counts as said only once it is accepted, or labelled as degraded. */
export async function answerText({ context, payloads }: Reader, state: State): Promise<string | undefined> {
  const ref = { accepted: context.outputs.at(-1), degraded: context.candidate }[state as string];
  if (ref === undefined) return undefined;
  const value = await payloads.get(ref);
  const text = typeof value === "string" ? value : stringify(value);
  return state === "degraded" ? `${context.degraded?.notice}\n\n${text}` : text;
}

async function closingWords(reader: Reader, state: State, answer: string | undefined): Promise<Message> {
  const { question } = reader.context;
  const asked = state === "awaitingClarification" && question && (await reader.payloads.get<string>(question.text));
  return { role: "assistant", content: answer || asked || WITHOUT_ANSWER[state] || "(This request got no answer.)" };
}

/** What a fallback's child gives is a candidate, which no check has seen yet. */
const isAskedFor = ({ child }: Call): boolean => !child?.isFallback;

/** A file is fetched for the model that it is first sent to. Without a request there is none, so its URL has to do. */
async function lastOutputOf(reader: Reader, call: Call): Promise<StoredOutput> {
  const recalled = recalledBy(call);
  if (recalled) return { whole: recalled, isRecalled: true };
  const output = hasOutcome(call) ? await outputOf(reader, call) : pendingOutput(call);
  const hasLink = output.type === "content" && output.value.some((item) => "url" in item);
  return storeOutput(reader.payloads, hasLink ? { type: "text", value: textOfOutput(output) } : output);
}

/** The run's conversation, with the tool turn that no request has taken in, and then its last words. */
async function closeConversation(reader: Reader, state: State, untold: Call[], closing: Message): Promise<Ref[]> {
  const { context, payloads } = reader;
  const { conversation, reply, policy, prompt = "" } = context;
  const turn = currentTurn(context);
  let last = conversation?.last;
  const append = (entry: Entry): Ref => (last = payloads.put({ previous: last, ...entry }));

  if (!conversation) append({ kind: "messages", messages: await promptMessages(payloads, prompt) });
  else if (conversation.lacksTurn && turn?.reply && turn.stage === conversation.stage) {
    const outputs = await Promise.all(turn.calls.filter(isAskedFor).map((call) => lastOutputOf(reader, call)));
    last = conversation.feedback ?? last;
    append({ kind: "turn", reply: turn.reply, outputs });
  }
  const earlier = conversation?.stages ?? [];
  // The reply as it came keeps its signed reasoning, which holds only if nothing before it is left out.
  const isAsItCame = policy.stages.length === 1 && !conversation?.feedback && !context.corrected;
  if (state === "accepted" && reply && isAsItCame && untold.length === 0)
    return [...earlier, append({ kind: "turn", reply, outputs: [] })];
  // Mistral refuses a user's message straight after a tool's.
  const news: Message[] =
    untold.length > 0 ? [{ role: "assistant", content: "One moment." }, await noticeOf(reader, untold)] : [];
  return [...earlier, append({ kind: "messages", messages: [...news, closing] })];
}

export async function wordsAfterInput(reader: Reader, skip: number, answer: string | undefined): Promise<Message[]> {
  const exchanges = (await answersOf(reader)).slice(skip).flatMap((each): Message[] => [
    { role: "assistant", content: each.question },
    { role: "user", content: each.answer },
  ]);
  return answer ? [...exchanges, { role: "assistant", content: answer }] : exchanges;
}

/**
 * A chat's words that no prompt has held: those of a turn that never got as far as one, or the history that came with a
 * message that was refused. They reach the model through the next turn's `prompt`, which may well redact them.
 */
async function unsentWords(reader: Reader, state: State, answer: string | undefined): Promise<Message[]> {
  const { context, payloads } = reader;
  const own = (context.run.chat && context.input && messagesInInput(await payloads.get(context.input))) || [];
  if (wouldSpoilThread(state, context)) return own.slice(0, -1);
  if (own.length === 0 || context.prompt !== undefined) return [];
  const asked = context.question && (await payloads.get<string>(context.question.text));
  return own.concat(await wordsAfterInput(reader, 0, answer ?? asked));
}

async function aside(reader: Reader, state: State, untold: Call[], answer: string | undefined): Promise<Ref[]> {
  const notice = await noticeOf(reader, untold, {
    ending: answer === undefined ? undefined : "Give the answer to it.",
    // One of them may be what a guard or the provider refused.
    withResults: !wouldSpoilThread(state, reader.context),
  });
  const messages = [notice, await closingWords(reader, state, answer)];
  return [reader.payloads.put({ kind: "messages", messages } satisfies Entry)];
}

export async function saidEntry(reader: Reader, state: State, thread: Thread): Promise<SaidEntry | undefined> {
  const { context, payloads } = reader;
  const { run, conversation, input, prompt } = context;
  const { latest, base = 0 } = thread.head ?? {};
  const hasSpoken = conversation ? conversation.base === base : state === "degraded" && prompt !== undefined;
  const isInTurn = latest === run.id && hasSpoken && !wouldSpoilThread(state, context);
  const standing = (thread.log.turnOf(run.id)?.said ?? []).filter(({ at }) => !isInTurn || at < base);
  const before = standing.at(-1);
  // The model saw the results of its own calls in the conversation, but not those of a calls stage.
  const untold = await untoldCalls(reader, before, (call, turn) => {
    if (!isAskedFor(call)) return false;
    const hasWritten = isWrite(call) || call.child?.writes !== undefined;
    return isInTurn ? turn.reply === undefined : hasWritten || before?.open?.includes(call.id) === true;
  });
  const answer = await answerText(reader, state);
  const open = callsOf(context).flatMap((call) => (isSettled(call) ? [] : call.id));
  const entry = {
    kind: "said",
    runId: run.id,
    calls: context.callCount ?? 0,
    answers: context.answers?.length ?? 0,
    open: open.length > 0 ? open : undefined,
  } as const;

  if (!isInTurn && untold.length === 0) {
    const isFirst = latest === run.id && standing.every(({ at }) => at >= base);
    const unsent = isFirst ? await unsentWords(reader, state, answer) : [];
    if (unsent.length > 0) return { ...entry, chains: [], base, words: payloads.put(unsent), isUntried: true };
    // An answer to a prompt that is left out would mean nothing.
    if (answer === undefined || wouldSpoilThread(state, context)) return undefined;
  }
  const said = await wordsAfterInput(reader, before?.answers ?? 0, answer);
  const words = said.length > 0 ? payloads.put(said) : undefined;
  if (!isInTurn) return { ...entry, chains: await aside(reader, state, untold, answer), words };

  const isFirst = standing.every((each) => each.base === undefined);
  const isUntried = endedWithoutReply(state, context);
  return {
    ...entry,
    chains: await closeConversation(reader, state, untold, await closingWords(reader, state, answer)),
    base,
    input: isFirst && (run.chat || typeof (await payloads.get(input ?? "")) === "string") ? input : undefined,
    words,
    told: isFirst ? context.told : undefined,
    isCut: conversation?.isCut,
    isUntried: isUntried || undefined,
    hasFiles: (isUntried && prompt !== undefined && hasFiles(await promptMessages(payloads, prompt))) || undefined,
  };
}
