import { randomBytes } from "node:crypto";
import { PawlError } from "../../base/errors.ts";
import type { Payload } from "../../run/stored/payloads.ts";
import { batched, MOST_RENEWALS, type Renewal } from "../batches.ts";
import { pack, unpack } from "../exact-text.ts";
import { listScopes } from "../lanes.ts";
import type { Commit, CommitAnswer, Lease, Store } from "../ports/store.ts";
import type { Keys, Shard } from "./keys.ts";
import { listingText, requestField, requestTexts } from "./rows.ts";
import { COMMIT, COMMIT_WITH_THREAD, KEEP_LEASE } from "./scripts/commit.ts";
import { EVENTS, LOAD, PAYLOADS, TEXT } from "./scripts/reads.ts";
import {
  APPEND_TEXT,
  DROP_PAYLOADS,
  ERASE,
  EXISTS,
  NOTE,
  RENEW_LEASES,
  REWRITE_LOG,
  SWAP_LEASE,
} from "./scripts/writes.ts";
import { type Keeping, mayHaveWritten, type Server } from "./server.ts";
import { needingPieces, PIECE, stage } from "./staging.ts";
import { stamp } from "./stamp.ts";
import { changeArguments, threadKeys } from "./threads.ts";

type RunOperations = Omit<Store, "threads" | "due" | "list" | "inbox" | "ended" | "verify" | "close">;

/** Nobody knows how large payloads are until they have arrived. */
const TIMEOUTS_FOR_PAYLOADS = 6;

const nonce = (): string => randomBytes(6).toString("base64url");
const payloadField = (id: string): string => `p:${id}`;
function payloadTexts(payloads: Payload[]): string[] {
  const texts: string[] = [];
  for (const [id, text] of payloads) texts.push(payloadField(id), pack(text));
  return texts;
}
const isLarge = (payloads: Payload[]): boolean => payloads.reduce((sum, [, text]) => sum + text.length, 0) > PIECE;
const leaseTexts = (lease: Lease | null): string[] =>
  lease ? [JSON.stringify(lease.holder), stamp(lease.untilMs)] : ["", ""];

