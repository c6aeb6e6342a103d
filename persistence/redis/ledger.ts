import type { RowKind } from "../ledger-rules.ts";
import type { LedgerRow, LedgerStore, Posting } from "../ports/ledger.ts";
import type { Keys } from "./keys.ts";
import { BALANCE, CHARGE, GRANT, HOLD, RELEASE, ROWS, SETTLE } from "./scripts/ledger.ts";
import type { Server } from "./server.ts";

const fieldOf = (kind: RowKind, id: string): string => `${kind}:${JSON.stringify(id)}`;

const postingTexts = (kind: RowKind, { id, credits, atMs, detail }: Posting): string[] => [
  String(atMs),
  fieldOf(kind, id),
  String(credits),
  JSON.stringify([id, atMs, detail]),
];

export function redisLedger(server: Server, keys: Keys): LedgerStore {
  const keysOf = (account: string): [string, string] => {
    const shard = keys.shardOf(account);
    return [shard.account(account), shard.holds(account)];
  };

  return {
    grant: (account, grant) => server.write(GRANT, keysOf(account), postingTexts("grant", grant), "durable"),
    async hold(account, hold, expiresAtMs) {
      const args = [...postingTexts("attempt", hold), String(expiresAtMs)];
      return (await server.write(HOLD, keysOf(account), args)) === "held";
    },
    charge: (account, charge) => server.write(CHARGE, keysOf(account), postingTexts("attempt", charge)),
    async release(account, id, nowMs) {
      await server.write(RELEASE, keysOf(account), [String(nowMs), fieldOf("attempt", id)]);
    },
    async reserve(account, hold, most) {
      const args = [...postingTexts("attempt", hold), "", String(most)];
      return (await server.write(HOLD, keysOf(account), args, "durable")) === "held";
    },
    async settle(account, posting, expiresAtMs) {
      const args = [...postingTexts("attempt", posting), String(expiresAtMs ?? "")];
      await server.write(SETTLE, keysOf(account), args, posting.credits > 0 ? "durable" : "ordinary");
    },
    // These two write only to let expired holds go, which the next call would do again.
    async balance(account, nowMs) {
      const [available, held] = await server.write<string[]>(BALANCE, keysOf(account), [String(nowMs)], "fleeting");
      return { available: Number(available), held: Number(held) };
    },
    async rows(account, nowMs, limit, before) {
      type Reply = [number: string, state: LedgerRow["state"], credits: string, text: string][];
      const rows = await server.write<Reply>(ROWS, keysOf(account), [nowMs, limit, before].map(String), "fleeting");
      return rows.map(([number, state, credits, text]) => {
        const [id, atMs, detail] = JSON.parse(text) as [string, number, string];
        return { number: Number(number), state, credits: Number(credits), id, atMs, detail };
      });
    },
  };
}
