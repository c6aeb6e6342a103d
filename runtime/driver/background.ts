import { deadlineOf, isBackingOff } from "../../machines/step.ts";
import type { Environment } from "../environment.ts";
import { isInLine } from "./lease.ts";
import type { WorkingCopy } from "./working-copy.ts";

const DEFAULT_CONCURRENCY = 128;

type Drive = Promise<WorkingCopy | undefined>;

/** Room for one run. Whoever has taken it either fills it or gives it back. */
export interface Room {
  fill(drive: Drive): void;
  giveBack(): void;
}

/** A run's id, and the name of its line. */
function entryOf({ runId, version, record }: WorkingCopy): { runId: string; name: string } {
  const { tenant, workflow } = record.context.run;
  return { runId, name: JSON.stringify([tenant, workflow, version > 1]) };
}

/**
 * The runs that this process drives with no queue and no caller waiting, as after `start` or a decision. Only so many
 * are in hand at once. The rest are due in the store, for any worker, and this process keeps just their ids in line.
 *
 * Each tenant has a line for each workflow's new runs, and one for those that are under way. The lines take turns, so
 * that a backlog for a busy provider keeps nobody else waiting for longer than one of its runs takes.
 */
export class Background {
  readonly #env: Environment;
  readonly #wake: (runId: string) => Drive;
  /** The line whose turn is next comes first. None is empty. */
  readonly #lines = new Map<string, Set<string>>();
  readonly #inLine = new Set<string>();
  #movedAtMs = 0;
  #free: number;

  constructor(env: Environment, wake: (runId: string) => Drive) {
    this.#env = env;
    this.#wake = wake;
    this.#free = env.options.concurrency ?? DEFAULT_CONCURRENCY;
  }

  hasInLine(runId: string): boolean {
    return this.#inLine.has(runId);
  }

  /**
   * Whether a caller who waits for a run in line may drive it without room. The runs in hand may themselves be waiting
   * for it, in a tool, so one caller may whenever the lines have stood still for a whole lease.
   */
  letsJump(): boolean {
    if (this.#env.now() < this.#movedAtMs + this.#env.leaseMs) return false;
    this.#movedAtMs = this.#env.now();
    return true;
  }

  takeRoom(): Room | undefined {
    if (this.#free === 0 || this.#env.closing.aborted) return undefined;
    this.#free -= 1;
    this.#movedAtMs = this.#env.now();
    const giveBack = (): void => {
      this.#free += 1;
      this.#callNext();
    };
    const fill: Room["fill"] = (drive) =>
      this.#env.inBackground(drive.finally(giveBack).then((left) => this.#comeBackFor(left)));
    return { fill, giveBack };
  }

  lineUp(copy: WorkingCopy): void {
    this.#enter(entryOf(copy));
  }

  #enter({ runId, name }: ReturnType<typeof entryOf>): void {
    if (this.#inLine.has(runId)) return;
    this.#lines.set(name, (this.#lines.get(name) ?? new Set<string>()).add(runId));
    this.#inLine.add(runId);
    this.#callNext();
  }

  #callNext(): void {
    const [next] = this.#lines;
    const room = next && this.takeRoom();
    if (!room) return;
    const [name, line] = next;
    const [runId = ""] = line;
    line.delete(runId);
    this.#inLine.delete(runId);
    this.#lines.delete(name);
    if (line.size > 0) this.#lines.set(name, line);
    room.fill(this.#wake(runId));
  }

  /** A run in a backoff, or behind another of its thread, holds no room. It is back when due, or when changed here. */
  #comeBackFor(left: WorkingCopy | undefined): Promise<void> | undefined {
    if (!left || !(isBackingOff(left.record) || isInLine(left.lease))) return undefined;
    const dueAtMs = Math.min(
      deadlineOf(left.record) ?? 0,
      isInLine(left.lease) ? (left.lease?.untilMs ?? 0) : Infinity,
    );
    const env = this.#env;
    if (env.shift?.isAtWork(dueAtMs) === false) return undefined;
    const [watch, entry] = [env.changes.watch(left.runId), entryOf(left)];
    return watch.next(dueAtMs - env.now(), [env.closing]).then(() => {
      watch.stop();
      this.#enter(entry);
    });
  }
}
