import { clearance } from "../../../actors/clearance/index.ts";
import { fallback } from "../../../actors/fallback.ts";
import { preparation } from "../../../actors/preparation.ts";
import { routing } from "../../../actors/routing.ts";
import { screening } from "../../../actors/screening.ts";
import { validation } from "../../../actors/validation/index.ts";
import { pause, systemClock } from "../../../base/clock.ts";
import { CallHistory } from "../../../execution/calls/history.ts";
import { ONLY_ONCE } from "../../../execution/calls/reservations.ts";
import { type LeasedExecution, stageOf } from "../../../execution/execution.ts";
import type { Fact } from "../../../run/events.ts";
import { DENIALS } from "../../../run/reasons.ts";
import type { Call, Ref } from "../../../run/record.ts";
import { callsOf } from "../../../run/turn.ts";
import { findTool } from "../../../tools/registry.ts";
import { callIn } from "./calls.ts";
import { Divergence } from "./divergence.ts";
import type { Step, Tape } from "./tape.ts";

// The actors that a replay runs: those that apply the workflow's code, and that the world can't notice. The ones that
// call a tool, the approver or the ledger are not imported anywhere in a replay. What these actors read from outside is
// put in from the recording: the context, a fallback's result, what other runs had done, and the provider's health.

/** `step` is what the run itself worked out at this point, if the replay is where the run was. */
type Rerun = (execution: LeasedExecution, tape: Tape, step: Step | undefined) => Promise<Fact>;

/**
 * A schema may give another value each time, as a random or a time default does. Where two tries differ from each other
 * as well as from the recording, the difference is no change of the code, and the recorded value stands.
 */
export async function isLeftToChance(first: unknown, again: () => Promise<unknown>): Promise<boolean> {
  await pause(systemClock, 2);
  return first !== (await again());
}

const loadsContext = ({ first }: Step): boolean =>
  first.from === "routed" && (first.facts?.context !== undefined || first.trigger === "preparation.failed");

/** The tapes' steps whose context has been given out. */
const loaded = new WeakSet<Step>();

const prepare: Rerun = async (execution, tape, step) => {
  const { context, definition, payloads } = execution;
  const route = stageOf(execution).routes.find(({ name }) => name === context.route?.name);
  if (context.package || !definition.options.context || route?.owner !== undefined) return preparation(execution);

  const fits = (each: Step): boolean => loadsContext(each) && !loaded.has(each) && each.first.route === route?.name;
  const source = step && fits(step) ? step : tape.steps.find(fits);
  if (!source && step?.first.trigger === "actor.faulted") return { type: "actor.faulted", ...step.first.evidence };
  if (!source)
    throw new Divergence("context", "The context has to be loaded, and the recording has none for this point.");
  loaded.add(source);
  const { facts, evidence, context: id = "", reason, fingerprint } = source.first;
  if (!facts?.context) {
    const code = reason === "context_incomplete" ? reason : "context_unavailable";
    return { type: "preparation.failed", code, ...evidence, fingerprint, packageId: id || undefined };
  }
  const read = async (ref?: Ref): Promise<unknown> => ref && payloads.get(ref);
  const recorded = { id, data: await read(facts.context), provenance: await read(evidence?.provenance) };
  const options = { ...definition.options, context: () => recorded };
  return preparation({ ...execution, definition: { ...definition, options } });
};

/** The model, the tools or a file could not be had at the time. */
function outageIn(step: Step | undefined): Fact | undefined {
  if (step?.first.trigger !== "preparation.failed") return undefined;
  return { type: "preparation.failed", code: "config_unavailable", detail: step.first.evidence?.detail };
}

const clear: Rerun = async (execution, _, step) => {
  const fact = outageIn(step) ?? (await clearance(execution));
  execution.handoff.ticket?.leave();
  if (fact.type !== "request.built") return fact;
  return { ...fact, busy: step?.first.facts?.busy, breakerOpen: step?.first.transition === "tripBreaker" };
};

const verdictsIn = (fact: Fact): Fact<"calls.screened">["verdicts"] =>
  fact.type === "calls.screened" ? fact.verdicts : [];

