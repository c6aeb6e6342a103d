import type { Message } from "../../base/model.ts";
import { type BreakCause, differences, type Start } from "../../run/conversation/entries.ts";
import type { Conversation, Cut, Ref } from "../../run/record.ts";
import { Payloads } from "../../run/stored/payloads.ts";
import { splitPreamble } from "../../run/thread/words.ts";
import { type Head, startOf } from "../conversation/head.ts";
import { type EarlierOf, promptMessages } from "../conversation/transcript.ts";
import type { Execution } from "../execution.ts";
import { hashOf } from "./chat.ts";
import { cutsAt, historyOf, partOf } from "./history.ts";
import { noticeOf, untoldCalls } from "./notices.ts";
import type { Thread } from "./thread.ts";

// How a run's request begins in a thread: the system text, the thread so far, and then the prompt. A run that resumes
// after others have spoken finds its prompt and its calls in the thread. It begins a new conversation, with a notice of
// what has become of those calls in place of the prompt.

const GO_ON = "Now finish that earlier request, and tell the user how it went.";

export interface Opening {
  /** The run's conversation so far is part of the thread now. */
  isAnew: boolean;
  start: Pick<Start, "prompt" | "preamble" | "upTo" | "erasedAt" | "whole" | "cuts">;
  /** What the conversation has to remember of this. */
  fields: Pick<Conversation, "base" | "prompt" | "resumed" | "stages" | "cuts">;
}

export function earlierIn({ thread, payloads }: Pick<Execution, "thread" | "payloads">): EarlierOf | undefined {
  if (!thread) return undefined;
  return async ({ upTo = 0, whole, cuts }) => historyOf(await thread(), whole ? 0 : upTo, await cutsAt(payloads, cuts));
}

/** The cuts that the run has made in the earlier turns, as long as those are the same turns. */
async function cutsOf(
  { context: { conversation, compaction }, payloads }: Execution,
  base: number,
): Promise<Ref | undefined> {
  const before = conversation?.base === base ? conversation.cuts : undefined;
  const due = compaction?.due?.filter(({ of, at = 0 }) => of === "thread" && at >= base) ?? [];
  if (due.length === 0) return before;
  return payloads.put([...(before ? await payloads.get<Cut[]>(before) : []), ...due]);
}

async function promptAfter(
  { context, payloads }: Execution,
  { head }: Thread,
  resumed: Conversation["resumed"],
): Promise<Pick<Start, "prompt" | "preamble">> {
  const { prompt = "" } = context;
  const [preamble, rest] = splitPreamble(await promptMessages(payloads, prompt));
  const hash = preamble.length > 0 ? hashOf(preamble, head?.salt ?? "") : undefined;
  if (!resumed) return { prompt, preamble: hash };
  const notice = await payloads.get<Message[]>(resumed.notice);
  return { prompt: payloads.put(preamble.concat(notice, resumed.prompt === prompt ? [] : rest)), preamble: hash };
}

export async function openingOf(execution: Execution, thread: Thread): Promise<Opening> {
  const { context, payloads } = execution;
  const { conversation: before, told } = context;
  const base = thread.baseOf(context);
  const said = (thread.log.turnOf(context.run.id)?.said ?? []).filter(({ at }) => at < base);
  // A run that was put out of the line has told the thread nothing, and so keeps its conversation.
  const isAnew = before !== undefined && said.some((each) => each.base === before.base);
  const isSameStage = before?.stage === context.outputs.length;

  let { resumed, stages } = before ?? {};
  if (isAnew) {
    const notice = await noticeOf(execution, await untoldCalls(execution, said.at(-1)), { ending: GO_ON });
    resumed = { notice: payloads.put([notice]), prompt: isSameStage ? before.prompt : undefined };
    stages = undefined;
  } else if (before && !isSameStage) {
    resumed = undefined;
    stages = [...(stages ?? []), before.last];
  }
  const whole = told?.whole && (!resumed || resumed.prompt !== context.prompt) ? true : undefined;
  const cuts = await cutsOf(execution, base);
  const { erasedAt } = thread.log;
  return {
    isAnew,
    start: { ...(await promptAfter(execution, thread, resumed)), upTo: base, erasedAt, whole, cuts },
    fields: { base, prompt: context.prompt, resumed, stages, cuts },
  };
}

/** Why a conversation's first request does not extend the thread's last. */
export async function breakWithThread(
  { context, payloads }: Execution,
  thread: Thread,
  head: Head,
  { start: { upTo = 0, erasedAt, whole, preamble, cuts } }: Opening,
): Promise<BreakCause[]> {
  const spoken = thread.log.saidUpTo(upTo).filter(({ base }) => base !== undefined);
  // A turn that was answered by a fallback alone sent nothing.
  for (const said of spoken.reverse()) {
    const last = (await partOf(thread, said))?.start;
    if (!last) continue;
    // Refs are salted by their run, so this head is worked out as that run would have stored it.
    const run = { ...context.run, salt: said.turn.salt };
    const start = startOf({ context: { ...context, run }, payloads: new Payloads(payloads.source, run) }, head, "");
    const ownPart = { prompt: last.prompt, upTo: last.upTo, whole: last.whole, cuts: last.cuts };
    const causes = differences(last, { ...start, ...ownPart, erasedAt, preamble });
    return causes.concat(whole ? "prompt" : [], cuts ? "compaction" : []);
  }
  return cuts ? ["compaction"] : [];
}
