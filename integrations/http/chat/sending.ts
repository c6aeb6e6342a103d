import { shortHash } from "../../../base/digest.ts";
import { PawlError } from "../../../base/errors.ts";
import { THREAD_PREFIX } from "../../../run/thread/ids.ts";
import type { Workflow } from "../../../workflow/definition.ts";
import type { Visit } from "../endpoint.ts";
import { isExposed, unlessMissing } from "../exposure.ts";
import { assertInput } from "../input.ts";
import { type Exchange, exchangesOf } from "./exchanges.ts";
import { answerIdOf, type MessagePosition, messageIdOf, parseMessageId } from "./ids.ts";
import { historyIn, type Said, type UiMessage } from "./input.ts";
import { holds, saidInTurn, type Turn, turnsOf, unlessGone, unlessUnsupported } from "./turns.ts";
import { inputFor, messagesIn, takesOnlyWords } from "./workflow-input.ts";

// Finds the place of a user's message in its thread. The message is one of three things:
//
//   known     a turn has its id. It was sent twice, or it is edited or regenerated, which replaces that turn.
//   an answer the message before it is a run's question.
//   new       it begins a turn.
//
// A thread branches only between turns. A turn that replaces another therefore repeats whatever that one held before
// the message: the history that seeded the thread, or the questions and answers so far.

/** A user's message, and what the page says of it. */
export interface Sending {
  workflow: Workflow;
  chatId: string;
  said: Said;
  /** The messages before it, if the page sent them. */
  earlier: UiMessage[];
  /** Their ids, or those of the last few. Undefined if the page gave neither. */
  previousIds: string[] | undefined;
  isRegenerated: boolean;
  /** The message that the user edited or regenerated. The page has dropped all after it. */
  namedId: string | undefined;
  /** The same for each copy of one request to edit or regenerate. */
  redoId: string | undefined;
  fields: object;
}

/** A turn to begin: the messages before the new one in its input, and the turn that it replaces. */
interface NewTurn {
  before: Said[];
  supersedes?: string;
}

const isRedone = ({ isRegenerated, namedId }: Sending): boolean => isRegenerated || namedId !== undefined;

async function placeKnown(
  visit: Visit,
  sending: Sending,
  turns: Turn[],
  turn: Turn,
): Promise<MessagePosition | NewTurn> {
  const { workflow, said, isRegenerated } = sending;
  const { runId } = turn;
  const held = await saidInTurn(visit, turn);
  const at = held.findIndex(({ id }) => id === said.id);
  const [given] = messagesIn(inputFor(workflow, [said], {}).input);
  const isSame = at === held.length - 1 && JSON.stringify(held[at]?.message) === JSON.stringify(given);
  if (isSame && !isRedone(sending)) return { runId, answers: 0 };
  // An edit that changes nothing, and drops nothing from the page, is also what a repeated request looks like.
  if (isSame && !isRegenerated && turn === turns.at(-1) && (await exchangesOf(visit, runId)).length === 0)
    return { runId, answers: 0 };
  // An edit that was refused replaced nothing, so the turn that it was meant to replace holds the message too.
  const first = turns.find((each) => holds(each, said.id)) ?? turn;
  return { before: held.slice(0, Math.max(at, 0)), supersedes: first.runId };
}

/** The question that a message follows, if it follows one. */
interface Question {
  asked: MessagePosition;
  text: string;
  /** What the run was answered, unless it still waits. */
  answer?: string;
  /** While it waits: the run that asks, which may be a descendant, and the question's number. */
  open?: { runId: string; questionNumber: number };
  earlier: Exchange[];
}

async function questionBefore(visit: Visit, { previousIds }: Sending, turns: Turn[]): Promise<Question | undefined> {
  const named = previousIds?.map(parseMessageId).findLast(Boolean);
  const runId = previousIds ? named?.runId : turns.at(-1)?.runId;
  // In this order, an answer that comes in between the two reads is seen.
  const run = runId === undefined ? undefined : await visit.client.get(runId).catch(unlessGone);
  if (!run || !isExposed(visit, run.workflow)) return undefined;
  const exchanges = await exchangesOf(visit, run.runId);
  const asked = named ?? { runId: run.runId, answers: exchanges.length };
  const earlier = exchanges.slice(0, asked.answers);
  const given = exchanges[asked.answers];
  if (given) return { asked, earlier, text: given.question, answer: given.answer };
  if (run.status !== "waiting" || run.on !== "clarification" || asked.answers !== exchanges.length) return undefined;
  const open = { runId: run.askedBy ?? run.runId, questionNumber: run.questionNumber };
  return { asked, earlier, text: run.question, open };
}

/** The turn that takes the place of the one that asked. */
async function askedAnew(visit: Visit, turn: Turn, { asked, text, earlier }: Question): Promise<NewTurn> {
  const { runId } = turn;
  const dialogue = earlier.flatMap(({ question, answer }, answers): Said[] => [
    { id: messageIdOf({ runId, answers }), message: { role: "assistant", content: question } },
    { id: answerIdOf({ runId, answers }), message: { role: "user", content: answer } },
  ]);
  const last: Said = { id: messageIdOf(asked), message: { role: "assistant", content: text } };
  return { before: [...(await saidInTurn(visit, turn)), ...dialogue, last], supersedes: runId };
}

