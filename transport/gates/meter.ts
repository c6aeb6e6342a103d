import type { TokenUsage } from "../../base/model.ts";

/** One attempt at a model call. Every attempt has an id of its own, or later ones would pass as repeats, unbilled. */
export interface Attempt {
  id: string;
  runId: string;
  workflow: string;
  tenant?: string;
  provider: string;
  model: string;
}

export interface Hold extends Attempt {
  /** The most that the attempt can use. */
  usage: TokenUsage;
  /** When the attempt is certainly over, so that a dead worker's hold can be let go. */
  expiresAtMs: number;
}

export interface Charge extends Attempt {
  usage: TokenUsage;
}

/** Whole credits for some tokens. More tokens never cost less. */
export type Price = (usage: TokenUsage, attempt: Attempt) => number;

/** Each method may be called again with the same id, and must then change nothing. */
export interface Meter {
  /** Anything but `true` refuses the call. So does a throw. */
  reserve(hold: Hold): Promise<boolean>;
  settle(charge: Charge): Promise<void>;
  /** Closes the hold of an attempt that cost nothing. */
  release(attempt: Attempt): Promise<void>;
  /** Lets runs have a `cost` budget. */
  price?: Price;
  /**
   * Goes with `price`. With it, a reply is limited to what the balance can pay for, and a call that is short of credit
   * only because of other calls' holds waits for them. Runs without a tenant ask for "".
   */
  balance?(tenant: string): Promise<{ available: number; held: number }>;
}
