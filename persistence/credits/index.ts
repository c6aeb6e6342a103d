import { type Clock, systemClock } from "../../base/clock.ts";
import { PawlError } from "../../base/errors.ts";
import type { Charge, Meter, Price } from "../../transport/gates/meter.ts";
import type { Balance, LedgerStore, Posting, StoreWithLedger } from "../ports/ledger.ts";
import type { Store } from "../ports/store.ts";
import { checkCredits, checkId, checkTenant, invalid } from "./arguments.ts";
import { boundsOf, detailOf, type EntryPage, entryOf, type LedgerEntry } from "./entries.ts";
import { inWholeCredits } from "./price.ts";

export type { Balance, LedgerRow, LedgerStore, Posting } from "../ports/ledger.ts";
export type { AttemptEntry, EntryPage, GrantEntry, LedgerEntry } from "./entries.ts";

export interface CreditLedgerOptions {
  /** Credits for some tokens. A fraction is rounded up. */
  price: Price;
  /** Says when a hold has expired. Give it the harness's clock, if that has one of its own. */
  clock?: Pick<Clock, "now">;
}

/** A meter with an account for each tenant. Runs without a tenant share the account "". */
export interface CreditLedger extends Meter {
  price: Price;
  /** Adds credits, once for each `id`. The same id with another amount throws `key_conflict`. */
  grant(tenant: string, credits: number, options: { id: string }): Promise<void>;
  balance(tenant: string): Promise<Balance>;
  /** One entry for each grant and each attempt, newest first. A page shorter than its limit is the last. */
  entries(tenant: string, page?: EntryPage): Promise<LedgerEntry[]>;
}

export function creditLedger(store: Store, options: CreditLedgerOptions): CreditLedger {
  const accounts = ledgerOf(store);
  if (typeof options?.price !== "function") {
    throw invalid(
      "creditLedger needs a price, such as { price: (usage) => usage.inputTokens + 3 * usage.outputTokens }.",
    );
  }
  const price = inWholeCredits(options.price);
  const clock = options.clock ?? systemClock;

  const postingOf = (charge: Charge): Posting => {
    const { id, runId, workflow, tenant, provider, model, usage } = charge;
    const credits = price(usage, { id, runId, workflow, tenant, provider, model });
    return { id: checkId(id), credits, atMs: clock.now(), detail: detailOf(charge) };
  };

  return {
    price,

    async reserve(hold) {
      if (!Number.isFinite(hold.expiresAtMs)) throw invalid("A hold's expiresAtMs must be a time. Nothing was held.");
      return accounts.hold(hold.tenant ?? "", postingOf(hold), hold.expiresAtMs);
    },
    async settle(charge) {
      if ((await accounts.charge(charge.tenant ?? "", postingOf(charge))) === "overflow") throw overflow("charge");
    },
    release: async (attempt) => accounts.release(attempt.tenant ?? "", checkId(attempt.id), clock.now()),

    async grant(tenant, credits, grant) {
      const posting = { id: checkId(grant?.id), credits: checkCredits(credits), atMs: clock.now(), detail: "" };
      const answer = await accounts.grant(checkTenant(tenant), posting);
      if (answer === "overflow") throw overflow("grant");
      if (answer === "mismatch") {
        throw new PawlError(
          "key_conflict",
          `Grant ${JSON.stringify(posting.id)} was already made with another amount. Give a new grant a new id; the balance is unchanged.`,
        );
      }
    },
    balance: async (tenant) => accounts.balance(checkTenant(tenant), clock.now()),
    async entries(tenant, page = {}) {
      const { limit, before } = boundsOf(page);
      return (await accounts.rows(checkTenant(tenant), clock.now(), limit, before)).map(entryOf);
    },
  };
}

function ledgerOf(store: Partial<StoreWithLedger> | undefined): LedgerStore {
  if (store?.ledger) return store.ledger;
  throw invalid(
    "creditLedger needs a store with a ledger. Pass a memoryStore, sqliteStore, redisStore or postgresStore, or give your own store a `ledger` that implements LedgerStore.",
  );
}

function overflow(what: string): PawlError {
  return new PawlError(
    "limit_exceeded",
    `This ${what} would take the balance beyond ±${Number.MAX_SAFE_INTEGER} credits. Use a larger unit; the balance is unchanged.`,
  );
}
