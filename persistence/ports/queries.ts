// What the lists of runs and of threads are both asked with.

export interface Page {
  limit: number;
  /** The `cursor` of the last row already seen. */
  after?: string;
}

export type Erasable = "payloads" | "run";
