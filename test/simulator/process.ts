import { type Clock, type Commit, type Harness, PawlError } from "pawl";
import type { StoreWithLedger } from "../../persistence/ports/ledger.ts";
import type { ToolRun } from "../../tools/tool.ts";
import { afterCommit, afterSwap } from "./commit-oracle.ts";
import { LEASE_MS, MOST_SKEW_MS, TENANTS, type World } from "./world.ts";

export const INJECTED = "The simulator cut the connection.";

type Method = (...args: unknown[]) => Promise<unknown>;

/** One simulated machine: its clock, its line to the store, and what befalls them. */
export class Process {
  readonly name: string;
  readonly clock: Clock;
  readonly store: StoreWithLedger;
  harness!: Harness;
  isDead = false;
  hasPaused = false;
  /** It has been paused, or the store has been slow or away for it. */
  hasHadTrouble = false;
  /** The write tools that it has called, and that have not returned. */
  readonly writes = new Set<ToolRun>();
  /** Replies and outside work that have yet to reach it. */
  awaited = 0;
  /** The step at which the store gave the answer that it last received. */
  heardAsOf = 0;
  readonly #world: World;
  readonly #onDeath: () => void;
  /** While it is frozen: what has fallen due since. */
  #overdue: Set<() => void> | undefined;
  #pausedUntilMs = 0;
  #cutOffUntilMs = 0;

  constructor(world: World, name: string, onDeath: () => void) {
    const skewMs = world.random.chance(0.3) ? world.random.between(-MOST_SKEW_MS, MOST_SKEW_MS) : 0;
    if (skewMs !== 0) world.fault("clock skew", `${name}, ${skewMs} ms`);
    this.#world = world;
    this.#onDeath = onDeath;
    this.name = name;
    this.clock = { now: () => world.nowMs + skewMs, after: (delayMs, fire) => this.after(delayMs, fire) };
    const watched: StoreWithLedger = {
      ...world.store,
      commit: async (commit) => afterCommit(world, this, commit, await world.store.commit(commit)),
      swapLease: async (runId, holder, next) =>
        afterSwap(world, this, { runId, holder, next }, await world.store.swapLease(runId, holder, next)),
    };
    this.store = {
      ...this.#connect(watched),
      ledger: this.#connect(world.store.ledger),
      threads: this.#connect(world.store.threads!),
    };
  }

  get isFrozen(): boolean {
    return this.#overdue !== undefined;
  }

  freeze(): void {
    this.#overdue = new Set();
  }

  thaw(): void {
    for (const comeBack of this.#overdue ?? []) comeBack();
    this.#overdue = undefined;
  }

  kill(): void {
    this.isDead = true;
    this.#onDeath();
  }

  /** All of a process's code runs from here: never once it is dead, and late if it is paused or frozen. */
  after(delayMs: number, run: () => void): () => void {
    const world = this.#world;
    const resume = (): void => {
      if (this.isDead) return;
      if (this.#overdue) {
        const comeBack = (): void => void (cancel = world.scheduler.after(0, resume));
        this.#overdue.add(comeBack);
        cancel = () => this.#overdue?.delete(comeBack);
      } else if (world.nowMs < this.#pausedUntilMs)
        cancel = world.scheduler.after(this.#pausedUntilMs - world.nowMs, resume);
      else {
        world.running = this;
        run();
      }
    };
    let cancel = world.scheduler.after(delayMs, resume);
    return () => cancel();
  }

  sleep(delayMs: number): Promise<void> {
    return new Promise((resolve) => this.deliver(delayMs, resolve));
  }

  /** Like `after`, but the simulation is not over until it has run, or the process has died. */
  deliver(delayMs: number, run: () => void): void {
    this.awaited += 1;
    this.after(delayMs, () => {
      this.awaited -= 1;
      run();
    });
  }

  /** May crash or pause the process, at a moment that matters. */
  tempt(moment: string): void {
    const world = this.#world;
    if (this.isDead) return;
    if (world.strikes("crash")) this.crash(moment);
    else if (world.strikes("pause")) this.pause(moment);
  }

  crash(moment: string): void {
    this.#world.fault(`crash ${moment}`, this.name);
    this.kill();
  }

  pause(moment: string, mostLeases = 4): void {
    const world = this.#world;
    world.fault("pause past the lease", `${this.name}, ${moment}`);
    this.hasPaused = this.hasHadTrouble = true;
    this.#pausedUntilMs = world.nowMs + world.random.between(LEASE_MS, mostLeases * LEASE_MS);
    world.troubleUntilMs = Math.max(world.troubleUntilMs, this.#pausedUntilMs + LEASE_MS);
    if (world.processes.length === 1) world.fault("stall with nobody else to take over", this.name);
  }

  #connect<T extends object>(target: T): T {
    const call = (name: string, method: Method) => [
      name,
      (...args: unknown[]) => this.send(name, () => method(...args), args),
    ];
    return Object.fromEntries(Object.entries(target).map(([name, method]) => call(name, method as Method))) as T;
  }

  #latencyMs(name: string): number {
    const world = this.#world;
    if (!world.strikes("delay")) return world.random.between(0, 6);
    this.hasHadTrouble = true;
    world.fault("slow store", `${this.name}, ${name}`);
    return world.random.between(50, 2 * LEASE_MS);
  }

  /** A request that is on its way still lands if its sender dies. */
  send<Answer>(name: string, perform: () => Promise<Answer>, [subject]: unknown[]): Promise<Answer> {
    const world = this.#world;
    const isCommit = name === "commit";
    // An idle worker's sweep is most of the traffic, and nothing hangs on one.
    if (name === "due") return perform();
    const where = `${this.name}, ${name} ${world.cases.ofRun(isCommit ? (subject as Commit).runId : subject)?.key ?? ""}`;
    return new Promise((resolve, reject) => {
      const fail = (fault: string): void => {
        world.fault(fault, where);
        this.hasHadTrouble = true;
        if (name === "reserve" || name === "settle") world.count(`trouble with ${name}`);
        world.troubleUntilMs = Math.max(world.troubleUntilMs, world.nowMs + 3 * LEASE_MS);
        this.deliver(this.#latencyMs(name), () => reject(new PawlError("store_unavailable", INJECTED)));
      };
      const land = async (): Promise<void> => {
        const landedAt = world.steps;
        const answer = await perform();
        world.underWay -= 1;
        if (name in world.store.ledger && TENANTS.includes(subject as string))
          world.changedAccounts.push(subject as string);
        this.tempt(isCommit ? "after a commit" : "at another call");
        const isLost = world.nowMs < this.#cutOffUntilMs || world.strikes("loss");
        if (isLost) fail(isCommit ? "lost reply to a commit" : "lost reply to another call");
        else
          this.deliver(this.#latencyMs(name), () => {
            this.heardAsOf = landedAt;
            resolve(answer);
          });
      };
      if (isCommit) this.tempt("before a commit");
      if (this.isDead) return;
      if (world.nowMs < this.#cutOffUntilMs || world.strikes("failure"))
        return fail(isCommit ? "failed commit" : "failed call");
      if (world.strikes("outage")) {
        const isLong = world.random.chance(0.3);
        if (isLong) world.fault("long outage", this.name);
        this.#cutOffUntilMs =
          world.nowMs + (isLong ? world.random.between(2, 8) * LEASE_MS : world.random.between(20, LEASE_MS));
      }
      world.underWay += 1;
      world.scheduler.after(this.#latencyMs(name), () => void land());
    });
  }
}
