// Compiled by types.test.ts, and never run. Every type in the ports' signatures can be named from the root.

import type * as pawl from "pawl";
import { expectTypeOf } from "vitest";

interface OwnStore {
  commit(commit: pawl.Commit): Promise<"committed" | "conflict" | "missing">;
  load(runId: string): Promise<pawl.StoredRun | undefined>;
  note(runId: string, note: pawl.Note): Promise<void>;
  swapLease(runId: string, holder: string, next: pawl.Lease | null): Promise<boolean>;
  list(filter: pawl.RunFilter, page: pawl.Page): Promise<(pawl.Row & pawl.Listing)[]>;
  inbox(filter: pawl.InboxFilter, page: pawl.Page): Promise<(pawl.Row & pawl.InboxEntry)[]>;
  ended(part: pawl.Erasable, endedByMs: number, limit: number): Promise<string[]>;
}
expectTypeOf<OwnStore>().toExtend<Pick<pawl.Store, keyof OwnStore>>();
expectTypeOf<pawl.Commit["payloads"]>().toEqualTypeOf<pawl.Payload[]>();

interface OwnLedger {
  hold(account: string, hold: pawl.Posting, expiresAtMs: number): Promise<boolean>;
  balance(account: string, nowMs: number): Promise<pawl.Balance>;
  rows(account: string, nowMs: number, limit: number, before: number): Promise<pawl.LedgerRow[]>;
}
expectTypeOf<OwnLedger>().toExtend<Pick<pawl.StoreWithLedger["ledger"], keyof OwnLedger>>();
expectTypeOf<pawl.Queue["take"]>().toEqualTypeOf<(options: pawl.TakeOptions) => AsyncIterable<pawl.WakeUp>>();
