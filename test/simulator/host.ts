import type { Harness, Shift } from "pawl";
import { checkError } from "./effect-oracle.ts";
import type { Process } from "./process.ts";
import type { World } from "./world.ts";

/** Each leaves a write its whole timeout: the first just barely. */
const DEADLINES_MS = [1_700, 2_000, 2_000, 2_500, 4_000];
const CRON_MS = 500;
const IDLE_MS = 1_500;

/**
 * A serverless host. Each request and each round of its cron job is a shift in one of its processes. It freezes a process
 * when the last of its shifts has finished or reached the deadline, and later thaws it for another, or throws it away.
 */
export class Host {
  readonly #world: World;
  readonly #boot: () => Process;
  readonly #deadlineMs: number;
  /** How many shifts each is working. */
  readonly #shifts = new Map<Process, number>();
  /** Each keeps a frozen process from being thrown away. */
  readonly #reclaims = new Map<Process, () => void>();

  constructor(world: World, boot: () => Process) {
    this.#world = world;
    this.#boot = boot;
    this.#deadlineMs = world.random.pick(DEADLINES_MS);
    world.log(`a shift has ${this.#deadlineMs} ms`);
    world.scheduler.after(world.random.between(0, CRON_MS), this.#cron);
  }

  readonly #cron = (): void => {
    this.#invoke((harness) => harness.work({ once: true, deadlineMs: this.#deadlineMs }));
    this.#world.scheduler.after(CRON_MS, this.#cron);
  };

  serve(act: (shift: Shift, process: Process) => Promise<unknown>): void {
    this.#invoke((harness, process) => {
      const shift = harness.shift({ deadlineMs: this.#deadlineMs });
      return act(shift, process).finally(() => shift.finish());
    });
  }

  #invoke(work: (harness: Harness, process: Process) => Promise<unknown>): void {
    const world = this.#world;
    const mayShare = world.random.chance(0.2);
    const process = world.processes.find(({ isFrozen }) => isFrozen || mayShare) ?? this.#boot();
    this.#shifts.set(process, (this.#shifts.get(process) ?? 0) + 1);
    if (process.isFrozen && process.awaited > 0) world.fault("thaw with work in hand", process.name);
    this.#reclaims.get(process)?.();
    process.thaw();

    let isOver = false;
    const end = (how: "finished" | "at its deadline"): void => {
      if (isOver || process.isDead) return;
      isOver = true;
      cancel();
      const left = this.#shifts.get(process)! - 1;
      this.#shifts.set(process, left);
      if (left === 0) this.#freeze(process, how);
    };
    const cancel = world.scheduler.after(this.#deadlineMs, () => end("at its deadline"));
    process.deliver(0, () => {
      work(process.harness, process)
        .catch((error: unknown) => checkError(world, error))
        .finally(() => end("finished"));
    });
  }

  #freeze(process: Process, how: "finished" | "at its deadline"): void {
    const world = this.#world;
    if (how === "at its deadline") world.fault("freeze at the deadline", process.name);
    this.#checkLeft(process);
    process.freeze();
    if (world.random.chance(process.awaited > 0 ? 0.5 : 0.05)) return process.kill();
    this.#reclaims.set(
      process,
      world.scheduler.after(IDLE_MS, () => process.isDead || process.kill()),
    );
  }

  #checkLeft(process: Process): void {
    const world = this.#world;
    // A write's deadline is a timer, which can't fire in a process that is paused.
    for (const { signal, runId, callId } of process.hasPaused ? [] : process.writes)
      world.check(
        "shift",
        signal.aborted,
        `${world.cases.ofRun(runId)?.key}: ${callId} is under way in a frozen process`,
      );
    for (const { key, lease, leaseOwner, record } of world.cases.all) {
      if (leaseOwner !== process || !lease || !record?.effect || lease.holder.startsWith("line:")) continue;
      const isDue = lease.untilMs <= process.clock.now();
      if (isDue)
        world.count(lease.holder.startsWith("offer:") ? "run handed over by a shift" : "run cut off by a shift");
      // Letting go of a run takes a call to the store.
      world.check("shift", isDue || process.hasHadTrouble, `${key} is left by a shift, and is not due`);
    }
  }
}
