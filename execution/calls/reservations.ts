import { sha256 } from "../../base/digest.ts";
import type { Call, Closing, Need, RunIdentity } from "../../run/record.ts";
import { reservationPrefixOf } from "../../run/reservations.ts";

// How `once` and `cap` are written in the ledger. Accounts and amounts are part of the stored format.

interface Posting {
  id: string;
  credits: number;
  atMs: number;
  detail: string;
}

/** The part of a store's ledger that reservations use. */
export interface ReservationBook {
  reserve(account: string, posting: Posting, most: number): Promise<boolean>;
  settle(account: string, posting: Posting, expiresAtMs?: number): Promise<void>;
  balance(account: string, nowMs: number): Promise<{ held: number }>;
  rows(
    account: string,
    nowMs: number,
    limit: number,
    before: number,
  ): Promise<(Posting & { number: number; state: string })[]>;
}

/** The call that has a name. "started": it is about to run, is running, or waits to be reconciled. */
export interface Holder {
  id: string;
  runId: string;
  status: "started" | "succeeded" | "unknown";
  atMs: number;
}

/** The ledger counts in whole numbers, and an amount may be dollars and cents. */
const UNITS = 10_000;
const PAGE = 50;

/** It begins with a control character, which keeps it apart from the credit accounts that are named for tenants. */
function accountOf(kind: Need["kind"], tenant: string | undefined, tool: string, name: string): string {
  return `\u001f${kind}:${sha256(JSON.stringify([tenant, tool, name]))}`;
}

export function onceNeed(tenant: string | undefined, tool: string, name: string): Need {
  return { kind: "once", account: accountOf("once", tenant, tool, name), amount: 1, most: 1 };
}

/** Undefined for an amount that no cap could hold. */
export function capNeed(
  tenant: string | undefined,
  tool: string,
  { per, amount, max, windowMs }: { per: string; amount: number; max: number; windowMs: number },
): Need | undefined {
  // 19.99 times 10,000 is not quite whole in floating point, and must not be rounded up for that.
  const inUnits = (value: number): number => Number((value * UNITS).toPrecision(15));
  const [units, most] = [Math.ceil(inUnits(amount)), Math.floor(inUnits(max))];
  if (units > most) return undefined;
  return { kind: "cap", account: accountOf("cap", tenant, tool, per), amount: units, most, windowMs };
}

function detailOf(runId: string, status: Holder["status"]): string {
  return JSON.stringify({ runId, status });
}

export function take(book: ReservationBook, run: RunIdentity, id: string, need: Need, atMs: number): Promise<boolean> {
  return book.reserve(need.account, { id, credits: need.amount, atMs, detail: detailOf(run.id, "started") }, need.most);
}

/** A write's share of a cap counts for one window from when its fate is known. Its name is taken for good. */
export function close(book: ReservationBook, runId: string, closing: Closing): Promise<void> {
  const { account, id, amount, windowMs, fate, atMs } = closing;
  if (fate === "free") return book.settle(account, { id, credits: 0, atMs, detail: "" });
  const posting = { id, credits: amount, atMs, detail: detailOf(runId, fate) };
  return book.settle(account, posting, windowMs === undefined ? undefined : atMs + windowMs);
}

/** There is one at most, unless a write's receipt has come after it was ruled out or its run ended. The newest comes first. */
export async function holdersOf(book: ReservationBook, account: string, nowMs: number): Promise<Holder[]> {
  const { held } = await book.balance(account, nowMs);
  const holders: Holder[] = [];
  for (let before = Number.MAX_SAFE_INTEGER; holders.length < held && before > 1; ) {
    const rows = await book.rows(account, nowMs, PAGE, before);
    for (const { id, state, atMs, detail } of rows)
      if (state === "held") holders.push({ ...JSON.parse(detail), id, atMs });
    before = rows.at(-1)?.number ?? 0;
  }
  return holders;
}

export function isHeldBy({ id }: Holder, run: RunIdentity, call: Pick<Call, "id">): boolean {
  return id.startsWith(reservationPrefixOf(run, call));
}

const TOLD: Record<Holder["status"], string> = {
  started: "was started at",
  succeeded: "succeeded at",
  unknown: "may have taken effect at or before",
};

/** Begins each denial by `once`. A replay knows such a denial by it, so it is part of the stored format. */
export const ONLY_ONCE = "It may be done only once";

/** The first call may be another customer's, so this gives none of its arguments and none of its result. */
export function describeHolder(holder: Holder | undefined): string {
  const first = holder ? `${TOLD[holder.status]} ${new Date(holder.atMs).toISOString()}` : "is under way";
  return `${ONLY_ONCE}, and an earlier call ${first}.`;
}
