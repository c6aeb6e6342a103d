import type { ApprovalRequest, Commit, ControlEvent, PawlError, Shift } from "pawl";
import type { Case } from "./cases.ts";
import { checkError, checkTold } from "./effect-oracle.ts";
import type { Process } from "./process.ts";
import { ADDRESS, MOST_SKEW_MS, SECRET, TENANTS, type World } from "./world.ts";

/** A harness, or a shift of one. */
export type Desk = Omit<Shift, "finish">;

const TEXT = `${SECRET} ${ADDRESS}`;

/** Requesters, reviewers and an operator. They use the public API, on whichever process they happen to reach. */
export class People {
  readonly #world: World;

  constructor(world: World) {
    this.#world = world;
  }

  visit(withinMs: number, act: (harness: Desk, process: Process) => Promise<unknown>, afterMs = 0): void {
    const world = this.#world;
    const arrive = (): void => {
      if (world.processes.length === 0 && !world.host) return void world.scheduler.after(100, arrive);
      world.underWay -= 1;
      if (world.host) return world.host.serve(act);
      const process = world.random.pick(world.processes);
      process.deliver(0, () => void act(process.harness, process).catch((error) => checkError(world, error)));
    };
    world.underWay += 1;
    world.scheduler.after(afterMs + world.random.between(0, withinMs), arrive);
  }

  /** Nobody knows whether a request arrived, so it is sent again until its run exists, and sometimes after. */
  request(subject: Case, withinMs: number): void {
    const { random, scheduler } = this.#world;
    const copies = random.pick([1, 1, 2, 3]);
    if (copies > 1) this.#world.count("concurrent keyed starts");
    scheduler.after(withinMs, () => {
      for (let copy = 0; copy < copies; copy++)
        this.visit(random.pick([3, 3, 400]), (harness) => this.#start(harness, subject));
      scheduler.after(1_000, () => subject.record || this.request(subject, 0));
    });
  }

  async #start(harness: Desk, subject: Case): Promise<void> {
    const world = this.#world;
    const { key, tenant, actor, workflow, chat, supersedes } = subject;
    const view = harness.as({ tenant, actor });
    const options = { key, correlationId: key, thread: chat?.id, supersedes: supersedes?.runId };
    const call = [workflow, `${key} ${TEXT}`, options] as const;
    if (world.random.chance(0.5)) return checkTold(world, subject, await view.run(...call));
    const { runId } = await view.start(...call);
    world.check("G1", runId === subject.runId, `${key} was reported started, and is not stored`);
    if (world.random.chance(0.2)) checkTold(world, subject, await view.wait(runId));
  }

