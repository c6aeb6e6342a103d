// One model call as it was sent, beside the call before it.

import { stringify } from "../../base/json.ts";
import type { ControlEvent } from "../../run/control-event.ts";
import type { ModelCall } from "../../runtime/api/model-call.ts";
import type { Harness } from "../../runtime/harness.ts";
import { unlessUnreadable } from "../unreadable.ts";
import { type Passage, passageOf } from "./passages.ts";
import { type Source, Texts } from "./texts.ts";

export interface SentCall extends Omit<ModelCall, "messages" | "reply"> {
  /** Nothing is abridged. A message is new if the call before did not have it. */
  messages: (Passage & { isNew: boolean })[];
  /** How many messages of the call before are no longer there. */
  dropped: number;
  /** Whether these differ from those of the call before. Left out for a first call. */
  changed?: { tools: boolean; settings: boolean };
  reply?: Passage;
}

type Attempt = NonNullable<ControlEvent["attempt"]>;

const attemptsIn = (events: ControlEvent[]): Attempt[] =>
  events.flatMap(({ attempt }) => (attempt?.entry ? attempt : []));

/** The turn before a run in its thread, if there is one. */
async function previousTurnOf(harness: Harness, runId: string): Promise<string | undefined> {
  const { thread, tenant, actor } = await harness.standing(runId);
  const turns = thread === undefined ? [] : await harness.threads.turns(thread, { tenant, actor });
  return turns[turns.findIndex((turn) => turn.runId === runId) - 1]?.runId;
}

/** The latest call before this one for the same purpose: an answer, the router, or one judge. */
async function callBefore(
  harness: Harness,
  { runs, runId }: Source,
  events: ControlEvent[],
  attemptId: string,
): Promise<ModelCall | undefined> {
  const own = attemptsIn(events);
  const at = own.findIndex(({ id }) => id === attemptId);
  const isAlike = ({ consulting }: Attempt): boolean => consulting === own[at]?.consulting;
  const before = own.slice(0, at).findLast(isAlike);
  if (before || own[at]?.consulting) return before && runs.modelCall(runId, before.id ?? "");
  const turn = await previousTurnOf(harness, runId);
  if (turn === undefined) return undefined;
  const last = attemptsIn(await harness.history(turn)).findLast(isAlike);
  return last && harness.modelCall(turn, last.id ?? "");
}

/** A break gives tool calls other ids, which makes no message new. */
const identityOf = ({ role, blocks }: Passage): string =>
  stringify([role, blocks.map((block) => ({ ...block, id: undefined }))]);

export async function sentCallOf(harness: Harness, source: Source, attemptId: string): Promise<SentCall> {
  const call = await source.runs.modelCall(source.runId, attemptId);
  const events = await source.runs.history(source.runId);
  const before = await callBefore(harness, source, events, attemptId).catch(unlessUnreadable);

  const unmatched = new Map<string, number>();
  for (const identity of before?.messages.map(passageOf).map(identityOf) ?? [])
    unmatched.set(identity, (unmatched.get(identity) ?? 0) + 1);
  const messages = call.messages.map(passageOf).map((passage) => {
    const identity = identityOf(passage);
    const left = unmatched.get(identity) ?? 0;
    if (left > 0) unmatched.set(identity, left - 1);
    return { ...passage, isNew: left === 0 };
  });

  const differs = (part: "tools" | "settings"): boolean => stringify(call[part]) !== stringify(before?.[part]);
  const replyRef = events.find(({ attempt, usage }) => usage && attempt?.id === attemptId)?.evidence?.reply;
  return {
    ...call,
    messages,
    dropped: [...unmatched.values()].reduce((sum, left) => sum + left, 0),
    changed: before && { tools: differs("tools"), settings: differs("settings") },
    reply: replyRef === undefined ? undefined : await new Texts(source).whole(replyRef, "reply", 0),
  };
}
