import { z } from "zod";
import { lazy } from "../../base/lazy.ts";
import { statusOf } from "../../machines/step.ts";
import { isTerminal } from "../../run/states.ts";
import { decode } from "../../run/stored/encoding.ts";
import { readEvents } from "../../run/stored/log.ts";
import type { StoredChunk } from "../driver/text-writer.ts";
import type { Environment } from "../environment.ts";
import { Follower, POLL_MS } from "../follower.ts";
import { checked, openFor, type Viewer } from "./access.ts";
import { changesAttempt, Interleaver, type StreamItem } from "./interleaver.ts";
import { viewOf } from "./results.ts";
import { EXTRAS, type Extra } from "./stream-extras/items.ts";
import { ExtrasReader } from "./stream-extras/reader.ts";

export interface StreamOptions<Included extends Extra = never> {
  /** The `cursor` of the last item already seen, from any process. */
  after?: string;
  /** Go on through waits, until the run ends. By default the stream ends when the run waits. */
  follow?: boolean;
  /** Further types of item to give. */
  include?: readonly Included[];
  signal?: AbortSignal;
}

export type Streamer = <Included extends Extra = never>(
  runId: string,
  options?: StreamOptions<Included>,
) => AsyncGenerator<StreamItem<NoInfer<Included>>, void>;

const includeSchema = lazy(() => z.array(z.enum(EXTRAS)));

/** Only reads: leaving the stream never touches the run. */
export function streamOf<Included extends Extra>(
  env: Environment,
  viewer: Viewer,
  runId: string,
  options: StreamOptions<Included> = {},
): AsyncGenerator<StreamItem<Included>, void> {
  return itemsOf(env, viewer, runId, options) as AsyncGenerator<StreamItem<Included>, void>;
}

async function* itemsOf(
  env: Environment,
  viewer: Viewer,
  runId: string,
  { after, follow, include, signal }: StreamOptions<Extra>,
): AsyncGenerator<StreamItem<Extra>, void> {
  const interleaver = new Interleaver(after);
  const extras = include && new ExtrasReader(checked(includeSchema(), include, "`include`"), interleaver.cursor);
  const follower = new Follower(env, runId);
  let chunksRead = 0;
  let reportedVersion = 0;
  try {
    while (!signal?.aborted) {
      env.assertOpen();
      // In this order, the events reach at least as far as the record, and the text as far as the events.
      const copy = await openFor(env, viewer, runId);
      const entries = await env.store.events(runId, interleaver.entries);
      const payloads = copy.payloadsErased ? undefined : copy.payloads;
      const events = await readEvents(runId, entries, payloads);
      if (events.some(changesAttempt)) chunksRead = 0;
      const stored = copy.record.context.run.stream ? await env.store.text(runId, chunksRead) : [];
      const chunks = stored.map(decode) as StoredChunk[];
      await extras?.take(copy, events, chunks, chunksRead === 0);
      chunksRead += chunks.length;
      const texts = chunks.filter((chunk) => "attempt" in chunk);
      for await (const item of interleaver.merge(events, texts, payloads)) {
        if (extras) yield* extras.before(item, copy);
        yield item;
      }
      interleaver.passed(entries.length);
      if (entries.length + chunks.length > 0) follower.sawChange();

      const isCurrent = !events.some(({ kind, version }) => kind !== "ignored" && version > copy.version);
      const isAtRest = statusOf(copy.record) !== "running" && isCurrent && copy.version > reportedVersion;
      const result = isAtRest ? await viewOf(copy) : undefined;
      if (result && result.status !== "running") {
        reportedVersion = copy.version;
        const item = { type: "result", result, cursor: interleaver.cursor } as const;
        if (extras) yield* extras.before(item, copy);
        yield item;
        if (!follow || isTerminal(copy.record.state)) return;
      }
      if (extras && isCurrent && (result?.status ?? statusOf(copy.record)) === "running")
        yield* extras.underWay(copy, interleaver.openAttempt);
      const isAtWorkElsewhere = statusOf(copy.record) === "running" && !env.holders.has(copy.lease?.holder ?? "");
      const text = copy.record.context.run.stream && isAtWorkElsewhere;
      // Only a descendant is at work, which is no change of this run.
      const withinMs = result?.status === "running" ? POLL_MS : undefined;
      await follower.next({ text, withinMs }, [signal, env.closing]);
    }
  } finally {
    follower.stop();
  }
}
