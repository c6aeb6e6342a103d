import type { Execution } from "../../../execution/execution.ts";
import { Thread } from "../../../execution/thread/thread.ts";
import type { RunContext } from "../../../run/record.ts";
import type { PayloadSource } from "../../../run/stored/payloads.ts";
import type { ThreadEntry } from "../../../run/thread/entries.ts";
import { threadKeyIn } from "../../../run/thread/ids.ts";
import { callsOf, isUnstarted } from "../../../run/turn.ts";
import type { Recording } from "../recording/recording.ts";
import type { Tape } from "./tape.ts";

/** A run's thread, or its tree's log of writes, as it stood at each point of the recording. */
export class RecordedThread {
  readonly #stored: Recording["thread"];
  readonly #source: PayloadSource;
  readonly #tape: Tape;
  readonly #runId: string;
  /** For each of the run's writes, where the log first has it. */
  readonly #enteredAt = new Map<string, number>();
  /** The log's length when the run got the turn, for a run that sent no request. */
  #firstBase: number | undefined;
  readonly #latest = new Map<string, { length: number; thread: Promise<Thread> }>();

  constructor(stored: Recording["thread"], source: PayloadSource, tape: Tape, runId: string) {
    const originalId = tape.original?.runId ?? runId;
    // A child's id follows from its number, which is another if its parent has started others before it.
    const entries = stored?.entries.map((text) => text.replaceAll(originalId, runId)) ?? [];
    this.#stored = stored && { ...stored, entries };
    this.#source = source;
    this.#tape = tape;
    this.#runId = runId;
    for (const [at, text] of entries.entries()) if (text.includes(runId)) this.#note(JSON.parse(text), at);
  }

  #note(entry: ThreadEntry, at: number): void {
    if (entry.kind === "write" && (entry.child?.runId ?? entry.runId) === this.#runId) {
      const callId = entry.callId.split(":").at(-1) ?? "";
      if (!this.#enteredAt.has(callId)) this.#enteredAt.set(callId, at);
    }
    if (entry.runId !== this.#runId) return;
    if (entry.kind === "turn") this.#firstBase = at + 1;
    if (entry.kind === "said" && entry.base !== undefined) this.#firstBase = entry.base;
  }

  #at(use: string, length: number): Promise<Thread> {
    const latest = this.#latest.get(use);
    if (latest?.length === length) return latest.thread;
    const { key = "", head = "", entries = [] } = this.#stored ?? {};
    const load = async () => ({
      version: "recorded",
      head: JSON.stringify({ ...JSON.parse(head), latest: this.#runId, base: length }),
      entries: entries.slice(0, length),
    });
    const opened = new Thread({ load, payloads: (runId, refs) => this.#source.payloads(runId, refs) }, key, () => {});
    const thread = opened.refresh().then(() => opened);
    this.#latest.set(use, { length, thread });
    return thread;
  }

  /** No twin can have come between a call's screening and its own entry, so the log says the same at both. */
  #screenedAt(context: RunContext): number | undefined {
    const { calls } = this.#tape;
    const due = callsOf(context).filter((call) => isUnstarted(call) && call.status !== "asked");
    const lengths = due.map(({ id, status, revised }) => {
      const latest = calls.get(id)?.logAt ?? Infinity;
      return status === "granted" || revised ? latest : Math.min(latest, this.#enteredAt.get(id) ?? latest);
    });
    // The entry of an approved call says whether its reviewer knew that it is a repeat.
    const least = due.map(({ id, status }) => (status === "granted" ? (this.#enteredAt.get(id) ?? -1) + 1 : 0));
    const planned = calls.get(`c${(context.callCount ?? 0) + 1}`)?.logAt;
    return [Math.max(Math.min(...lengths), ...least), planned].find(Number.isFinite);
  }

  /** `base` is how much of the thread the recording's nearest request began with. */
  readersFor(context: RunContext, base = this.#firstBase ?? 0): Pick<Execution, "thread" | "writeLog"> {
    if (!this.#stored) return {};
    return {
      thread: threadKeyIn(this.#runId) === undefined ? undefined : () => this.#at("turns", base),
      writeLog: () => this.#at("writes", this.#screenedAt(context) ?? base),
    };
  }
}
