import { type ApprovalRequest, type Approver, type LanguageModel, ToolFailure } from "pawl";
import { reply, type ScriptedCall, type ScriptStep, scriptedModel } from "pawl/testing";
import type { ToolRun, TransactionalRun } from "../../tools/tool.ts";
import type { Case } from "./cases.ts";
import { beforeModelCall, beforeToolCall, beforeWrite } from "./effect-oracle.ts";
import { Bank } from "./transactions.ts";
import { type Answer, type Outside, TOOL_MS } from "./workflows.ts";
import { ADDRESS, SECRET, type World } from "./world.ts";

export const TIMEOUT_MS = 1_800;

/** What the turns of a thread ask for again and again. */
export const USUAL_ORDER = { serial: 0, contact: ADDRESS };

const CALLS = { lookup: 4, charge: 4, ship: 4, refund: 3, missing: 0.3 };
/** `refund` has every rule. */
const RULED_CALLS = { lookup: 2, charge: 4, ship: 2, refund: 8, missing: 0.3 };

const QUALITIES = { good: 10, sloppy: 6, large: 5, forbidden: 1, throws: 0.4, hangs: 0.3, foreign: 0.5 };
const FURTHER_QUALITIES: Record<string, object> = {
  extract: { sloppy: 14, stale: 3, unclear: 3 },
  triage: { misrouted: 4, sloppy: 12 },
  plan: { large: 14 },
};

/** The provider, the tools' services and the approver. They answer by the seed, and log what really happened. */
export class Surroundings implements Outside {
  readonly #world: World;
  readonly model: LanguageModel;
  readonly bank: Bank;

