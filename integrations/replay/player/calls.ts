import { CallHistory } from "../../../execution/calls/history.ts";
import { argsOf } from "../../../execution/calls/reports.ts";
import type { Execution, LeasedExecution } from "../../../execution/execution.ts";
import type { AuditedCall } from "../../../run/control-event.ts";
import type { CallOutcome, HandedOff } from "../../../run/events.ts";
import type { Call, Need } from "../../../run/record.ts";
import { callsWith, isWrite } from "../../../run/turn.ts";
import { findTool } from "../../../tools/registry.ts";
import { contrastOf, Divergence } from "./divergence.ts";
import { firstUnused, type Outcome, type Step, type Tape } from "./tape.ts";

// The tool calls of a recording, looked up by their tool and arguments. Nothing here has a tool's code.

const keyOf = ({ tool, args }: Call): string => `${args} ${tool}`;

/** What a step's own trigger did to a call, before the edges that followed. */
export function callIn({ events }: Step, id?: string): AuditedCall | undefined {
  const own = events.findIndex(({ kind }, at) => at > 0 && kind === "transition");
  return events.slice(1, own === -1 ? undefined : own).find(({ call }) => call && call.id === (id ?? call.id))?.call;
}

/** Whether a ledger that held the one would have held the other. */
function isCoveredBy(need: Need, held: Need): boolean {
  const isSame = need.account === held.account && need.windowMs === held.windowMs;
  return isSame && need.amount <= held.amount && need.most >= held.most;
}

export class RecordedCalls {
  readonly #tape: Tape;
  /** Those that were dispatched or reserved for, by tool and arguments. */
  readonly #byKey = new Map<string, Call[]>();
  readonly #dispatches: Map<string, Step[]>;
  readonly #outcomes: Map<string, Step[]>;
  readonly #reservations: Map<string, Step[]>;
  /** For a recorded call's id, that of the replay's call which stands for it. */
  readonly #standIns = new Map<string, string>();

  constructor(tape: Tape) {
    this.#tape = tape;
    const idsIn = ({ events }: Step, statuses: string[]): string[] =>
      events.flatMap(({ call }) => (call && statuses.includes(call.status) ? call.id : []));
    this.#dispatches = tape.indexBy((step) => idsIn(step, ["running", "pending"]));
    this.#outcomes = tape.indexBy((step) =>
      step.first.trigger === "calls.settled"
        ? idsIn(step, ["succeeded", "failed", "unknown", "pending"]).filter((id) => callIn(step, id))
        : undefined,
    );
    this.#reservations = tape.indexBy(({ first }) => first.facts?.reservation?.callId);
    for (const call of tape.calls.values()) {
      if (tape.isInherited(call)) this.pair(call, call);
      if (call.dispatches) this.#byKey.set(keyOf(call), [...(this.#byKey.get(keyOf(call)) ?? []), call]);
    }
  }

  standInFor(recordedId: string): string | undefined {
    return this.#standIns.get(recordedId);
  }

  pair(recorded: Call, call: Call): void {
    this.#standIns.set(recorded.id, call.id);
  }

  /** A read that is made more often than it was gives its last result again. A write happens only as often as it did. */
  counterpartOf(call: Call): Call | undefined {
    const twins = this.#byKey.get(keyOf(call)) ?? [];
    const free = twins.filter(({ id }) => !this.#standIns.has(id));
    const paired = twins.find(({ id }) => this.#standIns.get(id) === call.id);
    const found = paired ?? free.find(({ id }) => id === call.id) ?? free[0];
    if (found) this.pair(found, call);
    return found ?? (isWrite(call) || call.deferral ? undefined : twins.at(-1));
  }

  /** Pairs a call that has just started, and moves the tape's mark there. */
  async follow(execution: Execution, call: Call): Promise<void> {
    const recorded = this.counterpartOf(call);
    if (!recorded || !recorded.deferral !== !call.deferral || recorded.child)
      throw await this.#unrecorded(execution, call);
    const [dispatch] = this.#dispatches.get(recorded.id) ?? [];
    if (dispatch) this.#tape.pass(dispatch);
  }

  async #unrecorded(execution: Execution, call: Call): Promise<Divergence> {
    const calls = [...this.#tape.calls.values()];
    const nearest = calls.find(
      ({ id, tool, dispatches }) => tool === call.tool && dispatches && !this.#standIns.has(id),
    );
    const args = await argsOf(execution, call);
    const contrast = nearest && contrastOf({ args: await argsOf(execution, nearest) }, { args });
    const message = `The recording has no result for this call of ${call.tool}.`;
    return new Divergence("tool", message, contrast ?? contrastOf({}, { args }));
  }

  /** The outcomes of the calls that are running, and the latest step that had one. */
  async settle(execution: LeasedExecution): Promise<Outcome> {
    const history = await CallHistory.of(execution);
    const found: { step: Step; outcome: CallOutcome | HandedOff }[] = [];
    for (const call of callsWith(execution.context, "running")) {
      const recorded = this.counterpartOf(call);
      const steps = this.#outcomes.get(recorded?.id ?? "");
      const step = firstUnused(steps) ?? (call.dispatches === 1 || !isWrite(call) ? steps?.at(-1) : undefined);
      const { status, refs } = (step && callIn(step, recorded?.id)) ?? {};
      if (!step || !status || status === "running" || status === "denied")
        throw await this.#unrecorded(execution, call);
      if (status === "pending") {
        found.push({ step, outcome: { callId: call.id, status } });
        continue;
      }
      const outcome = { callId: call.id, status, result: refs?.result };
      const mayRepeat = status !== "unknown" && !findTool(execution.handoff.tools ?? [], call.tool)?.repeatable;
      const shown = status === "succeeded" ? recorded?.shown : undefined;
      found.push({ step, outcome: { ...outcome, shown, repeat: mayRepeat && history.isRepeat(call, outcome) } });
    }
    const steps = found.map(({ step }) => this.#tape.use(step)).sort((a, b) => a.at - b.at);
    return { fact: { type: "calls.settled", outcomes: found.map(({ outcome }) => outcome) }, step: steps.at(-1) };
  }

  /** What the ledger said to this call. A rule without a cap asks it nothing. */
  reserve(call: Call): Outcome {
    const { needs = [] } = call;
    const isForSameThing = ({ first }: Step): boolean =>
      needs.every(({ account }) => first.facts?.reservation?.needs.some((held) => held.account === account));
    const ids = [call.id, ...(this.#byKey.get(keyOf(call)) ?? []).map(({ id }) => id)];
    const step = firstUnused(ids.flatMap((id) => this.#reservations.get(id) ?? []).filter(isForSameThing));
    const { needs: asked = [], outcome = "held" } = step?.first.facts?.reservation ?? {};
    const isNeeded = outcome === "duplicate" ? "once" : "cap";
    const stands =
      outcome === "held"
        ? needs.every((need) => asked.some((held) => isCoveredBy(need, held)))
        : needs.some((need) => need.kind === isNeeded && asked.some((refused) => isCoveredBy(refused, need)));
    if (!stands && needs.length > 0)
      throw new Divergence(
        "reservation",
        `The recording does not say whether this call of ${call.tool} would get past its \`once\` or its cap.`,
      );
    if (step) this.#tape.use(step);
    const detail = step?.first.evidence?.detail;
    return { fact: { type: "call.reserved", ...(stands ? { outcome, detail } : { outcome: "held" }) }, step };
  }
}
