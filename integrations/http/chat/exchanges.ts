import type { ControlEvent } from "../../../run/control-event.ts";
import type { StreamItem } from "../../../runtime/api/interleaver.ts";
import type { Extra } from "../../../runtime/api/stream-extras/items.ts";
import type { RunTree } from "../../../runtime/family/tree.ts";
import type { Visit } from "../endpoint.ts";
import { isAnswer } from "./ids.ts";

// Each question that is answered ends one assistant message and begins the next. A run's own answers are in its log.
// Those of its descendants are in theirs, so they have to be given a place in it: before the first event that is later,
// or at the latest before the outcome of the call that the descendant worked for. A chat's history, its streams and the
// answers that it sends all count messages by this one rule.

export interface Exchange {
  question: string;
  answer: string;
}

interface LoggedExchange extends Exchange {
  /** The event that answers it. */
  event: ControlEvent;
}

/** `callId` is that of the root's call that the descendant works for. */
type ExchangeBelow = LoggedExchange & { callId?: string };

type Item = StreamItem<Extra>;

/** The end of a message. */
export interface Answered {
  type: "answered";
  question: { question: string; questionNumber: number; options?: string[]; askedBy?: string };
  at: string;
}

/** `events` came through `visit.client`, so the caller may see the run. */
async function exchangesIn(visit: Visit, events: ControlEvent[]): Promise<LoggedExchange[]> {
  const refs: LoggedExchange[] = [];
  let question = "";
  for (const event of events) {
    if (isAnswer(event)) refs.push({ question, answer: event.evidence?.answer ?? "", event });
    else if (event.kind === "transition") question = event.evidence?.detail ?? question;
  }
  if (!events[0] || refs.length === 0) return [];
  const texts = await visit.tenantView().payloads(
    events[0].runId,
    refs.flatMap(({ question, answer }) => [question, answer]),
  );
  const textOf = (ref: string): string => (typeof texts[ref] === "string" ? texts[ref] : "");
  return refs.map(({ question, answer, event }) => ({ question: textOf(question), answer: textOf(answer), event }));
}

const runsIn = (tree: RunTree): RunTree[] => [tree, ...tree.children.flatMap(runsIn)];

/** Oldest first. */
async function exchangesBelow(visit: Visit, rootId: string): Promise<ExchangeBelow[]> {
  const found: ExchangeBelow[] = [];
  for (const child of (await visit.client.tree(rootId)).children) {
    for (const { runId } of runsIn(child).filter(({ spent }) => spent.clarifications)) {
      const exchanges = await exchangesIn(visit, await visit.client.history(runId));
      found.push(...exchanges.map((exchange) => ({ ...exchange, callId: child.callId })));
    }
  }
  return found.sort((a, b) => Date.parse(a.event.at) - Date.parse(b.event.at));
}

/** How many of the descendants' exchanges come before this event of the root's. */
function countBefore(below: ExchangeBelow[], { at, call }: ControlEvent): number {
  const endedCallId = call?.status === "pending" ? undefined : call?.id;
  return below.findLastIndex(({ event, callId }) => event.at < at || callId === endedCallId) + 1;
}

/** The answered questions of a run and its descendants, in the order of the chat. */
export async function exchangesOf(visit: Visit, runId: string): Promise<Exchange[]> {
  const events = await visit.client.history(runId);
  const own = await exchangesIn(visit, events);
  const below = events.some(({ call }) => call?.child) ? await exchangesBelow(visit, runId) : [];
  const placed = events.flatMap((event) => [
    ...below.splice(0, countBefore(below, event)),
    ...own.filter((exchange) => exchange.event === event),
  ]);
  return [...placed, ...below];
}

function answeredBelow({ question, event: { runId, budget, at } }: ExchangeBelow): Answered {
  return {
    type: "answered",
    question: { question, questionNumber: budget.after.clarifications ?? 0, askedBy: runId },
    at,
  };
}

/** A run's stream, with the end of each message in its place. */
export async function* withAnswers(
  visit: Visit,
  runId: string,
  items: AsyncIterable<Item>,
): AsyncGenerator<Item | Answered> {
  let question: Answered["question"] = { question: "", questionNumber: 0 };
  let below: ExchangeBelow[] | undefined;
  let told = 0;
  let hasWaited = false;
  for await (const item of items) {
    const event = item.type === "event" ? item.event : undefined;
    // A stream that is catching up needs them only once. A live one looks again whenever a child has moved.
    const hasMoved = item.type === "result" || event?.trigger === "child.moved" || event?.call?.child;
    if (below ? hasWaited && hasMoved : event?.call?.child) {
      below = await exchangesBelow(visit, runId);
      hasWaited = false;
    }
    const isAtEnd = item.type === "current" || item.type === "pending" || item.type === "result";
    const untold = below?.slice(told) ?? [];
    const due = isAtEnd ? untold : untold.slice(0, event ? countBefore(untold, event) : 0);
    told += due.length;
    yield* due.map(answeredBelow);

    if (item.type === "current") hasWaited = true;
    if (item.type === "question")
      question = { question: item.text, questionNumber: item.questionNumber, options: item.options };
    if (event && isAnswer(event)) yield { type: "answered", question, at: event.at };
    yield item;
  }
}

/**
 * Leaves out the messages before the one that follows so many answers. A descendant's question comes while calls are
 * under way, and the next message begins with those. `liveChildren` are the runs that a message so leaves to the next.
 */
export async function* afterAnswers(
  answers: number,
  items: AsyncIterable<Item | Answered>,
): AsyncGenerator<Item | (Answered & { liveChildren: string[] })> {
  const underWay = new Map<string, Extract<Item, { type: "event" }>>();
  let toSkip = answers;
  for await (const item of items) {
    if (item.type === "answered") {
      const liveChildren = [...underWay.values()].flatMap(({ event }) => event.call?.child?.runId ?? []);
      if (toSkip === 0) yield { ...item, liveChildren };
      else if (--toSkip === 0) yield* underWay.values();
      continue;
    }
    const call = item.type === "event" && item.event.call;
    if (call && call.status === "pending") underWay.set(call.id, item);
    else if (call) underWay.delete(call.id);
    // A position that the run has not come to still gets an end.
    if (toSkip === 0 || item.type === "current" || item.type === "result") yield item;
  }
}
