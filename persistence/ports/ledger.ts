import type { Store } from "./store.ts";

/** `available` falls below zero when an attempt costs more than there was. */
export interface Balance {
  available: number;
  held: number;
}

/** One write to an account. Grants and attempts have separate ids. */
export interface Posting {
  id: string;
  /** A safe integer, zero or more. */
  credits: number;
  atMs: number;
  /** Opaque text. A charge's replaces that of its hold. */
  detail: string;
}

/** A grant or an attempt. `credits` is what it grants, holds or charges now, so 0 once released or expired. */
export interface LedgerRow extends Posting {
  /** Counts from 1 in each account, in the order of first posting. */
  number: number;
  state: "granted" | "held" | "charged" | "released" | "expired";
}

/**
 * Accounts of whole credits. Each method is atomic, and first lets go of the account's holds that have expired by the
 * time it is given. Always, grants = available + held + charges. An "overflow" would leave the safe integers, and
 * writes nothing.
 */
export interface LedgerStore {
  /** Answers once the grant is durable. A repeat changes nothing, and is a "mismatch" if its amount differs. */
  grant(account: string, grant: Posting): Promise<"posted" | "mismatch" | "overflow">;
  /** Holds all of the credits or none. A repeat changes nothing, and says whether the hold is still open. */
  hold(account: string, hold: Posting, expiresAtMs: number): Promise<boolean>;
  /** Charges an attempt once and in full, whatever became of its hold, and closes the hold. */
  charge(account: string, charge: Posting): Promise<"posted" | "overflow">;
  /** Closes the attempt's hold, if it is open. */
  release(account: string, id: string, nowMs: number): Promise<void>;
  /**
   * A hold without an expiry that no grant pays for. It is taken if the account then holds no more than `most`, and
   * answers once it is durable. A repeat changes nothing, and says whether the hold is still open. A ledger without
   * this and `settle` serves credits, but not `once` or `cap`.
   */
  reserve?(account: string, hold: Posting, most: number): Promise<boolean>;
  /**
   * Makes a hold what `posting` says, whether or not it was ever taken, until `expiresAtMs` or else for good. With no
   * credits it is released, and so can't be taken later.
   */
  settle?(account: string, posting: Posting, expiresAtMs?: number): Promise<void>;
  balance(account: string, nowMs: number): Promise<Balance>;
  /** Newest first, from the row below number `before`. */
  rows(account: string, nowMs: number, limit: number, before: number): Promise<LedgerRow[]>;
}

export interface StoreWithLedger extends Store {
  readonly ledger: LedgerStore;
}
