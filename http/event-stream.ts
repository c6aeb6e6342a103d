import type { Visit } from "./endpoint.ts";
import { stringify } from "../contract/json.ts";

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

/** Sends frames as fast as the reader takes them. `produce`'s signal aborts when the reader leaves. */
export function eventStream(
  { settings, signal }: Visit,
  produce: (signal: AbortSignal) => AsyncGenerator<string, void>,
  headers?: Record<string, string>,
): Response {
  const left = new AbortController();
  const frames = produce(AbortSignal.any([signal, left.signal]));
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
