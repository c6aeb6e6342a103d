import type { TokenUsage } from "../../base/model.ts";

/** A model, by the AI SDK's `provider` and `modelId`. */
export interface ModelName {
  provider: string;
  model: string;
}

/** One attempt at a model call. Every attempt has an id of its own, or later ones would pass as repeats, unbilled. */
export interface Attempt extends ModelName {
  id: string;
  runId: string;
  workflow: string;
  tenant?: string;
}

export interface Hold extends Attempt {
  /** The most that the attempt can use, all of it of the dearest kind. */
  usage: TokenUsage;
  /** When the attempt is certainly over, so that a dead worker's hold can be let go. */
  expiresAtMs: number;
}

export interface Charge extends Attempt {
  usage: TokenUsage;
}

/** Whole credits for some tokens. More tokens never cost less. */
export interface Price {
  (usage: TokenUsage, attempt: Attempt): number;
  /** Says that a credit is a millionth of a US dollar, so that costs are shown in dollars. */
  unit?: "microUsd";
  /** Throws if the model has no price. `createHarness` asks about each model that it knows of. */
  check?(model: ModelName): void;
  /** In tokens, if it is known. */
  contextWindow?(model: ModelName): number | undefined;
}

/** A function that wraps a price, with all else that the price says of itself. */
export function standingFor(price: Price, wrapper: Price): Price {
  const { unit, check, contextWindow } = price;
  return Object.assign(wrapper, { unit, check: check?.bind(price), contextWindow: contextWindow?.bind(price) });
}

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
