import { type Completion, ToolFailure } from "pawl";
import type { DeferredRun, ToolRun } from "../../../tools/tool.ts";
import type { Case, Job } from "../cases.ts";
import { beforeToolCall, beforeWrite } from "../effect-oracle.ts";
import type { Surroundings } from "../outside.ts";
import type { Desk, People } from "../people.ts";
import { TOOL_MS } from "../workflows.ts";
import { ADDRESS, type World } from "../world.ts";
import { checkTwins } from "./tree-oracle.ts";
import { COMPLETION_MS, type TreeOutside } from "./workflows.ts";

const MALFORMED = [{ output: { job: "soon" } }, {}, { output: { job: 1 }, error: "Both." }, { error: "" }];

/** One digit of the secret is changed, or the secret is put to another call of the run. */
function forge(token: string, isForAnother: boolean): string {
  if (isForAnother) return token.replace(/_c(\d+)_/, (_, number) => `_c${Number(number) + 1}_`);
  return token.slice(0, -1) + (token.endsWith("0") ? "1" : "0");
}

/** What stands behind a tree's tools. Some of it takes a job and calls back, as a webhook would. */
export class Services implements TreeOutside {
  readonly #world: World;
  readonly #surroundings: Surroundings;
  readonly #people: People;

  constructor(world: World, surroundings: Surroundings, people: People) {
    this.#world = world;
    this.#surroundings = surroundings;
    this.#people = people;
  }

  read(args: unknown, run: ToolRun): Promise<unknown> {
    return this.#surroundings.read(args, run);
  }

  write(name: string, args: unknown, run: ToolRun): Promise<unknown> {
    const writing = this.#surroundings.write(name, args, run);
    checkTwins(this.#world, run);
    return writing;
  }

  guard(purpose: string): boolean | Promise<boolean> {
    if (purpose === "summary" && this.#world.random.chance(0.1)) return false;
    return this.#world.random.chance(0.05) ? this.#surroundings.ponder().then(() => true) : true;
  }

  evidence(runId: string): undefined {
    if (!this.#world.random.chance(0.1)) return;
    this.#world.cases.ofRun(runId)!.hasFaultyCode = true;
    throw new Error(`No file on ${ADDRESS}`);
  }

  moreTools(): Record<string, never> {
    if (this.#world.isStormy && this.#world.random.chance(0.015)) throw new Error("The tool server is away.");
    return {};
  }

  async submit(name: string, args: unknown, run: DeferredRun): Promise<void> {
    const world = this.#world;
    const subject = world.cases.ofRun(run.runId)!;
    const write = name === "render" ? beforeWrite(world, name, args, run) : void beforeToolCall(world, run);
    const fate = world.random.weighted({ takes: 16, declines: 1, "throws before": 1, "throws after": 1.5 });
    world.log(`${world.running.name}: ${subject.key} ${run.callId} ${name} ${fate}`);
    if (fate === "takes" || fate === "throws after") {
      const job = this.take(subject, run.callId, run.token);
      if (write) write.happened = job.succeeds;
      checkTwins(world, run);
    }
    await this.#surroundings.take(TOOL_MS, write ? "in a write" : "in a read", false);
    if (fate === "declines") throw new ToolFailure("Declined.");
    if (fate !== "takes") throw new Error(`The line dropped while sending ${run.token}.`);
  }

  /** Takes a job, and settles how and when it is going to be reported. A job that comes again is not done again. */
  take(subject: Case, callId: string, token: string): Job {
    const world = this.#world;
    const { random } = world;
    const known = subject.jobs.get(callId);
    if (known) {
      world.count("job submitted again");
      world.check("token", known.token === token, `${subject.key}: ${callId} has had two tokens`);
      return known;
    }
    const complete = (harness: Desk) => this.#complete(harness, subject, callId, job);
    const report = () => this.#people.visit(40, complete);
    const job: Job = { token, succeeds: random.chance(0.85), report, answers: [] };
    subject.jobs.set(callId, job);
    const timing = random.weighted({ early: 3, "in time": 9, late: 3, never: 1 });
    world.fault(`completion ${timing}`, `${subject.key} ${callId}`);
    const afterMs = { early: 0, "in time": random.between(50, 600), late: COMPLETION_MS + random.between(-50, 1_500) };
    if (timing !== "never") this.#people.visit(3, complete, afterMs[timing]);
    if (timing !== "never" && random.chance(0.25)) {
      world.fault("completion repeated", `${subject.key} ${callId}`);
      this.#people.visit(random.pick([3, 600]), complete, afterMs[timing]);
    }
    if (random.chance(0.25)) this.#people.visit(100, (harness) => this.#garble(harness, subject, job));
    if (random.chance(0.4)) this.#people.visit(100, (harness) => this.#forge(harness, subject, job));
    return job;
  }

  /** The output quotes the token, as a careless webhook's would. */
  async #complete(harness: Desk, subject: Case, callId: string, job: Job): Promise<void> {
    const world = this.#world;
    const name = `${subject.key}: ${callId}`;
    job.isSent = true;
    const answer = await harness
      .complete(job.token, job.succeeds ? { output: { job: 1, echo: job.token } } : { error: `No ${job.token}.` })
      .catch((error) => (error.code === "config_unavailable" ? undefined : Promise.reject(error)));
    if (!answer) return;
    world.fault(`completion answered ${answer}`, name);
    world.check("token", answer !== "invalid" && answer !== "not_found", `${name} has a sound completion ${answer}`);
    world.check("token", answer !== "recorded" || !job.answers.includes(answer), `${name} was "recorded" twice`);
    world.check("token", answer !== "recorded" || job.isCommitted, `${name} was "recorded", and is not stored`);
    const { status = "" } = subject.events.findLast(({ call }) => call?.id === callId)?.call ?? {};
    const isOpen = !subject.hasEnded && (status === "running" || status === "pending");
    world.check("token", !isOpen, `${name} is still open after a completion that was answered "${answer}"`);
    job.answers.push(answer);
  }

  async #garble(harness: Desk, { key }: Case, { token }: Job): Promise<void> {
    const world = this.#world;
    const answer = await harness
      .complete(token, world.random.pick(MALFORMED) as Completion)
      .catch((error) => (error.code === "config_unavailable" ? undefined : Promise.reject(error)));
    if (answer) world.fault(`malformed completion ${answer}`, key);
    world.check("token", answer !== "recorded", `${key} took a malformed completion`);
  }

  async #forge(harness: Desk, { key, tenant }: Case, { token }: Job): Promise<void> {
    const world = this.#world;
    const completion = { output: { job: 2 } };
    const answer = await (world.random.chance(0.3)
      ? harness.as({ tenant: `not ${tenant}`, actor: "requester" }).complete(token, completion)
      : harness.complete(forge(token, world.random.chance(0.5)), completion));
    world.fault("forged completion", key);
    world.check("token", answer === "not_found", `${key}: a forged completion was answered "${answer}"`);
  }
}
