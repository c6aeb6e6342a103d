import type { LanguageModel } from "pawl";
import { reply, type ScriptedCall, type ScriptStep, scriptedModel } from "pawl/testing";
import type { Case } from "../cases.ts";
import { beforeModelCall } from "../effect-oracle.ts";
import { type Surroundings, TIMEOUT_MS, USUAL_ORDER } from "../outside.ts";
import type { Answer } from "../workflows.ts";
import { ADDRESS, SECRET, type World } from "../world.ts";
import { checkRequest, isSummary } from "./request-oracle.ts";

/** In tokens. Only the models of trees that read much have one, and they tell of it only by refusing a request. */
const WINDOW = 1_100;
const PADDING = "and so on ".repeat(70);

const OWN_CALLS = { lookup: 2, charge: 2, ship: 4, scan: 2, render: 3, pick: 1.2 };
const CALLS: Record<string, Record<string, number>> = {
  lead: { ...OWN_CALLS, middle: 18, cappedMiddle: 8, leaf: 2, cappedLeaf: 1 },
  middle: { ...OWN_CALLS, leaf: 18, cappedLeaf: 8 },
  leaf: OWN_CALLS,
};
const QUALITIES = { good: 24, sloppy: 2, large: 2, forbidden: 0.5, foreign: 0.3 };

/** The model of every run in a tree. It counts tokens as a provider would, so that a budget can be held against it. */
export class Provider {
  readonly model: LanguageModel;
  readonly #world: World;
  readonly #surroundings: Surroundings;

  constructor(world: World, surroundings: Surroundings) {
    this.#world = world;
    this.#surroundings = surroundings;
    this.model = scriptedModel((call) => this.#respond(call), { record: false });
  }

  #answer(subject: Case): Answer {
    const quality = this.#world.random.weighted<Answer["quality"]>({
      ...QUALITIES,
      unclear: subject.workflow === "leaf" ? 2 : 0,
    });
    const answer = { serial: this.#world.serial(), quality, text: `${SECRET} ${ADDRESS}` };
    subject.answers.set(answer.serial, { ...answer, source: "model" });
    return answer;
  }

  #job(name: string): [string, unknown] {
    return [name, { value: `job-${this.#world.serial()} ${SECRET}` }];
  }

  #call(subject: Case): [string, unknown] {
    const world = this.#world;
    const name = world.random.weighted(CALLS[subject.workflow] ?? CALLS.lead!);
    if (!(name in OWN_CALLS)) return this.#job(name);
    return [name, world.random.chance(0.6) ? USUAL_ORDER : { serial: world.serial(), contact: ADDRESS }];
  }

  /** A lookup gives its arguments back, so long ones make both the call and its result long. */
  #readMore(text: string): [string, unknown] {
    const { random } = this.#world;
    const [, id] = /pawl_recall with the id "(\w+)"/.exec(text) ?? [];
    if (id && random.chance(0.2)) return ["pawl_recall", { id }];
    return ["lookup", { serial: this.#world.serial(), contact: PADDING.repeat(random.pick([1, 1, 1, 3])) }];
  }

  #compose(subject: Case, call: ScriptedCall): ScriptStep {
    const { random } = this.#world;
    if (isSummary(call)) return reply.text(`Much was looked up. ${SECRET}`);
    const isFirst = subject.turns++ === 0;
    if (subject.readsMuch && !isFirst && random.chance(0.8)) return reply.calls(this.#readMore(call.text));
    if (subject.root.hasCopycats && isFirst)
      return subject.parent ? reply.call("ship", USUAL_ORDER) : reply.calls(this.#job("leaf"), this.#job("leaf"));
    const eagerness = subject.workflow === "leaf" ? 0.55 : 0.95;
    const persistence = subject.workflow === "lowCost" ? 0.4 : 0.08;
    if (!random.chance(isFirst ? eagerness : persistence)) return reply.json(this.#answer(subject));
    const count = random.pick(subject.workflow === "leaf" ? [1, 1, 1, 2] : [1, 1, 1, 2, 2, 3]);
    return reply.calls(...Array.from({ length: count }, () => this.#call(subject)));
  }

  async #respond(call: ScriptedCall): Promise<ScriptStep> {
    const world = this.#world;
    const { random, running } = world;
    const subject = world.calling!;
    const attempt = beforeModelCall(world, subject);
    if (attempt) checkRequest(world, subject, attempt, call);
    world.log(`${running.name}: ${subject.key} calls the model`);
    if (world.strikes("throttling") && random.chance(0.3)) {
      world.fault("throttling", subject.key);
      await running.sleep(random.between(1, 20));
      return reply.httpError(429, { headers: { "retry-after-ms": "100" } });
    }
    subject.used.modelCalls += 1;
    const inputTokens = Math.floor(call.text.length / 4);
    if (subject.readsMuch && subject.hasSmallWindow && inputTokens > WINDOW) {
      world.fault("request over the window", subject.key);
      const message = `prompt is too long${random.chance(0.5) ? `: ${inputTokens} tokens > ${WINDOW} maximum` : ""}`;
      return reply.httpError(400, { body: { error: { message } } });
    }
    const fate = random.weighted({ answers: attempt?.isSummary ? 4 : 40, unavailable: 1, unauthorized: 0.6 });
    const wanted = subject.root.isWordy ? Infinity : random.between(1, 50);
    const usage = { inputTokens, outputTokens: Math.min(wanted, call.options.maxOutputTokens ?? 1_000) };
    // The provider bills it whether or not anyone lives to read the reply.
    if (fate === "answers" && attempt) {
      attempt.billed = usage;
      world.log(`${subject.key} is billed ${inputTokens} + ${usage.outputTokens} tokens`);
    }
    await this.#surroundings.take(TIMEOUT_MS, "in a model call");
    if (fate !== "answers") return reply.httpError(fate === "unavailable" ? 503 : 401);
    if (attempt) attempt.reported = usage;
    return Object.assign(this.#compose(subject, call), { usage });
  }
}
