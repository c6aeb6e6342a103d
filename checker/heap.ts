/** A binary heap. The item of least priority comes out first. */
export class Heap<T> {
  readonly #items: T[] = [];
  readonly #priorities: number[] = [];

  push(item: T, priority: number): void {
    let at = this.#items.length;
    for (let parent = (at - 1) >> 1; at > 0 && this.#priorityAt(parent) > priority; parent = (at - 1) >> 1) {
      this.#put(at, this.#items[parent] as T, this.#priorityAt(parent));
      at = parent;
    }
    this.#put(at, item, priority);
  }

  pop(): T | undefined {
    const [first] = this.#items;
    const [last, priority = 0] = [this.#items.pop(), this.#priorities.pop()];
    if (this.#items.length === 0) return first;
    let at = 0;
    for (;;) {
      const child = 2 * at + (this.#priorityAt(2 * at + 2) < this.#priorityAt(2 * at + 1) ? 2 : 1);
      if (this.#priorityAt(child) >= priority) break;
      this.#put(at, this.#items[child] as T, this.#priorityAt(child));
      at = child;
    }
    this.#put(at, last as T, priority);
    return first;
  }

  #priorityAt(at: number): number {
    return this.#priorities[at] ?? Infinity;
  }

  #put(at: number, item: T, priority: number): void {
    this.#items[at] = item;
    this.#priorities[at] = priority;
  }
}
