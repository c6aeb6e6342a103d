import { randomBytes } from "node:crypto";
import type { Commit, Lease, Payload, Store } from "../../contract/store.ts";
import { pack, unpack } from "../exact-text.ts";
import { listScopes } from "../lanes.ts";
import type { Keys } from "./keys.ts";
import { listingText, requestField, requestTexts } from "./rows.ts";
import { COMMIT, KEEP_LEASE } from "./scripts/commit.ts";
import { EVENTS, LOAD, PAYLOADS, TEXT } from "./scripts/reads.ts";
import { APPEND_TEXT, ERASE, NOTE, SWAP_LEASE } from "./scripts/writes.ts";
import type { Server } from "./server.ts";
import { stamp } from "./stamp.ts";

type RunOperations = Omit<Store, "due" | "list" | "inbox" | "ended" | "verify" | "close">;

/** Nobody knows how large payloads are until they have arrived. */
const TIMEOUTS_FOR_PAYLOADS = 6;

const nonce = (): string => randomBytes(6).toString("base64url");
const payloadField = (id: string): string => `p:${id}`;
function payloadTexts(payloads: Payload[]): string[] {
  const texts: string[] = [];
  for (const [id, text] of payloads) texts.push(payloadField(id), pack(text));
  return texts;
}
const leaseTexts = (lease: Lease | null): string[] =>
  lease ? [JSON.stringify(lease.holder), stamp(lease.untilMs)] : ["", ""];

export function redisRuns(server: Server, keys: Keys): RunOperations {
  const runKey = (runId: string): string => keys.shardOf(runId).run(runId);
  const writer = nonce();
  let chunks = 0;

  return {
    async commit(commit) {
      const shard = keys.shardOf(commit.runId);
      const key = shard.run(commit.runId);
      const id = `\n${JSON.stringify(commit.id)}`;
      const touchesInbox = commit.opened.length + commit.closed.length > 0;
      const touched = touchesInbox ? [key, shard.index, shard.requests] : [key, shard.index];
      return await server.write<"committed" | "conflict" | "missing">(
        COMMIT,
        touched,
        commitArguments(commit, id),
        (reply) => (commit.durable && reply === "committed" ? { key, field: "head", text: id } : undefined),
      );
    },
    async load(runId) {
      const [version, record, holder, until, ignored, erased] = await server.read<(string | null)[]>(
        LOAD,
        [runKey(runId)],
        [],
      );
      if (!version) return undefined;
      return {
        version: Number(version),
        record: unpack(record ?? ""),
        lease: holder ? { holder: JSON.parse(holder) as string, untilMs: Number(until) } : null,
        ignored: Number(ignored),
        payloadsErased: erased === "1",
      };
    },
    async payloads(runId, ids) {
      if (ids?.length === 0) return {};
      const fields = ids?.map(payloadField) ?? [];
      const found = await server.read<[string, string][]>(PAYLOADS, [runKey(runId)], fields, TIMEOUTS_FOR_PAYLOADS);
      return Object.fromEntries(found.map(([field, text]) => [field.slice(payloadField("").length), unpack(text)]));
    },
    async events(runId, skip) {
      return (await server.read<string[]>(EVENTS, [runKey(runId)], [String(skip)])).map(unpack);
    },
    async note(runId, { events, payloads, keep }) {
      await server.write(
        NOTE,
        [runKey(runId)],
        [` ${nonce()}`, keep ? "1" : "0", pack(events), ...payloadTexts(payloads)],
      );
    },
    async swapLease(runId, holder, next) {
      const args = [runId, JSON.stringify(holder), ...leaseTexts(next)];
      return (await server.write(SWAP_LEASE, [runKey(runId), keys.shardOf(runId).index], args)) === "swapped";
    },

    async appendText(runId, chunk) {
      const touched = [runKey(runId), keys.shardOf(runId).text(runId)];
      await server.write(APPEND_TEXT, touched, [writer, String(++chunks), pack(chunk)]);
    },
    async text(runId, skip) {
      return (await server.read<string[]>(TEXT, [keys.shardOf(runId).text(runId)], [String(skip)])).map(unpack);
    },

    erase(runId, part) {
      const shard = keys.shardOf(runId);
      return server.write(ERASE, [shard.run(runId), shard.index, shard.requests, shard.text(runId)], [runId, part]);
    },
  };
}

function commitArguments(commit: Commit, id: string): string[] {
  const { runId, listing, opened, closed } = commit;
  const payloads = payloadTexts(commit.payloads);
  return [
    runId,
    id,
    String(commit.expectedVersion),
    stamp(commit.ifLeaseEndedByMs),
    pack(commit.record),
    pack(commit.events),
    ...(commit.lease === "keep" ? [KEEP_LEASE, ""] : leaseTexts(commit.lease)),
    stamp(commit.deadlineAtMs),
    listing.status,
    stamp(listing.endedAtMs),
    String(payloads.length / 2),
    String(closed.length),
    ...(commit.expectedVersion === 0
      ? ["listed", [listingText(runId, listing), ...listScopes(listing)].join("\n")]
      : []),
    ...payloads,
    ...closed.map((entry) => requestField(entry.id)),
    ...opened.flatMap((entry) => requestTexts(runId, listing.tenant, entry)),
  ];
}
