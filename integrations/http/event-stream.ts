import { stringify } from "../../base/json.ts";
import type { Visit } from "./endpoint.ts";

export interface ServerEvent {
  event?: string;
  id?: string;
  data: unknown;
}

const HEARTBEAT = ":\n\n";

/** JSON has no raw line breaks, so no text of a user's or a model's can begin a field of its own. */
export function frame({ event, id, data }: ServerEvent): string {
  return `${event ? `event: ${event}\n` : ""}${id ? `id: ${id}\n` : ""}data: ${stringify(data)}\n\n`;
}

type Producer = (signal: AbortSignal) => AsyncGenerator<string, void>;

/** A login is checked once for each request, so a stream must not outlive it for long. */
async function* forAtMost(limitMs: number, produce: Producer, signals: AbortSignal[]): AsyncGenerator<string, void> {
  const overdue = new AbortController();
  const timer = setTimeout(() => overdue.abort(), limitMs).unref();
  try {
    yield* produce(AbortSignal.any([...signals, overdue.signal]));
  } finally {
    clearTimeout(timer);
  }
}

/** Sends frames as fast as the reader takes them. `produce`'s signal aborts when the reader leaves, or time is up. */
export function eventStream(
  { settings, signal }: Visit,
  produce: Producer,
  headers?: Record<string, string>,
): Response {
  const left = new AbortController();
  const frames = forAtMost(settings.maxStreamMs, produce, [signal, left.signal]);
  const encoder = new TextEncoder();
  let heartbeat: NodeJS.Timeout | undefined;
  const source: ConstructorParameters<typeof ReadableStream<Uint8Array>>[0] = {
    // Some servers hold the headers back until there is a first byte.
    start: (controller) => controller.enqueue(encoder.encode(HEARTBEAT)),
    async pull(controller) {
      heartbeat = setInterval(() => controller.enqueue(encoder.encode(HEARTBEAT)), settings.heartbeatMs);
      const { done, value } = await frames.next().finally(() => clearInterval(heartbeat));
      if (left.signal.aborted) return;
      if (done) controller.close();
      else controller.enqueue(encoder.encode(value));
    },
    async cancel() {
      clearInterval(heartbeat);
      left.abort();
      await frames.return();
    },
  };
  return new Response(new ReadableStream(source), {
    // The second keeps nginx from buffering.
    headers: { "content-type": "text/event-stream", "x-accel-buffering": "no", ...headers },
  });
}
