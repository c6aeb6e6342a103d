import { PawlError } from "../../base/errors.ts";
import type { LanguageModel, Message } from "../../base/model.ts";
import { allowanceFor, fundsOf } from "../../execution/allowance.ts";
import {
  accountOf,
  type ConfigScope,
  type Configuration,
  configScopeOf,
  configure,
  promptHashOf,
} from "../../execution/configuration.ts";
import { settingsOf } from "../../execution/conversation/head.ts";
import { type Actor, type Execution, timeLeftMs } from "../../execution/execution.ts";
import { nameOf } from "../../execution/output-limit.ts";
import { infoOf } from "../../execution/scope.ts";
import { historyOf } from "../../execution/thread/history.ts";
import { EARLIER_TURN } from "../../execution/thread/refusals.ts";
import { askGuards, type GuardReport, keepError } from "../../execution/user-code.ts";
import { tighten } from "../../run/budget.ts";
import { isBinding } from "../../run/checks.ts";
import { encodeJson } from "../../run/stored/encoding.ts";
import type { BreakerScope } from "../../transport/gates/breaker.ts";
import { Ticket } from "../../transport/gates/tickets.ts";
import { identify } from "./identity.ts";
import { outbound } from "./outbound.ts";
import { oversize, shrinkerOf } from "./oversize.ts";
import { type BuiltRequest, buildRequest } from "./request.ts";

// A model object holds its key out of sight, so each one that the program names counts as a credential of its own.
const credentials = new WeakMap<LanguageModel, string>();
let credentialCount = 0;

function breakerScope(model: LanguageModel, scope: ConfigScope, configuration: Configuration): BreakerScope {
  if (!configuration.overrides.model && !credentials.has(model))
    credentials.set(model, `platform:${++credentialCount}`);
  const credential = accountOf(scope, configuration) ?? credentials.get(model);
  return { provider: model.provider, model: model.modelId, credential: credential ?? "" };
}

/** Text is held back wherever a hard check, a review or a later stage could still keep it from the user. */
function isProvisional({ context, definition }: Execution, { stage, purpose }: ConfigScope): boolean {
  return (
    context.run.stream === true &&
    purpose === "answer" &&
    stage === definition.stages.at(-1) &&
    !context.policy.waiver &&
    !stage.checks.some(isBinding)
  );
}

function guardsOn(execution: Execution, messages: Message[], { purpose }: ConfigScope): Promise<GuardReport> {
  return askGuards(execution, execution.definition.options.inputGuards, "reject", (guard) =>
    guard(outbound(messages, purpose), infoOf(execution)),
  );
}

/** Whether the guards would block a turn's first request whatever its prompt was. */
async function isThreadBlocked(execution: Execution, scope: ConfigScope): Promise<boolean> {
  const { context } = execution;
  if (!execution.thread || context.conversation || scope.purpose !== "answer") return false;
  const thread = await execution.thread();
  const { messages: earlier } = await historyOf(thread, thread.baseOf(context));
  return earlier.length > 0 && (await guardsOn(execution, earlier, scope)).objection?.status === "failed";
}

/**
 * Builds the next request, waits for its turn at the limiters, and has the input guards look at it. Whether it is then
 * sent is the chart's decision.
 */
export const clearance: Actor = async (execution) => {
  const { context, services, payloads } = execution;
  const ticket = (execution.handoff.ticket = new Ticket(services.limiters));
  const scope = configScopeOf(execution);
  let configuration: Configuration;
  try {
    configuration = await configure(scope);
  } catch (error) {
    return { type: "preparation.failed", code: "config_unavailable", detail: keepError(execution, error) };
  }
  const { budget: caps, byok = false } = configuration.overrides;
  let built: BuiltRequest;
  try {
    built = await buildRequest(execution, scope, configuration);
  } catch (error) {
    if (!(error instanceof PawlError && error.code === "config_unavailable")) throw error;
    return { type: "preparation.failed", code: error.code, detail: keepError(execution, error) };
  }
  const { model, request: draft } = built;
  const oversized = await oversize(execution, configuration, built);
  if (oversized) return { ...oversized, caps };

  // The wait can be long, so it comes before the guards and the look at the balance.
  const isMetered = services.meter !== undefined && !byok;
  const breaker = breakerScope(model, scope, configuration);
  const account = isMetered && services.meter?.balance ? (context.run.tenant ?? "") : undefined;
  const needed = { account, provider: breaker, sinceMs: context.run.createdAtMs };
  const queuedAtMs = services.clock.now();
  const busy = await ticket.queue(needed, timeLeftMs(execution), execution.signal);
  const inLineMs = services.clock.now() - queuedAtMs;

  const { checks, objection } = await guardsOn(execution, draft.messages, scope);
  if (objection) {
    const cause = objection.status === "failed" && (await isThreadBlocked(execution, scope)) ? EARLIER_TURN : undefined;
    return { type: "request.blocked", ...objection.refusal, cause };
  }

  const name = nameOf(model);
  const promptHash = promptHashOf(configuration);
  const identity = await identify(execution, scope, configuration, built);
  const funds = account === undefined || busy ? undefined : await fundsOf(execution, inLineMs);
  const terms = { limits: tighten(context.limits, caps), isMetered, identity, funds };
  const { maxOutputTokens, limit, holdPrice, ...needs } = allowanceFor(execution, model, draft, terms);
  const request = { ...draft, maxOutputTokens };
  const provisional = isProvisional(execution, scope);
  const shrink = shrinkerOf(execution, configuration, built);
  execution.handoff.request = { model, request, limit, holdPrice, breaker, isProvisional: provisional, shrink };
  const settings = settingsOf(request);
  const stored = {
    entry: built.entry,
    settings: settings && payloads.putText(encodeJson(settings)),
    break: built.break,
    provisional: provisional || undefined,
  };
  const breakerOpen = !busy && services.breakers?.admit(breaker) === false;
  return {
    type: "request.built",
    caps,
    checks,
    model: name,
    request: identity,
    ...needs,
    breakerOpen,
    busy,
    promptHash: scope.purpose === "answer" ? promptHash : undefined,
    stored,
    conversation: built.conversation,
  };
};