async function placeAnswer(
  visit: Visit,
  sending: Sending,
  turns: Turn[],
): Promise<MessagePosition | NewTurn | undefined> {
  const question = await questionBefore(visit, sending, turns);
  if (!question) return undefined;
  const { asked, answer, open } = question;
  const { content } = sending.said.message;
  const next = { runId: asked.runId, answers: asked.answers + 1 };
  const turn = turns.find(({ runId }) => runId === asked.runId);

  // A run takes an answer only once.
  if (!open) {
    if (!isRedone(sending)) return typeof content === "string" && content.trim() === answer ? next : undefined;
    return turn && sending.previousIds?.at(-1) === messageIdOf(asked) ? askedAnew(visit, turn, question) : undefined;
  }
  // And it takes only words.
  if (typeof content !== "string") return turn && turn === turns.at(-1) ? askedAnew(visit, turn, question) : undefined;
  if ((await visit.client.answer(open.runId, content, { questionNumber: open.questionNumber })) === "recorded")
    return next;
  // A copy of this request may have been quicker.
  const exchanges = await exchangesOf(visit, asked.runId);
  return exchanges[asked.answers]?.answer === content.trim() ? next : undefined;
}

function placeNew({ workflow, earlier, previousIds, namedId }: Sending, turns: Turn[]): NewTurn {
  // Answers that a thread gave show that it was erased or has expired, and a tab that was left open must not undo that.
  const seeds = !takesOnlyWords(workflow) && !earlier.some(({ id }) => id.startsWith(THREAD_PREFIX));
  if (turns.length === 0) return { before: seeds ? historyIn(earlier) : [] };
  if (namedId === undefined || !previousIds) return { before: [] };
  // It never arrived, but later messages may have, and the page has dropped those.
  const isBefore = (turn: Turn): boolean =>
    previousIds.some((id) => holds(turn, id) || parseMessageId(id)?.runId === turn.runId);
  const at = turns.findLastIndex(isBefore);
  return { before: [], supersedes: at === -1 && previousIds.length > 0 ? undefined : turns[at + 1]?.runId };
}

async function place(visit: Visit, sending: Sending, turns: Turn[]): Promise<MessagePosition | NewTurn> {
  const turn = turns.findLast((each) => holds(each, sending.said.id));
  if (turn) return placeKnown(visit, sending, turns, turn);
  return (await placeAnswer(visit, sending, turns)) ?? placeNew(sending, turns);
}

/** A store without threads knows no turns, so the page's history is the input, and only the page can name the old run. */
async function sendWithoutThread(visit: Visit, sending: Sending): Promise<MessagePosition> {
  const { workflow, chatId, said, fields, isRegenerated, namedId, redoId } = sending;
  const placed = await place(visit, sending, []);
  if ("runId" in placed) return placed;
  const { input } = inputFor(workflow, [...placed.before, said], fields);
  await assertInput(workflow, input);
  const old = parseMessageId(namedId)?.runId;
  const events = old === undefined ? undefined : await visit.client.history(old).catch(unlessMissing);
  const { runId } = await visit.client.start(workflow.id, input, {
    key: isRegenerated && !redoId ? undefined : `chat:${shortHash(JSON.stringify([chatId, said.id, input, redoId]))}`,
    supersedes: events?.[0]?.workflow === workflow.id ? old : undefined,
    stream: workflow.definition.options.stream ?? true,
  });
  return { runId, answers: 0 };
}

/** Sets a user's message going, unless it already is. Gives the place of the assistant's message that follows it. */
export async function send(visit: Visit, sending: Sending, triesLeft = 5): Promise<MessagePosition> {
  const { workflow, chatId, said, redoId, fields } = sending;
  const turns = await turnsOf(visit, chatId).catch(unlessUnsupported);
  if (!turns) return sendWithoutThread(visit, sending);
  const placed = await place(visit, sending, turns);
  if ("runId" in placed) return placed;
  const { before, supersedes } = placed;
  const { input, messageIds } = inputFor(workflow, [...before, said], fields);
  await assertInput(workflow, input);
  try {
    const { runId } = await visit.client.start(workflow.id, input, {
      thread: chatId,
      messageIds,
      supersedes,
      // For copies of a request. A page that gives no `redoId` is covered only for those that arrive at once, and
      // `supersedes` then makes an edit back to earlier words a new run.
      key: `chat:${shortHash(JSON.stringify([said, redoId ?? supersedes]))}`,
      stream: workflow.definition.options.stream ?? true,
    });
    return { runId, answers: 0 };
  } catch (error) {
    const code = error instanceof PawlError ? error.code : undefined;
    // Another device's edit came first, so this one replaces that.
    if (code === "already_superseded" && triesLeft > 1) return send(visit, sending, triesLeft - 1);
    // The copy that came first had other extra fields.
    const isCopy = code === "key_conflict";
    const first = isCopy && (await turnsOf(visit, chatId)).findLast((turn) => holds(turn, said.id));
    if (!first) throw error;
    return { runId: first.runId, answers: 0 };
  }
}
