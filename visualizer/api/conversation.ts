// A run as a developer reads it. Requests repeat all that came before them, so this reads the events and the entries of
// the stored conversation instead, and has each message once. Items are only ever added, so a page asks for the new ones.

import { changesBetween } from "../../base/changes.ts";
import { toJson } from "../../base/json.ts";
import { type ModelReply, toolCallsOf } from "../../base/model.ts";
import type { EdgeId } from "../../machines/edges.ts";
import type { ControlEvent } from "../../run/control-event.ts";
import type { Entry } from "../../run/conversation/entries.ts";
import type { AttemptType, Ref } from "../../run/record.ts";
import { changeText, correctionOf } from "../decisions.ts";
import { isRoutine, remarkOf } from "../headlines.ts";
import { gistOf, type Passage } from "./passages.ts";
import type { Form, Texts } from "./texts.ts";

/** What the page needs beside the event with the index `at`, which has the codes and the figures. */
export type Item = { at: number; passages: Passage[] } & (
  | { kind: "input"; gist: string }
  /** The messages that a request is the first to have. */
  | { kind: "sent" }
  /** A tool's result as the model was given it, where that is not the result itself. */
  | { kind: "shown"; tool: string }
  /** A model call begins, and ends with a reply or a failure. */
  | { kind: "call" | "reply" }
  | { kind: "result"; gist: string }
  | { kind: "note"; changes?: string[] }
);

/** The items around these say all that they would. */
const TOLD: readonly string[] = ["admit", "proposeCalls", "consultRouter", "consultJudge"] satisfies EdgeId[];

const FEEDBACK: readonly AttemptType[] = ["repair", "replan"];

const opensCall = ({ transition, attempt }: ControlEvent): boolean => transition === "invoke" && attempt !== undefined;

function isWorthANote(event: ControlEvent): boolean {
  if (event.checks?.some(({ status }) => status !== "passed") || remarkOf(event)) return true;
  return !isRoutine(event) && !TOLD.includes(event.transition ?? "");
}

/** By the index of the event that opens a call: the entries that no earlier request had, oldest first. */
async function newEntries(texts: Texts, events: ControlEvent[]): Promise<Map<number, [Ref, Entry][]>> {
  const lastOf = ({ attempt }: ControlEvent): Ref | undefined => (attempt?.consulting ? undefined : attempt?.entry);
  // Most entries end some request, so this leaves few for a round trip of their own.
  await Promise.all(events.map((event) => texts.get(lastOf(event))));
  const [seen, added] = [new Set<Ref>(), new Map<number, [Ref, Entry][]>()];
  for (const [at, event] of events.entries()) {
    const entries: [Ref, Entry][] = [];
    for (let ref = lastOf(event); ref !== undefined && !seen.has(ref); ) {
      const entry: Entry | undefined = await texts.get<Entry>(ref);
      seen.add(ref);
      if (entry) entries.unshift([ref, entry]);
      ref = entry?.previous;
    }
    if (entries.length > 0) added.set(at, entries);
  }
  return added;
}

/** What a request adds. A new start repeats the system text and the prompt, which are shown only if they changed. */
type Addition =
  { ref?: Ref; form: Form; isFeedback?: boolean } | (Extract<Entry, { kind: "turn" }> & { isInherited: boolean });

function additionsIn(events: ControlEvent[], entries: Map<number, [Ref, Entry][]>): Addition[][] {
  const replies = new Set(events.map(({ evidence }) => evidence?.reply));
  const latest: Partial<Record<Form, Ref>> = {};
  const ifChanged = (form: Form, ref?: Ref): Addition[] =>
    latest[form] === ref ? [] : [{ ref: (latest[form] = ref), form }];
  return events.map((event, at) => {
    if (!opensCall(event) || event.attempt?.consulting) return [];
    // Format 1 stored no requests.
    if (!event.attempt?.entry) return ifChanged("prompt", event.prompt);
    return (entries.get(at) ?? []).flatMap(([ref, entry]) => {
      if (entry.kind === "start")
        return [...ifChanged("system", entry.system), ...ifChanged("prompt", entry.withFiles ?? entry.prompt)];
      const isFeedback = ref === event.attempt?.entry && FEEDBACK.includes(event.attempt.type);
      return entry.kind === "turn"
        ? { ...entry, isInherited: !replies.has(entry.reply) }
        : { ref, form: "messages", isFeedback };
    });
  });
}