export function redisRuns(server: Server, keys: Keys): RunOperations {
  const runKey = (runId: string): string => keys.shardOfRun(runId).run(runId);
  const writer = nonce();
  let chunks = 0;

  function sendAhead(runId: string, version: string, payloads: Payload[]): Promise<string[]> {
    return stage(server, runKey(runId), version, new Map(payloads.map(([id, text]) => [payloadField(id), pack(text)])));
  }

  function swap(runId: string, holder: string, next: Lease | null, keeping: Keeping, ...more: string[]) {
    const args = [runId, JSON.stringify(holder), ...leaseTexts(next), ...more];
    const touched = [runKey(runId), keys.shardOfRun(runId).index];
    return server.write<"swapped" | "refused" | "durable">(SWAP_LEASE, touched, args, keeping);
  }

  async function renewIn(shard: Shard, renewals: Renewal[]): Promise<boolean[]> {
    const runs = renewals.map(({ runId }) => shard.run(runId));
    const args = renewals.flatMap((renewal) => [renewal.runId, ...leaseTexts(renewal)]);
    const renewed = await server.write<unknown[]>(RENEW_LEASES, [shard.index, ...runs], args, "fleeting");
    return renewed.map((flag) => Number(flag) === 1);
  }
  const renewers = new Map(
    keys.shards.map((shard) => [shard, batched((renewals: Renewal[]) => renewIn(shard, renewals), MOST_RENEWALS)]),
  );

  /**
   * Whoever claims a run acts on its latest commit without making another. If the claim were lost, that work would be
   * on offer again. So a claim is kept as that commit is, which also confirms a commit that nobody has confirmed yet.
   */
  async function claim(runId: string, holder: string, next: Lease): Promise<boolean> {
    try {
      const answer = await swap(runId, holder, next, "ordinary", "1");
      return (answer === "durable" ? await swap(runId, holder, next, "durable") : answer) === "swapped";
    } catch (error) {
      // The caller begins nothing. Left with the lease, it would be taken for a worker that died at its work. This may
      // arrive after the caller has tried again, so it names the very lease that it undoes.
      if (mayHaveWritten(error)) {
        await swap(runId, next.holder, { ...next, holder }, "fleeting", "0", stamp(next.untilMs)).catch(() => {});
      }
      throw error;
    }
  }

  return {
    async commit(commit) {
      const { runId, expectedVersion, payloads, thread } = commit;
      const shard = keys.shardOfRun(runId);
      const touchesInbox = commit.opened.length + commit.closed.length > 0;
      const touched = [shard.run(runId), shard.index];
      if (touchesInbox || commit.dropsText) touched.push(shard.requests);
      if (commit.dropsText) touched.push(shard.text(runId));
      if (thread) touched.push(...threadKeys(keys, thread.key));
      const script = thread ? COMMIT_WITH_THREAD : COMMIT;
      const keeping = commit.durable ? "durable" : "ordinary";
      // Pieces of a run that never came to exist would never be erased.
      if (expectedVersion === 0 || !isLarge(payloads)) {
        return server.write<CommitAnswer>(script, touched, commitArguments(commit), keeping);
      }
      const sent = await sendAhead(runId, String(expectedVersion), payloads);
      const args = [...commitArguments({ ...commit, payloads: [] }), ...sent];
      return server.write<CommitAnswer>(needingPieces(script), touched, args, keeping);
    },
    async confirm(runId) {
      if ((await server.write(EXISTS, [runKey(runId)], [])) === "exists") return;
      throw new PawlError("store_unavailable", `Run ${runId} was never confirmed, and is gone. Start it again.`);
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
        payloadsErased: Boolean(erased),
      };
    },
    async payloads(runId, ids) {
      if (ids?.length === 0) return {};
      const texts: [id: string, text: string][] = [];
      let fields = ids?.map(payloadField) ?? [];
      do {
        const args = [String(PIECE), ...fields];
        const found = await server.read<[string, string?][]>(PAYLOADS, [runKey(runId)], args, TIMEOUTS_FOR_PAYLOADS);
        fields = [];
        for (const [field, text] of found) {
          if (text === undefined) fields.push(field);
          else texts.push([field.slice(payloadField("").length), unpack(text)]);
        }
      } while (fields.length > 0);
      return Object.fromEntries(texts);
    },
    async events(runId, skip) {
      return (await server.read<string[]>(EVENTS, [runKey(runId)], [String(skip)])).map(unpack);
    },
    async note(runId, { events, payloads, keep }) {
      const args = [` ${nonce()}`, keep ? "1" : "0", pack(events)];
      if (keep && isLarge(payloads)) {
        await server.write(needingPieces(NOTE), [runKey(runId)], [...args, ...(await sendAhead(runId, "", payloads))]);
      } else {
        await server.write(NOTE, [runKey(runId)], [...args, ...payloadTexts(payloads)]);
      }
    },
    async swapLease(runId, holder, next) {
      if (!next) return (await swap(runId, holder, null, "fleeting")) === "swapped";
      if (next.holder !== holder) return claim(runId, holder, next);
      return renewers.get(keys.shardOfRun(runId))!({ runId, ...next });
    },

    async appendText(runId, chunk) {
      const touched = [runKey(runId), keys.shardOfRun(runId).text(runId)];
      await server.write(APPEND_TEXT, touched, [writer, String(++chunks), pack(chunk)], "fleeting");
    },
    async text(runId, skip) {
      return (await server.read<string[]>(TEXT, [keys.shardOfRun(runId).text(runId)], [String(skip)])).map(unpack);
    },
    watch: (runId, topic, onNews) => server.subscriber.listen(runKey(runId), topic, onNews),

    erase(runId, part) {
      const shard = keys.shardOfRun(runId);
      return server.write(ERASE, [shard.run(runId), shard.index, shard.requests, shard.text(runId)], [runId, part]);
    },
    async rewriteLog(runId, entries) {
      const fields = entries.flatMap(([number, text]) => [`e:${number + 1}`, pack(text)]);
      await server.write(REWRITE_LOG, [runKey(runId)], fields);
    },
    async dropPayloads(runId, ids) {
      await server.write(DROP_PAYLOADS, [runKey(runId)], ids.map(payloadField));
    },
  };
}

function commitArguments(commit: Commit): string[] {
  const { runId, listing, opened, closed } = commit;
  const payloads = payloadTexts(commit.payloads);
  if (commit.durable) payloads.push("durable", String(commit.expectedVersion + 1));
  return [
    runId,
    `\n${JSON.stringify(commit.id)}`,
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
      ? ["listed", [listingText(runId, listing), ...listScopes(listing, commit.correlation)].join("\n")]
      : []),
    ...payloads,
    ...closed.map((entry) => requestField(entry.id)),
    ...opened.flatMap((entry) => requestTexts(runId, listing.tenant, entry)),
    ...(commit.thread ? changeArguments(commit.thread) : []),
  ];
}
