interface Task {
  atMs: number;
  run(): void;
}

/** Virtual time. One step runs one task and all that follows from it without waiting, so the order never varies. */
export class Scheduler {
  nowMs: number;
  /** The next task is last. */
  readonly #tasks: Task[] = [];

  constructor(startMs: number) {
    this.nowMs = startMs;
  }

  /** Tasks that are due together run in the order given. Returns a function that cancels the task. */
  after(delayMs: number, run: () => void): () => void {
    const task = { atMs: this.nowMs + Math.max(0, delayMs), run };
    const tasks = this.#tasks;
    tasks.splice(tasks.findLastIndex(({ atMs }) => atMs > task.atMs) + 1, 0, task);
    return () => {
      if (tasks.includes(task)) tasks.splice(tasks.indexOf(task), 1);
    };
  }

  async step(): Promise<void> {
    const task = this.#tasks.pop()!;
    this.nowMs = task.atMs;
    task.run();
    // A tick comes after every promise has settled. The runtime has then set the immediate by which it tells slow work
    // from quick, and ours comes after that one.
    await new Promise((resolve) => process.nextTick(setImmediate, resolve));
  }
}
