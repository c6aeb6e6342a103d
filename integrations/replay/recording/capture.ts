import { PawlError } from "../../../base/errors.ts";
import { Thread } from "../../../execution/thread/thread.ts";
import { statusOf } from "../../../machines/step.ts";
import type { Start } from "../../../run/conversation/entries.ts";
import type { RunIdentity } from "../../../run/record.ts";
import { readRecord, saltIn } from "../../../run/stored/format.ts";
import { unpackEvents } from "../../../run/stored/log.ts";
import { Payloads } from "../../../run/stored/payloads.ts";
import type { ThreadEntry } from "../../../run/thread/entries.ts";
import { childIdOf, logKeyOf, threadKeyIn } from "../../../run/thread/ids.ts";
import { assertAdmin, canSee, notFound } from "../../../runtime/api/access.ts";
import type { Loan } from "../../../runtime/api/loan.ts";
import { isRunId } from "../../../runtime/driver/working-copy.ts";
import { newRecording, type Recording } from "./recording.ts";
import { reachableFrom } from "./refs.ts";

// Reads a run out of a store. This is the only part of a replay that touches the real one, and it has only its reads.

const FIRST_CHART = "controlLoop@1";
/** How the payload of a conversation's start begins. */
const START = /^\{(?:"previous":"[\w-]+",)?"kind":"start",/;

function erased(runId: string, what: string): PawlError {
  return new PawlError("payload_erased", `Run ${runId} can't be replayed, since ${what} has been erased.`);
}

/** Adds a run and its descendants. Gives the lengths of its thread's log with which its own requests began. */
async function captureTree(
  loan: Loan,
  recording: Recording,
  runId: string,
): Promise<{ run: RunIdentity; bases: number[] }> {
  const { reads, viewer } = loan;
  const isTop = runId === recording.runId;
  const stored = isRunId(runId) ? await reads.load(runId) : undefined;
  if (!stored) throw isTop ? notFound(runId) : erased(recording.runId, `its child ${runId}`);
  const payloads = new Payloads(reads, { id: runId, salt: saltIn(stored.record) ?? "" });
  const record = await readRecord(runId, stored.record, payloads);
  const { run, childCount = 0 } = record.context;
  if (!canSee(viewer, run)) throw notFound(runId);
  if (stored.payloadsErased) throw erased(recording.runId, isTop ? "its text" : `the text of its child ${runId}`);
  if (statusOf(record) === "running")
    throw new PawlError("run_is_live", `Run ${recording.runId} is at work. It can be replayed once it ends or waits.`);

  // A run that waits may have gone on since its record was read.
  const entries = (await reads.events(runId, 0))
    .map((text) => ({ text, events: unpackEvents(runId, text) }))
    .filter(({ events }) => events.every(({ version }) => version <= stored.version));
  const events = entries.flatMap((entry) => entry.events);
  if (events[0]?.harness === FIRST_CHART)
    throw new PawlError(
      "not_recorded",
      `Run ${runId} can't be replayed, since the Pawl that began it stored no requests.`,
    );
  recording.runs[runId] = { version: stored.version, record: stored.record, log: entries.map(({ text }) => text) };
  const texts = (recording.payloads[runId] = await reads.payloads(runId));
  for (let number = 1; number <= childCount; number++) await captureTree(loan, recording, childIdOf(run, number));

  const starts = run.thread === undefined ? [] : Object.values(texts).filter((text) => START.test(text));
  return { run, bases: starts.flatMap((text) => (JSON.parse(text) as Start).upTo ?? []) };
}

/** The thread's turns that the run was shown, each with only the payloads that a request has of it. */
async function captureTurns({ reads }: Loan, recording: Recording, { log }: Thread, bases: number[]): Promise<void> {
  const { runId, thread } = recording;
  const own = log.turnOf(runId);
  const all = [...bases, ...(own?.said.flatMap(({ base }) => base ?? []) ?? [])];
  const lengths = all.length > 0 ? [...new Set(all)] : [(own?.at ?? 0) + 1];
  const wasShown = (said: (typeof log.said)[number], base: number): boolean =>
    said.at < base &&
    Math.min(said.turn.erasedAt ?? base, said.turn.droppedAt ?? base, said.replacedAt ?? base) >= base;
  const shown = log.said.filter((said) => said.turn !== own && lengths.some((base) => wasShown(said, base)));
  if (shown.some(({ turn }) => turn.erasedAt !== undefined)) throw erased(runId, "an earlier turn of its thread");

  const named = new Map<string, string[]>();
  const name = (id: string, at: number): unknown =>
    named.set(id, [...(named.get(id) ?? []), thread?.entries[at] ?? ""]);
  for (const said of shown) name(said.runId, said.at);
  // The model is still told of the writes of a turn that was replaced.
  const latest = Math.max(...lengths);
  for (const turn of log.turns.filter(({ droppedAt = latest }) => droppedAt < latest))
    for (const write of turn.writes.values()) name(write.child?.runId ?? turn.runId, write.at);
  const reading = [...named].map(
    async ([id, entries]) => [id, reachableFrom(entries, await reads.payloads(id))] as const,
  );
  for (const [id, payloads] of await Promise.all(reading)) recording.payloads[id] ??= payloads;
}

async function captureThread(loan: Loan, recording: Recording, bases: number[]): Promise<void> {
  const { runId, runs } = recording;
  const key = logKeyOf(runId);
  const stored = await loan.reads.thread(key, 0);
  if (!stored) return;
  const thread = new Thread({ load: async () => stored, payloads: loan.reads.payloads }, key, () => {});
  await thread.refresh();
  const isOwn = (text: string): boolean => {
    const entry: ThreadEntry = JSON.parse(text);
    return Object.hasOwn(runs, (entry.kind === "write" && entry.child?.runId) || (entry.runId ?? ""));
  };
  const length = Math.max(stored.entries.findLastIndex(isOwn) + 1, ...bases);
  // A tree's log is short, and a call that was denied for a sibling's write has left no mark in it.
  const entries = threadKeyIn(key) ? stored.entries.slice(0, length) : stored.entries;
  // Who is at work on the thread now is nothing to this run.
  const head = JSON.stringify({ ...thread.head, line: [], waiting: [], latest: undefined });
  recording.thread = { key, head, entries };
  if (threadKeyIn(runId)) await captureTurns(loan, recording, thread, bases);
}

export async function capture(loan: Loan, runId: string): Promise<Recording> {
  assertAdmin(loan.viewer, "replay or export a run");
  const recording = newRecording(runId, loan.isMetered);
  const { bases } = await captureTree(loan, recording, runId);
  await captureThread(loan, recording, bases);
  return recording;
}
