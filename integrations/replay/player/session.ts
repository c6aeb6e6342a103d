import { admission } from "../../../actors/admission.ts";
import { randomHex } from "../../../base/digest.ts";
import { unless } from "../../../base/errors.ts";
import type { LanguageModel } from "../../../base/model.ts";
import type { Execution } from "../../../execution/execution.ts";
import { withInheritance } from "../../../execution/inheritance.ts";
import { migrateInput, migratesFrom } from "../../../execution/migrations.ts";
import { newRecord } from "../../../machines/step.ts";
import { type Budget, tighten } from "../../../run/budget.ts";
import type { Fact } from "../../../run/events.ts";
import type { Call, Child, RunIdentity } from "../../../run/record.ts";
import type { Configuration } from "../../../runtime/api/loan.ts";
import type { WorkingCopy } from "../../../runtime/driver/working-copy.ts";
import type { Environment } from "../../../runtime/environment.ts";
import { draftChild } from "../../../runtime/family/children.ts";
import { openChild } from "../../../runtime/family/relatives.ts";
import type { Definition } from "../../../workflow/definition.ts";
import { type Recording, storeAround, storeOf } from "../recording/recording.ts";
import type { ReplayDifference, ReplayedCall, ReplayPlace } from "../report.ts";
import type { Divergence } from "./divergence.ts";
import { type LiveModel, nothingSpent } from "./live.ts";
import { RecordedModels } from "./models.ts";
import { isLeftToChance } from "./own-code.ts";
import { type Host, Player } from "./player.ts";
import { ReplayClock, ScratchCopy, scratchEnvironment, standInFor } from "./scratch.ts";
import { Tape } from "./tape.ts";

// One replay, and how each of its runs begins. A replayed run has the id and the salt of its original. So
// its refs, attempts, keys and children's ids are the same wherever their content is, and can be compared as they are.

export interface SessionOptions {
  configuration: Configuration;
  live?: LiveModel;
  reusesReplies: boolean;
  signal?: AbortSignal;
}

export function placeOf({ runId, record: { state, sequence, context } }: WorkingCopy): ReplayPlace {
  const { stages } = context.policy;
  const stage = stages.length > 1 ? stages[context.outputs.length] : undefined;
  return { runId, workflow: context.run.workflow, ...(stage && { stage }), state, sequence };
}

export class Session implements Host {
  readonly recording: Recording;
  readonly clock = new ReplayClock();
  readonly originals: Environment;
  readonly scratch: Environment;
  readonly live: LiveModel | undefined;
  readonly reusesReplies: boolean;
  readonly signal: AbortSignal | undefined;
  /** The run first, and then its descendants as they started. */
  readonly players: Player[] = [];
  readonly modelCalls: ReplayedCall[] = [];
  readonly liveSpend = nothingSpent();
  divergence: ReplayDifference | undefined;
  readonly #model: LanguageModel | undefined;
  readonly #standIns = new Map<string, LanguageModel>();
  readonly #startedAgain = new Set<Call>();

  constructor(recording: Recording, { configuration, live, reusesReplies, signal }: SessionOptions) {
    const { clock } = this;
    this.recording = recording;
    this.originals = scratchEnvironment(configuration, storeOf(recording), clock, false);
    this.scratch = scratchEnvironment(configuration, storeAround(recording), clock, recording.isMetered);
    this.#model = configuration.model;
    this.live = live;
    this.reusesReplies = reusesReplies;
    this.signal = signal;
  }

  modelFor(recorded: Pick<LanguageModel, "provider" | "modelId"> | undefined): LanguageModel | undefined {
    if (this.#model || !recorded) return this.scratch.services.model;
    const name = JSON.stringify([recorded.provider, recorded.modelId]);
    if (!this.#standIns.has(name)) this.#standIns.set(name, standInFor(recorded.provider, recorded.modelId));
    return this.#standIns.get(name);
  }

  /** The first place counts, which is a child's before its parent's. */
  diverge({ copy }: Player, { kind, message, contrast }: Divergence): void {
    this.divergence ??= { ...placeOf(copy), kind, message, ...contrast };
  }

  async #begin(run: RunIdentity, definition: Definition, limits: Budget, tape: Tape): Promise<Player> {
    const copy = new ScratchCopy(this.scratch, newRecord(run, definition.policy, limits));
    for (const text of Object.values(this.recording.payloads[tape.original?.runId ?? ""] ?? {}))
      copy.payloads.putText(text);
    copy.record = await withInheritance(copy.record, copy.payloads);
    const player = new Player(this, copy, tape, await RecordedModels.of(tape));
    this.players.push(player);
    this.clock.atMs = run.createdAtMs;
    return player;
  }

  async start(original: WorkingCopy, definition: Definition): Promise<Player> {
    const tape = await Tape.of(original);
    const { run, limits } = original.record.context;
    // A child that is replayed by itself has the share that its parent gave it.
    const budget = run.ancestors
      ? tighten(tape.events[0]?.budget.limits ?? limits, definition.options.budget)
      : definition.budget;
    return this.#begin(
      { ...run, workflow: definition.id, workflowVersion: definition.version },
      definition,
      budget,
      tape,
    );
  }