  /** People hear of a run by its commits, as if from a perfect notification. */
  react(subject: Case, events: ControlEvent[], commit: Commit): void {
    const { random } = this.#world;
    const times = (counts: number[], withinMs: number, act: (harness: Desk, process: Process) => Promise<unknown>) => {
      for (let left = random.pick(counts); left > 0; left--) this.visit(withinMs, act);
    };
    const hasEntered = (state: string) => subject.state === state && events.some(({ from }) => from !== state);
    for (const { id } of commit.opened)
      times([0, 1, 1, 1, 1, 2], random.pick([60, 300, 900]), (harness) => this.#review(harness, subject, id));
    if (hasEntered("awaitingClarification"))
      times([0, 1, 1, 2], 1_700, (harness) => harness.answer(this.#addressOf(subject), random.pick(["billing", TEXT])));
    if (hasEntered("awaitingReconciliation"))
      times([0, 1, 1, 1, 2], 1_500, (harness, process) => this.#reconcile(harness, process, subject));
    if (random.chance(subject.hasEnded ? 0.1 : subject.state === "dispatching" ? 0.07 : 0.015))
      times([1, 1, 2], 80, (harness) => this.#cancel(harness, subject));
    if (random.chance(0.02)) this.visit(100, (harness) => this.#stray(harness, subject));
  }

  /** A child is reached by its own id, or through its root. */
  #addressOf({ runId, parent, root }: Case): string {
    return parent && this.#world.random.chance(0.5) ? root.runId : runId;
  }

  async #cancel(harness: Desk, subject: Case): Promise<void> {
    this.#world.fault(subject.parent ? "cancellation of a child" : "cancellation", subject.key);
    subject.hasBeenCancelled = true;
    checkTold(this.#world, subject, await harness.cancel(subject.runId, { note: TEXT }));
  }

  /** A user of the other tenant, with every role, who has got hold of the run's id. */
  async #stray(harness: Desk, { runId, tenant, key, actor }: Case): Promise<void> {
    const world = this.#world;
    const view = harness.as({ tenant: TENANTS.find((other) => other !== tenant), actor, roles: ["admin", "manager"] });
    world.fault("call from another tenant", key);
    const listed = [...(await view.runs.list()), ...(await view.approvals.list())];
    world.check("G10", !listed.some((row) => row.runId === runId), `${key} is listed for another tenant`);
    const asking: Promise<unknown> = view[world.random.pick(["get", "history", "cancel"] as const)](runId);
    const error = await asking.then(
      () => undefined,
      (thrown: PawlError) => thrown,
    );
    world.check("G10", error, `${key} was found by another tenant`);
    if (error && error.code !== "run_not_found") throw error;
  }

  async #review(harness: Desk, subject: Case, id: string): Promise<void> {
    const { random } = this.#world;
    const request = (await harness.approvals.list({ runId: this.#addressOf(subject) })).find(
      (listed) => listed.id === id,
    );
    if (!request) return;
    const reviewers = random.pick([1, 1, 2, 3]);
    if (reviewers > 1) this.#world.count("concurrent decisions");
    const withinMs = random.weighted({ prompt: 8, tardy: 1 }) === "prompt" ? 15 : 3_000;
    for (let left = reviewers; left > 0; left--) this.visit(withinMs, (other) => this.#decide(other, subject, request));
  }

  async #decide(harness: Desk, subject: Case, saw: ApprovalRequest): Promise<void> {
    const world = this.#world;
    const { random } = world;
    const decision = random.weighted({ approve: 14, reject: 1.5, revise: 2, transfer: 0.7 });
    const kind = random.weighted({
      sound: 20,
      "with another digest": 1,
      "without the role": 1,
      "from the requester": 1,
      "from another tenant": 1,
    });
    const reviewer = {
      id: kind === "from the requester" ? subject.actor : `reviewer-${world.serial()}`,
      roles: [kind === "without the role" ? "clerk" : (saw.role ?? "")],
      tenant: kind === "from another tenant" ? "initech" : subject.tenant,
    };
    const flaw = kind === "sound" ? undefined : kind;
    if (flaw) world.fault(`decision ${flaw}`, subject.key);
    const verdict = { decision, saw, flaw };
    subject.verdicts.set(`${saw.id} ${reviewer.id}`, verdict);
    const hasArgs = decision === "revise" && saw.kind === "call" && random.chance(0.5);
    const given = {
      decision,
      reviewer,
      digest: kind === "with another digest" ? `${saw.digest}x` : saw.digest,
      note: TEXT,
      args: hasArgs ? { serial: world.serial(), contact: ADDRESS } : undefined,
      to: decision === "transfer" ? "legal" : undefined,
    };
    if (given.args) subject.revisions.add(given.args.serial);
    const send = async (through: Desk): Promise<void> => {
      const answer = await through.approvals.decide(saw.id, given).catch((error: PawlError) => {
        // Revised arguments meet the tool's guardrails, whose database may be away. That decides nothing.
        if (!given.args || error.code !== "check_unavailable") throw error;
        world.checkDiscreet(error.message, "an error");
        return "unavailable";
      });
      world.log(`${subject.key}: ${decision} of request ${saw.id.split(".")[1]} is ${answer}`);
      if (answer !== "recorded" || subject.votes.has(verdict)) return;
      world.check("G7", subject.winners.get(saw.id) === verdict, `${subject.key}: a decision that lost was "recorded"`);
      world.check("G7", !subject.recorded.has(saw.id), `${subject.key}: one request was "recorded" twice`);
      subject.recorded.add(saw.id);
    };
    if (random.chance(0.15)) {
      world.fault("duplicate decision", subject.key);
      this.visit(random.pick([5, 600]), send);
    }
    await send(harness);
  }

  /** The operator looks at the service and says what they see, though not always after waiting for the deadline. */
  async #reconcile(harness: Desk, process: Process, subject: Case): Promise<void> {
    const world = this.#world;
    const address = this.#addressOf(subject);
    const { unknownWrites } = await harness.get(address);
    const unknown = unknownWrites.find(({ runId = address }) => runId === subject.runId);
    if (!unknown) return;
    const { callId: named, deadlineAt } = unknown;
    const callId = named.split(":").at(-1)!;
    // A job that has not reported yet may not show at its service.
    const job = subject.jobs.get(callId);
    const isHidden = job !== undefined && !job.isSent && world.random.chance(0.6);
    if (isHidden) subject.ruledOutEarly.add(callId);
    const happened = !isHidden && subject.writes.get(callId)?.happened === true;
    if (!happened && world.nowMs < Date.parse(deadlineAt) + MOST_SKEW_MS) {
      if (world.random.chance(0.3)) return this.visit(1_500, (other, at) => this.#reconcile(other, at, subject));
      subject.ruledOutEarly.add(callId);
    }
    const answer = await harness.reconcile(address, { callId: named, happened, operator: "operator" });
    world.fault(`reconciliation ${answer}`, `${subject.key} ${callId}, ${happened ? "happened" : "did not happen"}`);
    if (isHidden && answer === "recorded") job.report();
    const isInTime = happened || process.clock.now() >= Date.parse(deadlineAt);
    world.check("G8", answer !== "recorded" || isInTime, `${subject.key}: a write was ruled out before its deadline`);
    if (answer === "too_early") this.visit(1_500, (other, at) => this.#reconcile(other, at, subject));
  }
}