  constructor(world: World) {
    this.#world = world;
    this.bank = new Bank(world, this);
    this.model = scriptedModel((call) => this.#respond(call), { record: false });
  }

  /** Mostly quick, sometimes longer than a lease, and now and then past `limitMs`. */
  take(limitMs: number, moment: string, isDear = moment === "in a write"): Promise<void> {
    const { random, running } = this.#world;
    // Writes and dear calls are few, and most hangs on them, so they get more than their share of trouble.
    const trouble = isDear ? 4 : 1;
    const pace = random.weighted({ quick: 20, slow: 3, late: 1.5 * trouble });
    for (let left = trouble; left > 0; left--) running.tempt(moment);
    return running.sleep(
      pace === "late" ? limitMs + random.between(1, 800) : random.between(1, pace === "slow" ? 1_000 : 80),
    );
  }

  #answer(subject: Case, source: "model" | "fallback"): Answer {
    const { random } = this.#world;
    const earlier = [...subject.answers.values()].at(-1);
    if (earlier?.source === source && random.chance(0.15))
      return { serial: earlier.serial, quality: earlier.quality, text: earlier.text };
    const quality = random.weighted<Answer["quality"]>(
      source === "model"
        ? { ...QUALITIES, ...FURTHER_QUALITIES[subject.workflow] }
        : { good: 4, large: 2, forbidden: 2, throws: 1 },
    );
    const answer = { serial: this.#world.serial(), quality, text: `${SECRET} ${ADDRESS}` };
    subject.answers.set(answer.serial, { ...answer, source });
    return answer;
  }

  #compose(subject: Case, prompt: string, hasTools: boolean): ScriptStep {
    const { random } = this.#world;
    if (prompt.startsWith("Pick the route"))
      return reply.json({ route: random.weighted({ billing: 5, bugs: 5, people: 1, "(unclear)": 4 }) });
    if (prompt.startsWith("Judge whether")) {
      const pass = random.chance(0.7);
      if (pass) subject.answers.get(Number(/"serial":(\d+)/.exec(prompt)?.[1]))!.isJudgedWell = true;
      return reply.json({ pass, reason: SECRET });
    }
    if (!hasTools || !random.chance(subject.dispatches.size === 0 ? 0.9 : 0.35))
      return random.chance(0.04) ? reply.text(SECRET) : reply.json(this.#answer(subject, "model"));
    // Behind a call that waits for a person, few would reach the cap.
    if (subject.workflow === "ruled" && !subject.chat && random.chance(0.3))
      return reply.call("charge", { serial: this.#world.serial(), contact: ADDRESS });
    const call = (): [string, unknown] => [
      random.weighted(subject.workflow === "ruled" ? RULED_CALLS : CALLS),
      random.chance(subject.chat ? 0.7 : 0.2) ? USUAL_ORDER : { serial: this.#world.serial(), contact: ADDRESS },
    ];
    return reply.calls(...Array.from({ length: random.between(1, 3) }, call));
  }

  async #respond(call: ScriptedCall): Promise<ScriptStep> {
    const world = this.#world;
    // A request in a thread names many runs, and that of a run which resumes does not end with its own.
    const subject = world.calling?.chat ? world.calling : world.cases.namedIn(call.text);
    const attempt = beforeModelCall(world, subject);
    if (attempt?.outlook) subject.chat?.checkRequest(subject, attempt.outlook, call.prompt);
    world.log(`${world.running.name}: ${subject.key} calls the model`);
    if (world.strikes("throttling")) {
      world.fault("throttling", subject.key);
      const waitMs = world.random.pick([undefined, 100, 2_500]);
      await world.running.sleep(world.random.between(1, 20));
      return reply.httpError(429, { headers: waitMs ? { "retry-after-ms": `${waitMs}` } : {} });
    }
    await this.take(TIMEOUT_MS, "in a model call", subject.isWordy);
    const fate = world.random.weighted({ answers: 30, unavailable: 2, unauthorized: 0.4, cutOff: 1 });
    if (fate === "unavailable" || fate === "unauthorized")
      return reply.httpError(fate === "unavailable" ? 503 : 401, { body: { error: `Ask ${ADDRESS}` } });
    // No two replies cost the same, so a charge shows which one it is for.
    const wanted = subject.isWordy ? Infinity : world.random.between(1, 50);
    const usage = { inputTokens: 100 + world.serial(), outputTokens: Math.min(wanted, call.options.maxOutputTokens!) };
    if (attempt) attempt.reported = usage;
    const step = fate === "cutOff" ? reply.cutOff("{") : this.#compose(subject, call.text, call.tools.length > 0);
    return Object.assign(step, { usage });
  }

  async work(input: string): Promise<void> {
    const world = this.#world;
    const fate = world.random.weighted({ instant: 20, slow: 8, throws: 1 });
    if (fate === "instant") return;
    world.cases.namedIn(input).hasFaultyCode = true;
    if (fate === "throws") throw new Error(`No file on ${ADDRESS}`);
    await this.take(TIMEOUT_MS, "in user code");
  }

  lookUp(): true {
    if (this.#world.random.chance(0.05)) throw new Error(`No line to ${ADDRESS}`);
    return true;
  }

  ponder(): Promise<void> {
    const { random, running } = this.#world;
    return running.sleep(random.between(1, 300));
  }

  async fallback(input: string): Promise<Answer> {
    await this.work(input);
    return this.#answer(this.#world.cases.namedIn(input), "fallback");
  }

  planned(serial: number): typeof USUAL_ORDER {
    return this.#world.cases.all[0]?.chat ? USUAL_ORDER : { serial, contact: "none" };
  }

  async read(args: unknown, run: ToolRun): Promise<unknown> {
    beforeToolCall(this.#world, run);
    await this.take(TOOL_MS, "in a read");
    if (this.#world.random.chance(0.1)) throw new Error(`No file on ${ADDRESS}`);
    return args;
  }

  write(name: string, args: unknown, run: ToolRun | TransactionalRun): Promise<unknown> {
    const { writes } = this.#world.running;
    writes.add(run);
    const writing = "tx" in run ? this.bank.transact(name, args, run) : this.#write(name, args, run);
    return writing.finally(() => writes.delete(run));
  }

  async #write(name: string, args: unknown, run: ToolRun): Promise<unknown> {
    const world = this.#world;
    const { running } = world;
    const write = beforeWrite(world, name, args, run);
    const fate = world.random.weighted({ succeeds: 14, declines: 1.5, "throws before": 3.5, "throws after": 2 });
    write.happened ||= fate === "succeeds" || fate === "throws after";
    const subject = world.cases.ofRun(run.runId);
    world.log(`${running.name}: ${subject?.key} ${run.callId} ${name} ${fate}`);
    subject?.chat?.checkWrite(subject, run.callId);
    await this.take(TOOL_MS, "in a write");
    if (fate === "declines") throw new ToolFailure("Declined.");
    if (fate !== "succeeds") throw new Error(`The line to ${ADDRESS} dropped.`);
    write.told.push(running);
    return { done: args };
  }

  readonly approver = async (request: ApprovalRequest): Promise<Awaited<ReturnType<Approver>>> => {
    const world = this.#world;
    const subject = world.cases.ofRun(request.runId);
    world.check("G1", subject?.requestIds.has(request.id), "a request was announced that is not committed");
    world.inbox.checkAsked(request);
    await this.take(TIMEOUT_MS, "in the approver");
    // Transactions and shifts are put to the test by writes, so more of them are approved at once.
    const person = world.hasTransactions || world.host ? 60 : 6;
    const answer = world.random.weighted({ pending: 12, person, approve: 4, unavailable: 0.4, throws: 0.4 });
    if (answer === "throws") throw new Error(`No chat with ${ADDRESS}`);
    if (answer === "pending" || answer === "unavailable") return answer;
    const id = answer === "person" ? `reviewer-${world.serial()}` : "policy";
    const needsPerson = request.role === "manager" || request.duplicateOf !== undefined;
    const flaw = id === "policy" && needsPerson ? "from a standing policy, at a gate for people" : undefined;
    subject?.verdicts.set(`${request.id} ${id}`, { decision: "approve", saw: request, flaw });
    if (answer === "approve") return answer;
    return { decision: "approve", reviewer: { id, roles: [request.role ?? ""], tenant: request.tenant } };
  };
}