async function screenWithRecordedChance(execution: LeasedExecution, tape: Tape): Promise<Fact> {
  const { context } = execution;
  const fact = await screening(execution);
  const argsIn = (screened: Fact, { id }: Call): Ref | undefined =>
    verdictsIn(screened).find(({ callId }) => callId === id)?.args;
  const recordedFor = ({ id, input, args }: Call): Ref | undefined =>
    args === undefined && tape.calls.get(id)?.input === input ? tape.calls.get(id)?.args : undefined;
  const odd = callsOf(context).filter(
    (call) => argsIn(fact, call) && (recordedFor(call) ?? argsIn(fact, call)) !== argsIn(fact, call),
  );
  const oddArgsIn = (screened: Fact): string => odd.map((call) => argsIn(screened, call)).join();
  if (!context.turn || odd.length === 0) return fact;
  if (!(await isLeftToChance(oddArgsIn(fact), async () => oddArgsIn(await screening(execution))))) return fact;
  const calls = callsOf(context).map((call) => (odd.includes(call) ? { ...call, args: recordedFor(call) } : call));
  return screening({ ...execution, context: { ...context, turn: { ...context.turn, calls } } });
}

/** A call that another run had already made, or asked for, is denied as it was, if its tool still minds repeats. */
const screen: Rerun = async (execution, tape, step) => {
  const fact = outageIn(step) ?? (await screenWithRecordedChance(execution, tape));
  if (fact.type !== "calls.screened" || !step) return fact;
  const history = await CallHistory.of(execution);
  let hasDenied = false;
  for (const [at, verdict] of fact.verdicts.entries()) {
    const { callId, tool, risk, gated, args, fingerprint, checks } = verdict;
    const recorded = tape.calls.get(callId);
    const isSame = recorded?.tool === tool && recorded.args === args && callIn(step, callId)?.status === "denied";
    // The screening took the call before this one to have its name, and that call has now been denied.
    if (hasDenied && isSame && recorded.denial === "earlier_call_failed" && verdict.denial === "duplicate_call")
      fact.verdicts[at] = { ...verdict, denial: recorded.denial, detail: undefined, repeat: false };
    if (!isSame || recorded.denial !== "duplicate_call" || !gated || verdict.denial === "guardrail_blocked") continue;
    const { result: detail, denial } = recorded;
    const { once, repeatable } = findTool(execution.handoff.tools ?? [], tool) ?? {};
    const wasForName = detail !== undefined && (await execution.payloads.get<string>(detail)).includes(ONLY_ONCE);
    if (wasForName ? !once : repeatable) continue;
    const call = {
      ...(callsOf(execution.context).find(({ id }) => id === callId) as Call),
      tool,
      risk,
      args,
      fingerprint,
    };
    const repeat = history.isRepeat(call, { status: "denied", denial, result: detail });
    fact.verdicts[at] = { callId, tool, risk, gated, args, fingerprint, checks, denial, detail, repeat };
    hasDenied = true;
  }
  return fact;
};

const valueIn = (fact: Fact): Ref | undefined => (fact.type === "candidate.checked" ? fact.value : undefined);

const validate: Rerun = async (execution, tape, step) => {
  const { context, payloads } = execution;
  const fact = await validation(execution);
  // The step before has the reply as its candidate, or the value that judges are being asked about.
  const isSameCandidate =
    step && tape.steps[step.at - 1]?.events.at(-1)?.candidate === (context.candidate ?? context.reply);
  if (fact.type !== "candidate.checked" || !isSameCandidate) return fact;
  const { evidence: { value, detail } = {}, checks = [], reason, fingerprint } = step.first;

  const wasTaken =
    reason === "plan_blocked" && detail && (await payloads.get<string>(detail)).includes(DENIALS.duplicate_call);
  if (wasTaken && fact.terms?.plan) return { type: "candidate.checked", checks, value, detail, fingerprint };
  if (!value || !fact.value || value === fact.value) return fact;
  if (!(await isLeftToChance(fact.value, async () => valueIn(await validation(execution))))) return fact;
  return validation({ ...execution, context: { ...context, opinions: context.opinions ?? [], candidate: value } });
};

/** A fallback's `run` may call a model or a service, so it is never called. A fallback's workflow is a child like any. */
const fallBack: Rerun = async (execution, tape) => {
  const { context, definition } = execution;
  if (definition.options.fallback?.workflow) return fallback(execution);
  const { trigger, evidence } = tape.steps.find(({ first }) => first.trigger.startsWith("fallback."))?.first ?? {};
  const [before, after] = [tape.original?.record.context.origin?.code, context.origin?.code];
  if (trigger === "fallback.produced" && before === after) return { type: trigger, value: evidence?.value ?? "" };
  if (trigger === "fallback.failed" && before === after) return { type: trigger, detail: evidence?.detail };
  throw new Divergence("tool", `The recording has no result of the fallback's \`run\` for the reason ${after}.`);
};

export const OWN_CODE = {
  routing: (execution) => routing(execution),
  preparation: prepare,
  clearance: clear,
  validation: validate,
  fallback: fallBack,
  screening: screen,
} satisfies Record<string, Rerun>;
