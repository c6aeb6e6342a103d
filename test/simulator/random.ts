import crypto from "node:crypto";

/** The only source of chance in a simulation. */
export class Random {
  #state: number;

  constructor(seed: number) {
    this.#state = Math.imul(seed, 0x2c1b3c6d) ^ 0x297a2d39;
  }

  /** From 0 up to 1: a counter put through an integer hash. */
  next(): number {
    let bits = (this.#state = (this.#state + 0x9e3779b9) | 0);
    bits = Math.imul(bits ^ (bits >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32;
  }

  chance(probability: number): boolean {
    return probability > 0 && this.next() < probability;
  }

  /** Both ends included. */
  between(least: number, most: number): number {
    return least + Math.floor(this.next() * (most - least + 1));
  }

  pick<T>(items: readonly T[]): T {
    return items[this.between(0, items.length - 1)]!;
  }

  weighted<K extends string>(weights: Partial<Record<K, number>>): K {
    const entries = Object.entries(weights as Record<K, number>) as [K, number][];
    let left = this.next() * entries.reduce((sum, [, weight]) => sum + weight, 0);
    return entries.find(([, weight]) => (left -= weight) < 0)![0];
  }
}

/** A child's id follows from its parent's salt, and ids break ties in the store. So salts have to follow from the seed. */
export async function withSeededUuids<T>(seed: number, work: () => Promise<T>): Promise<T> {
  const random = new Random(-seed);
  const digits = (count: number) => Array.from({ length: count }, () => random.between(0, 15).toString(16)).join("");
  const { randomUUID } = crypto;
  crypto.randomUUID = () => `${digits(8)}-${digits(4)}-${digits(4)}-${digits(4)}-${digits(12)}`;
  try {
    return await work();
  } finally {
    crypto.randomUUID = randomUUID;
  }
}
