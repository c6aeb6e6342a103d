import { statusOf } from "../../machines/step.ts";
import type { Result } from "../../run/result.ts";
import { isTerminal } from "../../run/states.ts";
import { decode } from "../../run/stored/encoding.ts";
import { readEvents } from "../../run/stored/log.ts";
import type { TextChunk } from "../driver/text-writer.ts";
import type { Environment } from "../environment.ts";
import { openFor, type Viewer } from "./access.ts";
import { changesAttempt, Interleaver, type StreamItem } from "./interleaver.ts";
import { viewOf } from "./results.ts";
import { lookAgainInMs } from "./waiting.ts";

export interface StreamOptions {
  /** The `cursor` of the last item already seen, from any process. */
  after?: string;
  /** Go on through waits, until the run ends. By default the stream ends when the run waits. */
  follow?: boolean;
  signal?: AbortSignal;
}

/** Only reads: leaving the stream never touches the run. */
export async function* streamOf(
  env: Environment,
  viewer: Viewer,
  runId: string,
  options: StreamOptions = {},
): AsyncGenerator<StreamItem, void> {
  const { follow, signal } = options;
  const interleaver = new Interleaver(options.after);
  const watch = env.changes.watch(runId);
  let chunksRead = 0;
  let reportedVersion = 0;
  try {
    for (let idleLooks = 0; !signal?.aborted; idleLooks++) {
      env.assertOpen();
      // In this order, the events reach at least as far as the record, and the text as far as the events.
      const copy = await openFor(env, viewer, runId);
      const entries = await env.store.events(runId, interleaver.entries);
      const payloads = copy.payloadsErased ? undefined : copy.payloads;
      const events = await readEvents(runId, entries, payloads);
      if (events.some(changesAttempt)) chunksRead = 0;
      const chunks = copy.record.context.run.stream ? await env.store.text(runId, chunksRead) : [];
      chunksRead += chunks.length;
      yield* interleaver.merge(events, chunks.map(decode) as TextChunk[], payloads);
      interleaver.passed(entries.length);
      if (entries.length + chunks.length > 0) idleLooks = 0;

      const isCurrent = !events.some(({ kind, version }) => kind !== "ignored" && version > copy.version);
      if (statusOf(copy.record) !== "running" && isCurrent && copy.version > reportedVersion) {
        reportedVersion = copy.version;
        yield { type: "result", result: (await viewOf(copy)) as Result, cursor: interleaver.cursor };
        if (!follow || isTerminal(copy.record.state)) return;
      }
      await watch.next(lookAgainInMs(idleLooks), [signal, env.closing]);
    }
  } finally {
    watch.stop();
  }
}
