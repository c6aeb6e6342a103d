/**
 * Counts work in flight, so that closing can wait for it. A busy set of the promises would keep each one's result
 * until the next major garbage collection.
 */
export class Tasks {
  #count = 0;
  #waiters: (() => void)[] = [];

  readonly #finish = (): void => {
    if (--this.#count === 0 && this.#waiters.length > 0) for (const wake of this.#waiters.splice(0)) wake();
  };

  track<T>(task: Promise<T>): Promise<T> {
    this.#count += 1;
    task.then(this.#finish, this.#finish);
    return task;
  }

  /** Also waits for the tasks that are started meanwhile. */
  async drain(): Promise<void> {
    while (this.#count > 0) await new Promise<void>((resolve) => this.#waiters.push(resolve));
  }
}