  /** The recorded child is the one with the same input, or else the next of the same workflow. */
  async startChild(parent: Player, call: Call): Promise<{ player: Player; recorded?: Call }> {
    const child = call.child as Child;
    const isFree = (each: Call): boolean => !this.#startedAgain.has(each) && !parent.tape.isInherited(each);
    const free = [...parent.tape.calls.values()].filter(
      (each) => each.child?.number && each.child.workflow === child.workflow && isFree(each),
    );
    const recorded = free.find((each) => each.child?.input === child.input) ?? free[0];
    if (recorded) this.#startedAgain.add(recorded);
    const original =
      recorded && parent.tape.original && (await openChild(parent.tape.original, recorded.child?.number ?? 0));
    const tape = original ? await Tape.of(original) : new Tape();
    const { salt = randomHex(), createdAtMs = parent.copy.record.context.nowMs } = original?.record.context.run ?? {};

    this.clock.atMs = createdAtMs;
    const draft = await draftChild(parent.copy, call, child);
    const run = { ...draft.record.context.run, salt };
    const player = await this.#begin(run, draft.definition as Definition, draft.record.context.limits, tape);
    run.rawInput = player.copy.payloads.putText(await parent.copy.payloads.text(child.input));
    return { player, recorded };
  }

  /** A chat keeps only its parsed input, and a run of an older version needs its migration. */
  async #rawInputOf({ tape, copy }: Player, execution: Execution): Promise<string | undefined> {
    const { run } = execution.context;
    const { definition } = execution;
    const [first] = tape.events;
    const parsed = first?.evidence?.input;
    if (!first || !parsed) return run.rawInput;
    const from = first.workflowVersion;
    if (!migratesFrom(definition, from) || copy !== this.players[0]?.copy) return run.chat ? parsed : run.rawInput;
    const ifItFails = "It can't be replayed under that version.";
    return migrateInput(execution, { runId: run.id, from, input: parsed, to: definition, ifItFails });
  }

  async admit(player: Player, execution: Execution): Promise<Fact> {
    const { context } = execution;
    const [first] = player.tape.events;
    const rawInput = await this.#rawInputOf(player, execution);
    const refused: Fact = { type: "request.refused", code: "admission_unavailable", detail: first?.evidence?.detail };
    // Its input could not be stored, or its guards gave no answer at the time.
    if (first && (rawInput === undefined || first.reason === refused.code)) return { ...refused, code: first.reason };
    // A fork keeps the input that it has inherited, unless that has just been migrated.
    const inherited = first?.workflowVersion === context.run.workflowVersion ? context.input : undefined;
    const given = { ...execution, context: { ...context, input: inherited, run: { ...context.run, rawInput } } };
    const admitting = async (): Promise<Fact> =>
      (await admission(given).catch(unless("admission_unavailable"))) ?? { ...refused, detail: undefined };
    // Admission keeps a chat's input out of the next commit if it parses to another, and the replay still needs it.
    if (context.run.chat) await player.copy.commit(null);
    const fact = await admitting();
    const input = first?.evidence?.input;
    if (fact.type !== "request.admitted" || !input || input === fact.input) return fact;
    const isSameInput = context.run.rawInput === player.tape.original?.record.context.run.rawInput;
    const again = async (): Promise<unknown> => ((await admitting()) as Fact<"request.admitted">).input;
    return isSameInput && (context.run.chat || (await isLeftToChance(fact.input, again))) ? { ...fact, input } : fact;
  }
}
