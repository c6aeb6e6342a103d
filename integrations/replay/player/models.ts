import type { LanguageModel } from "../../../base/model.ts";
import type { SentSettings } from "../../../execution/conversation/head.ts";
import type { ControlEvent } from "../../../run/control-event.ts";
import type { Entry, StartEntry } from "../../../run/conversation/entries.ts";
import type { Ref } from "../../../run/record.ts";
import type { Payloads } from "../../../run/stored/payloads.ts";
import { modelCallOf } from "../../../runtime/api/model-call.ts";
import type { WorkingCopy } from "../../../runtime/driver/working-copy.ts";
import { type Contrast, contrastOf } from "./divergence.ts";
import type { Step, Tape } from "./tape.ts";

// The model calls of a recording, looked up by their requests. Each is used once, since a run that sends the same
// request again wants another reply.

type Attempt = NonNullable<ControlEvent["attempt"]>;

export interface RecordedAttempt {
  attempt: Attempt;
  start: StartEntry;
  opening: Step;
  /** Left out if the attempt was given up. */
  closing?: Step;
  isTaken: boolean;
}

/** Gives the latest start of each entry, and remembers what it has followed. */
class Starts {
  readonly #known = new Map<Ref, StartEntry>();

  async of(payloads: Payloads, last: Ref): Promise<StartEntry> {
    let start: StartEntry | undefined;
    for (let ref = last; !start; ) {
      const entry: Entry = this.#known.get(ref) ?? (await payloads.get<Entry>(ref));
      if (entry.kind === "start") start = entry;
      else ref = entry.previous ?? "";
    }
    this.#known.set(last, start);
    return start;
  }
}

export class RecordedModels {
  readonly attempts: RecordedAttempt[] = [];
  /** Prompts and tools' outputs, each with the payload that has its files too. */
  readonly withFiles = new Map<Ref, Ref>();
  readonly #tape: Tape;
  readonly #byEntry = new Map<Ref | undefined, RecordedAttempt[]>();
  readonly #starts = new Starts();

  private constructor(tape: Tape) {
    this.#tape = tape;
  }

  static async of(tape: Tape): Promise<RecordedModels> {
    const models = new RecordedModels(tape);
    if (tape.original) await models.#read(tape.original.payloads);
    return models;
  }

  async #read(payloads: Payloads): Promise<void> {
    const tape = this.#tape;
    const closings = tape.indexBy(({ kind, first }) => (kind === "fetched" ? first.attempt?.id : undefined));
    let turnAt = 0;
    for (const opening of tape.steps) {
      const { attempt } = opening.first;
      if (attempt?.entry === undefined) continue;
      const start = await this.#starts.of(payloads, attempt.entry);
      const recorded = { attempt, start, opening, closing: closings.get(attempt.id ?? "")?.[0], isTaken: false };
      this.attempts.push(recorded);
      this.#byEntry.set(attempt.entry, [...(this.#byEntry.get(attempt.entry) ?? []), recorded]);
      if (start.withFiles) this.withFiles.set(start.prompt, start.withFiles);
      await this.#noteFetchedOutputs(payloads, attempt.entry, tape.steps.slice(turnAt, opening.at));
      if (attempt.consulting === undefined) turnAt = opening.at;
    }
  }

  /** A turn's entry has what the model was shown of each call, in the order of their numbers. */
  async #noteFetchedOutputs(payloads: Payloads, last: Ref, since: Step[]): Promise<void> {
    const ids = new Set(since.flatMap(({ events }) => events.flatMap(({ call }) => call?.id ?? [])));
    const calls = [...ids]
      .flatMap((id) => this.#tape.calls.get(id) ?? [])
      .sort((a, b) => Number(a.id.slice(1)) - Number(b.id.slice(1)));
    if (!calls.some(({ shown }) => shown)) return;
    let entry = await payloads.get<Entry>(last);
    while (entry.kind !== "turn" && entry.previous) entry = await payloads.get<Entry>(entry.previous);
    if (entry.kind !== "turn" || entry.outputs.length !== calls.length) return;
    for (const [at, output] of entry.outputs.entries()) {
      const { shown, revised, repeat } = calls[at] ?? {};
      if (shown && !revised && !repeat && "whole" in output) this.withFiles.set(shown, output.whole);
    }
  }

  /** The first attempt from the tape's mark on, or else the last before it. */
  #near(fits: (recorded: RecordedAttempt) => boolean): RecordedAttempt | undefined {
    const { mark } = this.#tape;
    return this.attempts.find((each) => each.opening.at >= mark && fits(each)) ?? this.attempts.findLast(fits);
  }

  get base(): number | undefined {
    return this.#near(({ start }) => start.upTo !== undefined)?.start.upTo;
  }

  modelFor(consulting: string | undefined): Pick<LanguageModel, "provider" | "modelId"> | undefined {
    return (this.#near(({ attempt }) => attempt.consulting === consulting) ?? this.#near(() => true))?.start;
  }

  /** The output limit is left out unless the workflow sets it, since Pawl's own follows the budget and the balance. */
  async #settingsOf({ payloads }: WorkingCopy, { entry = "", settings }: Attempt): Promise<SentSettings> {
    const read = async (ref?: Ref): Promise<SentSettings> => (ref ? payloads.get<SentSettings>(ref) : {});
    const declared = await read((await this.#starts.of(payloads, entry)).settings);
    return { ...(await read(settings)), maxOutputTokens: declared.maxOutputTokens };
  }

  async #requestOf(copy: WorkingCopy, attempt: Attempt): Promise<object> {
    const { model, messages, tools, settings } = await modelCallOf(copy.env, undefined, copy.runId, attempt.id ?? "");
    return { model, messages, tools, settings: { ...settings, ...(await this.#settingsOf(copy, attempt)) } };
  }

  /**
   * The attempt that sent the same request, or else the nearest with the `contrast` to it. An entry's ref stands for a
   * whole request, but also for things that no model sees, such as a route's name. So the nearest is compared in full.
   */
  async find(copy: WorkingCopy, attempt: Attempt): Promise<{ recorded?: RecordedAttempt; contrast?: Contrast }> {
    const { original } = this.#tape;
    if (!original) return {};
    const isFree = (each: RecordedAttempt): boolean => !each.isTaken && each.attempt.consulting === attempt.consulting;
    for (const recorded of this.#byEntry.get(attempt.entry)?.filter(isFree) ?? []) {
      const settings = [await this.#settingsOf(original, recorded.attempt), await this.#settingsOf(copy, attempt)];
      if (!contrastOf(settings[0], settings[1])) return { recorded };
    }
    const latest = this.attempts.findLast(({ isTaken }) => isTaken)?.opening.at ?? -1;
    const recorded = this.attempts.find((each) => each.opening.at > latest && isFree(each));
    if (!recorded) return {};
    const [before, after] = [await this.#requestOf(original, recorded.attempt), await this.#requestOf(copy, attempt)];
    return { recorded, contrast: contrastOf(before, after) };
  }
}