/** A fork goes on from turns that its own events don't tell of. */
async function inheritedTurn(texts: Texts, { reply, outputs }: Extract<Entry, { kind: "turn" }>): Promise<Passage[]> {
  const results = outputs.map((output) =>
    "whole" in output ? texts.passages(output.whole, "output") : texts.passages(output.value, "value"),
  );
  const [said, ...answered] = await Promise.all([texts.passages(reply, "reply"), ...results]);
  return [...said, ...answered.flat().map((passage): Passage => ({ ...passage, role: "tool" }))];
}

async function addedItems(texts: Texts, at: number, addition: Addition): Promise<Item[]> {
  if ("form" in addition) {
    const passages = await texts.passages(addition.ref, addition.form);
    // Feedback begins with the rejected reply, which stands just above.
    const isNews = ({ role }: Passage): boolean => !addition.isFeedback || role !== "assistant";
    return [{ at, kind: "sent", passages: passages.filter(isNews) }];
  }
  if (addition.isInherited) return [{ at, kind: "sent", passages: await inheritedTurn(texts, addition) }];
  const calls = toolCallsOf((await texts.get<ModelReply>(addition.reply)) ?? { content: [] });
  const shown = addition.outputs.map(async (output, index): Promise<Item[]> => {
    if (!("whole" in output)) return [];
    return [
      { at, kind: "shown", tool: calls[index]?.toolName ?? "", passages: await texts.passages(output.whole, "output") },
    ];
  });
  return (await Promise.all(shown)).flat();
}

async function changesIn(texts: Texts, event: ControlEvent): Promise<string[] | undefined> {
  const refs = correctionOf(event);
  const [from, to] = await Promise.all([texts.get(refs?.from), texts.get(refs?.to)]);
  if (from === undefined || to === undefined) return undefined;
  return changesBetween(toJson(from), toJson(to)).map((change) => changeText(change));
}

async function itemsAt(texts: Texts, event: ControlEvent, at: number, additions: Addition[]): Promise<Item[]> {
  const { kind, call, usage, attempt, evidence = {} } = event;
  if (opensCall(event)) {
    const added = await Promise.all(additions.map((addition) => addedItems(texts, at, addition)));
    return [...added.flat().filter(({ passages }) => passages.length > 0), { at, kind: "call", passages: [] }];
  }
  if (call) {
    if (call.status === "running") return [];
    const [args, passages] = await Promise.all([texts.get(call.refs.args), texts.passages(call.refs.result, "value")]);
    return [{ at, kind: "result", gist: args === undefined ? "" : gistOf(args), passages }];
  }
  if (usage && attempt?.id && kind === "transition") {
    const passages = await (evidence.reply
      ? texts.passages(evidence.reply, "reply")
      : texts.passages(evidence.detail, "value"));
    return [{ at, kind: "reply", passages }];
  }
  const items: Item[] = [];
  const input = await texts.get(evidence.input);
  if (input !== undefined)
    items.push({ at, kind: "input", gist: gistOf(input), passages: await texts.passages(evidence.input, "value") });
  if (!isWorthANote(event)) return items;
  const [passages, changes] = await Promise.all([texts.passages(remarkOf(event), "value"), changesIn(texts, event)]);
  return [...items, { at, kind: "note", passages, changes }];
}

/** The items of a run's events, less those of the first `skip`. */
export async function conversationOf(texts: Texts, events: ControlEvent[], skip = 0): Promise<Item[]> {
  if (skip >= events.length) return [];
  const additions = additionsIn(events, await newEntries(texts, events));
  const items = events.slice(skip).map((event, at) => itemsAt(texts, event, skip + at, additions[skip + at] ?? []));
  return (await Promise.all(items)).flat();
}
