import { requestIdOf } from "../../../run/approval.ts";
import type { ControlEvent } from "../../../run/control-event.ts";
import { reasoningOf } from "../../../run/conversation/answer.ts";
import type { StoredReply } from "../../../run/conversation/replies.ts";
import { Payloads } from "../../../run/stored/payloads.ts";
import { callsOf, callsWith, isSettled } from "../../../run/turn.ts";
import { auditCall } from "../../driver/audit.ts";
import type { ProgressChunk, StoredChunk } from "../../driver/text-writer.ts";
import type { WorkingCopy } from "../../driver/working-copy.ts";
import type { StreamItem } from "../interleaver.ts";
import type { Extra, ExtraItem, PendingCall } from "./items.ts";

/** Finds the items that a reader asked for beside events and text, and says where among those they belong. */
export class ExtrasReader {
  readonly #wanted: ReadonlySet<Extra>;
  /** That of the reader's last item. */
  #cursor: string;
  /** By attempt: its reasoning as far as the store's chunks have given it, and its reply. */
  readonly #chunked = new Map<string, string>();
  readonly #replies = new Map<string, StoredReply>();
  #told = { attempt: "", characters: 0 };
  /** By call: the latest that the reader has not had. */
  readonly #progress = new Map<string, ProgressChunk>();

  constructor(wanted: readonly Extra[], cursor: string) {
    this.#wanted = new Set(wanted);
    this.#cursor = cursor;
  }

  /** Takes in one look at the store. `isFromStart` says that `chunks` are all that it has, and not the next ones. */
  async take(copy: WorkingCopy, events: ControlEvent[], chunks: StoredChunk[], isFromStart: boolean): Promise<void> {
    if (isFromStart) this.#chunked.clear();
    for (const chunk of chunks) {
      if ("progressOf" in chunk && this.#wanted.has("progress")) this.#progress.set(chunk.progressOf, chunk);
      if ("reasoningOf" in chunk && this.#wanted.has("reasoning"))
        this.#chunked.set(chunk.reasoningOf, (this.#chunked.get(chunk.reasoningOf) ?? "") + chunk.text);
    }
    this.#replies.clear();
    const needsReplies = this.#wanted.has("reasoning") || this.#wanted.has("source");
    if (!needsReplies || !copy.record.context.run.stream || copy.payloadsErased) return;
    await copy.payloads.load(events.map(({ evidence }) => evidence?.reply));
    for (const { attempt, evidence } of events) {
      if (attempt?.id !== undefined && evidence?.reply !== undefined && copy.payloads.has(evidence.reply))
        this.#replies.set(attempt.id, await copy.payloads.get<StoredReply>(evidence.reply));
    }
  }

  /** Call it for each item that the reader is about to get. */
  async *before(item: StreamItem, copy: WorkingCopy): AsyncGenerator<ExtraItem> {
    if (item.type === "text") yield* this.#reasoning(item.attempt);
    if (item.type === "result" && item.result.status === "waiting" && this.#wanted.has("pending"))
      yield { type: "pending", calls: await pendingCalls(copy), cursor: this.#cursor };
    if (item.type === "event" && item.event.kind === "transition") yield* this.#beforeTransition(item.event, copy);
    this.#cursor = item.cursor;
  }

  async *#beforeTransition(event: ControlEvent, copy: WorkingCopy): AsyncGenerator<ExtraItem> {
    const { attempt, evidence, reason, budget } = event;
    if (attempt?.id !== undefined && evidence?.reply !== undefined) {
      yield* this.#reasoning(attempt.id);
      yield* this.#sources(attempt.id);
    }
    if (reason === "question_answered") yield* this.#question(copy, budget.after.clarifications ?? 0);
  }

  /** What is under way when a look ends. */
  *underWay({ record }: WorkingCopy, openAttempt: string | undefined): Generator<ExtraItem> {
    if (openAttempt !== undefined) yield* this.#reasoning(openAttempt);
    // The store keeps a call's progress for a while after its outcome, and by then it is no longer true.
    for (const { id: callId, tool } of callsWith(record.context, "running")) {
      const latest = this.#progress.get(callId);
      this.#progress.delete(callId);
      if (latest)
        yield { type: "progress", callId, tool, value: latest.value, provisional: true, cursor: this.#cursor };
    }
    if (this.#wanted.has("current")) yield { type: "current", cursor: this.#cursor };
  }

  *#reasoning(attempt: string): Generator<ExtraItem> {
    if (!this.#wanted.has("reasoning")) return;
    const reply = this.#replies.get(attempt);
    const whole = reply?.showsReasoning ? reasoningOf(reply) : (this.#chunked.get(attempt) ?? "");
    const offset = this.#told.attempt === attempt ? this.#told.characters : 0;
    if (whole.length <= offset) return;
    this.#told = { attempt, characters: whole.length };
    yield { type: "reasoning", attempt, text: whole.slice(offset), offset, provisional: true, cursor: this.#cursor };
  }

  *#sources(attempt: string): Generator<ExtraItem> {
    if (!this.#wanted.has("source")) return;
    for (const source of this.#replies.get(attempt)?.sources ?? [])
      yield { type: "source", attempt, source, provisional: true, cursor: this.#cursor };
  }

  async *#question({ record, payloads, payloadsErased }: WorkingCopy, number: number): AsyncGenerator<ExtraItem> {
    if (!this.#wanted.has("question") || payloadsErased) return;
    // The log may be ahead of the record, where the question is then still open.
    const question = record.context.answers?.[number - 1]?.question ?? record.context.question;
    if (!question) return;
    const text = await payloads.get<string>(question.text);
    yield { type: "question", text, questionNumber: number, options: question.options, cursor: this.#cursor };
  }
}

function pendingCalls({ record: { context }, env, definition }: WorkingCopy): Promise<PendingCall[]> {
  // Not the copy's own payloads, since the redacted copies are not to be kept.
  const auditor = { services: env.services, payloads: new Payloads(env.store, context.run), definition };
  const pending = callsOf(context).filter(
    (call) => !isSettled(call) && call.status !== "unknown" && call.status !== "pending",
  );
  return Promise.all(
    pending.map(async ({ id, risk, input, ...call }) => {
      const refs = { args: call.args ?? input };
      const named = { id, toolCallId: call.toolCallId, tool: call.tool, status: "running", refs } as const;
      const { toolCallId, tool, args } = await auditCall(auditor, named);
      const request = context.requests?.find(({ callId }) => callId === id);
      return { id, toolCallId, tool, risk, args, approvalId: request && requestIdOf(context.run.id, request.number) };
    }),
  );
}
