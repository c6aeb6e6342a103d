import type { TokenShares } from "../../base/model.ts";
import { sharesOf } from "../../base/usage.ts";
import type { Charge } from "../../transport/gates/meter.ts";
import type { LedgerRow } from "../ports/ledger.ts";
import { invalid } from "./arguments.ts";

interface Entry {
  id: string;
  credits: number;
  /** When it was granted or charged, or else when it was held. ISO 8601. */
  at: string;
  /** Pass it as `after` to read on from here. */
  cursor: string;
}

export interface GrantEntry extends Entry {
  kind: "grant";
}

/** `credits` is what the attempt holds or was charged, so 0 once released or expired. */
export interface AttemptEntry extends Entry, Detail {
  kind: "attempt";
  state: "held" | "charged" | "released" | "expired";
  /** The charge rests on the length of the text, because the provider reported no usage. */
  estimated: boolean;
}

interface Detail extends TokenShares {
  runId: string;
  workflow: string;
  provider: string;
  model: string;
  /** What was used, once charged. Before that, the most that could be. */
  inputTokens: number;
  outputTokens: number;
  estimated: boolean;
}

export type LedgerEntry = GrantEntry | AttemptEntry;

export interface EntryPage {
  /** Default 100. */
  limit?: number;
  after?: string;
}

export function detailOf({ runId, workflow, provider, model, usage }: Charge): string {
  const { inputTokens, outputTokens, estimated } = usage;
  const tokens = { inputTokens, outputTokens, estimated, ...sharesOf(usage) };
  return JSON.stringify({ runId, workflow, provider, model, ...tokens } satisfies Detail);
}

export function entryOf({ number, id, state, credits, atMs, detail }: LedgerRow): LedgerEntry {
  const entry = { id, credits, at: new Date(atMs).toISOString(), cursor: String(number) };
  if (state === "granted") return { kind: "grant", ...entry };
  const attempt = JSON.parse(detail) as Detail;
  return { kind: "attempt", state, ...entry, ...attempt, estimated: state === "charged" && attempt.estimated };
}

export function boundsOf({ limit = 100, after }: EntryPage): { limit: number; before: number } {
  if (!Number.isSafeInteger(limit) || limit < 1)
    throw invalid(`A page's limit must be a whole number above 0, but is ${limit}.`);
  if (after === undefined) return { limit, before: Number.MAX_SAFE_INTEGER };
  if (/^[1-9]\d{0,14}$/.test(after)) return { limit, before: Number(after) };
  throw invalid(
    "This cursor is not one that the ledger gave out. Pass an entry's cursor unchanged, or none for the first page.",
  );
}
