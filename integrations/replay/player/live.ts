import { invocation } from "../../../actors/invocation.ts";
import { systemClock } from "../../../base/clock.ts";
import { PawlError } from "../../../base/errors.ts";
import type { LanguageModel, ModelRequest, TokenUsage } from "../../../base/model.ts";
import { costOf } from "../../../execution/allowance.ts";
import { configScopeOf, configure } from "../../../execution/configuration.ts";
import type { ClearedRequest, LeasedExecution } from "../../../execution/execution.ts";
import { nameOf, planLimit } from "../../../execution/output-limit.ts";
import { unbind } from "../../../run/conversation/unbinding.ts";
import type { Fact } from "../../../run/events.ts";
import type { RunContext } from "../../../run/record.ts";
import { isRunByProvider } from "../../../tools/provider-tools.ts";
import { dearest } from "../../../transport/gates/dearest.ts";
import { boundOutputTokens } from "../../../transport/output-options.ts";
import { boundInputTokens } from "../../../transport/token-estimate.ts";
import type { LiveSpend } from "../report.ts";
import { Divergence } from "./divergence.ts";
import { isStandIn } from "./scratch.ts";

// The one way from a replay to a real model. Before each call the most that it can come to is set aside, so the limit
// holds however many replays share it and whatever the model writes.

const LINES = ["modelCalls", "tokens", "cost"] as const;
const SHORTEST_REPLY_TOKENS = 16;

/** Options by which a provider acts in the course of a reply, with no tool in the request. */
const ACTING_OPTIONS = /^(?:mcp_?servers|tools|plugins|container|search_?parameters|web_?search_?options)$/i;

export const nothingSpent = (): LiveSpend => ({ modelCalls: 0, tokens: 0, cost: 0 });

export function addSpend(total: LiveSpend, more: LiveSpend, sign = 1): void {
  for (const line of LINES) total[line] += sign * more[line];
}

function providerToolIn({ tools = [], providerOptions = {} }: ModelRequest): string | undefined {
  const tool = tools.find(
    ({ provider }) => provider && isRunByProvider({ type: "provider", id: provider.id } as never),
  );
  return (
    tool?.name ??
    Object.values(providerOptions)
      .flatMap(Object.keys)
      .find((name) => ACTING_OPTIONS.test(name))
  );
}

/** The request was cleared with no spending limit in mind, and perhaps for another model. So its reply is sized again. */
function replyLimitFor(
  context: RunContext,
  { request, limit: cleared }: ClearedRequest,
  model: LanguageModel,
  isBounded: boolean,
): { limit: ClearedRequest["limit"]; wanted?: number } {
  const { request: identity = "", inputTokens = 0 } = context.attempt ?? {};
  const sent = request.maxOutputTokens;
  const declared = { ...request, maxOutputTokens: cleared.isOwn ? undefined : sent };
  const limit = planLimit(context, model, declared, {
    identity,
    inputTokens,
    needsBound: isBounded || sent !== undefined,
  });
  // Less than was wanted is all that the run's budget has left.
  const room = sent !== undefined && sent !== cleared.wanted ? sent : Infinity;
  return { limit, wanted: limit.wanted && Math.min(limit.wanted, room) };
}

const overLimit = (): Divergence =>
  new Divergence("limit", "What is left of the spending limit does not cover this request.");

export class LiveModel {
  readonly spent = nothingSpent();
  /** Left out: the one that the workflow would use. */
  readonly #model: LanguageModel | undefined;
  readonly #limit: Partial<LiveSpend>;
  readonly #held = nothingSpent();
  readonly #inFlight = new Set<Promise<unknown>>();

  constructor(model: LanguageModel | undefined, limit: Partial<LiveSpend> = {}) {
    this.#model = model;
    this.#limit = limit;
  }

  #fits(most: LiveSpend): boolean {
    return LINES.every((line) => this.spent[line] + this.#held[line] + most[line] <= (this.#limit[line] ?? Infinity));
  }

