import type { LiveChat } from "./messages.ts";
import { isUnsettled, type Link, refresh } from "./refresh.ts";
import { lacksThreads } from "./server.ts";

export interface WatchOptions {
  /** How often to ask while a turn waits. Default 3 s. */
  everyMs?: number;
  /** Told when the server can't be asked. It is asked again all the same. */
  onError?(error: unknown): void;
}

/** The parts of a browser's window that are used, where there is one. */
type Page = Partial<Pick<EventTarget, "addEventListener">> & { document?: { hidden: boolean } };

const LONGEST_PAUSE_MS = 30_000;

/** It asks and hangs up. A stream for each waiting turn would use up the six connections that a browser has for a site. */
export function watch(chat: LiveChat, link: Link, { everyMs = 3_000, onError }: WatchOptions = {}): () => void {
  const page = globalThis as Page;
  const stopped = new AbortController();
  let timer: ReturnType<typeof setTimeout> | undefined;
  let isAsking = false;
  let isDue = true;
  let faults = 0;

  async function tick(): Promise<void> {
    if (isAsking) return;
    isAsking = true;
    clearTimeout(timer);
    try {
      if (isDue || (!page.document?.hidden && isUnsettled(chat, link))) isDue = !(await refresh(chat, link));
      faults = 0;
    } catch (error) {
      faults += 1;
      // Asking again is of no use.
      if (lacksThreads(error)) stopped.abort();
      onError?.(error);
    } finally {
      isAsking = false;
      const pauseMs = Math.max(everyMs, Math.min(everyMs * 2 ** faults, LONGEST_PAUSE_MS));
      if (!stopped.signal.aborted) timer = setTimeout(() => void tick(), pauseMs);
    }
  }

  // The user may have written on another device in the meantime.
  function wake(): void {
    if (page.document?.hidden) return;
    isDue = true;
    void tick();
  }

  for (const event of ["online", "focus", "visibilitychange"])
    page.addEventListener?.(event, wake, { signal: stopped.signal });
  link.outbox.addWatch(chat.id, wake, stopped.signal);
  void tick();
  return () => {
    stopped.abort();
    clearTimeout(timer);
  };
}
