import type { ControlEvent } from "../../run/control-event.ts";
import type { Result } from "../../run/result.ts";
import type { Client } from "../../runtime/api/client.ts";

export type News =
  { type: "committed"; event: ControlEvent } | { type: "rested"; result: Result } | { type: "broke"; error: unknown };

type Runs = Pick<Client, "stream" | "wait">;

const SHORTEST_LOOK_MS = 1_000;
const LONGEST_LOOK_MS = 60_000;

/** Runs `work` when asked. If it is asked while `work` is under way, it runs it once more afterwards. */
function coalesced(work: () => Promise<unknown>): () => Promise<void> {
  let isBusy = false;
  let isAsked = false;
  return async () => {
    isAsked = true;
    if (isBusy) return;
    isBusy = true;
    while (isAsked) {
      isAsked = false;
      await work();
    }
    isBusy = false;
  };
}

/** The harness's clock may differ from this one, so a deadline is looked at until the harness finds it due. */
function lookInMs(expiresAt: string): number {
  return Math.min(Math.max(Date.parse(expiresAt) - Date.now(), SHORTEST_LOOK_MS), LONGEST_LOOK_MS);
}

/**
 * Reads the run's committed events. It takes over the run, or a descendant, whenever that has work or is overdue and
 * nobody holds it.
 */
export async function follow(
  runs: Runs,
  runId: string,
  signal: AbortSignal,
  tell: (news: News) => void,
): Promise<void> {
  const broke = (error: unknown): void => (signal.aborted ? undefined : tell({ type: "broke", error }));
  // A wait that is under way may have read the run before the latest event, and be about to say that it rests.
  const drive = coalesced(() => runs.wait(runId, { signal }));
  let timer: ReturnType<typeof setTimeout> | undefined;
  function watchDeadline(expiresAt: string): void {
    clearTimeout(timer);
    timer = setTimeout(() => {
      watchDeadline(expiresAt);
      drive().catch(broke);
    }, lookInMs(expiresAt));
  }

  try {
    for await (const item of runs.stream(runId, { follow: true, signal })) {
      if (item.type === "result") tell({ type: "rested", result: item.result });
      if (item.type === "result" && item.result.status === "waiting") watchDeadline(item.result.expiresAt);
      if (item.type !== "event" || item.event.kind === "ignored") continue;
      tell({ type: "committed", event: item.event });
      drive().catch(broke);
    }
  } catch (error) {
    broke(error);
  } finally {
    clearTimeout(timer);
  }
}