  /** Sets aside what a call can come to. Its reply is shortened only once no other call has anything to give back. */
  async #hold(
    wanted: number | undefined,
    mostAt: (tokens?: number) => LiveSpend,
  ): Promise<{ tokens?: number; most: LiveSpend }> {
    while (!this.#fits(mostAt(wanted)) && this.#inFlight.size > 0) await Promise.race(this.#inFlight);
    let tokens = wanted;
    while (!this.#fits(mostAt(tokens))) {
      if (tokens === undefined || tokens <= SHORTEST_REPLY_TOKENS) throw overLimit();
      tokens = Math.max(SHORTEST_REPLY_TOKENS, Math.floor(tokens * 0.75));
    }
    return { tokens, most: mostAt(tokens) };
  }

  async #assertSendable(execution: LeasedExecution, request: ModelRequest): Promise<void> {
    const refusal = (why: string): Divergence =>
      new Divergence("request", `This request is not in the recording, and is not sent, since ${why}.`);
    const tool = providerToolIn(request);
    if (tool) throw refusal(`its provider could run "${tool}" by itself`);
    if ((await configure({ ...configScopeOf(execution), withDynamicTools: false })).overrides.byok)
      throw refusal("its tenant has a key of its own");
  }

  /** Makes the attempt that is open. */
  async call(execution: LeasedExecution, onSpent: (spent: LiveSpend) => void): Promise<Fact> {
    const cleared = execution.handoff.request as ClearedRequest;
    await this.#assertSendable(execution, cleared.request);
    const model = this.#model ?? cleared.model;
    if (isStandIn(model))
      throw new PawlError("invalid_argument", "Neither the workflow nor a harness names a model. Give one as `model`.");
    const request =
      nameOf(model) === nameOf(cleared.model)
        ? cleared.request
        : { ...cleared.request, messages: unbind(cleared.request.messages, "model"), known: undefined };

    const isBounded = this.#limit.tokens !== undefined || this.#limit.cost !== undefined;
    const { limit, wanted } = replyLimitFor(execution.context, cleared, model, isBounded);
    const inputTokens = boundInputTokens(request);
    const mostAt = (maxOutputTokens?: number): LiveSpend => {
      const outputTokens = isBounded ? boundOutputTokens({ ...request, maxOutputTokens }) : 0;
      const priced = (usage: TokenUsage): number => costOf(execution, model, usage);
      const { cost } = dearest({ inputTokens, outputTokens, estimated: true }, priced);
      return { modelCalls: 1, tokens: inputTokens + outputTokens, cost };
    };
    let hold = await this.#hold(wanted, mostAt);
    // Another replay may have been woken by the same call's end, and have come first.
    while (!this.#fits(hold.most)) hold = await this.#hold(wanted, mostAt);
    const { tokens: maxOutputTokens, most } = hold;
    execution.signal.throwIfAborted();
    addSpend(this.#held, most);

    const services = { ...execution.services, clock: systemClock, meter: undefined };
    const handoff = { request: { ...cleared, model, limit, request: { ...request, maxOutputTokens } } };
    // The run's lifetime is counted in the recording's time, and the call's timeout in today's.
    const { context, services: recorded } = execution;
    const run = { ...context.run, createdAtMs: context.run.createdAtMs + systemClock.now() - recorded.clock.now() };
    const calling = invocation({ ...execution, context: { ...context, run }, services, handoff });
    const settling = calling
      .then(spendOf, () => most)
      .then((spent) => {
        addSpend(this.#held, most, -1);
        addSpend(this.spent, spent);
        onSpent(spent);
        this.#inFlight.delete(settling);
      });
    this.#inFlight.add(settling);
    await settling;
    const fact = await calling;
    if (fact.type === "model.failed" && fact.code === "reply_cut_off" && maxOutputTokens !== wanted) throw overLimit();
    return fact;
  }
}

function spendOf(fact: Fact): LiveSpend {
  const { usage, cost } = fact as Fact<"model.replied" | "model.failed">;
  return { modelCalls: 1, tokens: usage.inputTokens + usage.outputTokens, cost };
}
