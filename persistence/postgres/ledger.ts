import type { LedgerRow, LedgerStore, Posting } from "../ports/ledger.ts";
import type { Database } from "./database.ts";
import { keyOf } from "./values.ts";

interface Terms {
  durable?: boolean;
  expiresAtMs?: number;
  /** The most that the account may hold. Without it, a hold is limited by what is available. */
  most?: number;
}

export function postgresLedger(db: Database): LedgerStore {
  const post = <Answer extends string>(action: string, account: string, posting: Posting, terms: Terms = {}) =>
    db.ask<Answer>("post", {
      action,
      durable: terms.durable,
      account: keyOf(account),
      id: keyOf(posting.id),
      whole_id: posting.id,
      credits: posting.credits,
      at_ms: posting.atMs,
      detail: posting.detail,
      expires_at_ms: terms.expiresAtMs,
      most: terms.most,
    });

  return {
    grant: (account, grant) => post("grant", account, grant, { durable: true }),
    hold: async (account, hold, expiresAtMs) => (await post("hold", account, hold, { expiresAtMs })) === "posted",
    charge: (account, charge) => post("charge", account, charge),
    async release(account, id, atMs) {
      await post("release", account, { id, credits: 0, atMs, detail: "" });
    },
    reserve: async (account, hold, most) => (await post("hold", account, hold, { most, durable: true })) === "posted",
    async settle(account, posting, expiresAtMs) {
      await post("settle", account, posting, { expiresAtMs, durable: posting.credits > 0 });
    },

    async balance(account, now_ms) {
      const [[available, held] = []] = await db.call("balance", { account: keyOf(account), now_ms });
      return { available: Number(available ?? 0), held: Number(held ?? 0) };
    },
    async rows(account, now_ms, limit, before) {
      const rows = await db.call<[string, string, LedgerRow["state"], string, string, string]>("ledger_rows", {
        account: keyOf(account),
        now_ms,
        limit,
        before: Math.min(before, Number.MAX_SAFE_INTEGER),
      });
      return rows.map(([number, id, state, credits, atMs, detail]) => ({
        number: Number(number),
        id,
        state,
        credits: Number(credits),
        atMs: Number(atMs),
        detail,
      }));
    },
  };
}
