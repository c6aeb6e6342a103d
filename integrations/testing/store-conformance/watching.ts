import { inTime } from "../../../base/clock.ts";
import type { Store, Topic } from "../../../persistence/ports/store.ts";
import { type Cases, T0, write } from "./fixtures.ts";

const PATIENCE_MS = 10_000;
const leaseOf = (holder: string) => ({ holder, untilMs: T0 });

/** Makes each change in turn to a run that "a" holds, and waits to hear of it. */
async function assertHears(store: Store, topic: Topic, changes: Record<string, () => Promise<unknown>>): Promise<void> {
  if (!store.watch) return;
  await write(store, "r", 1, { lease: leaseOf("a") });
  let hear = (): void => {};
  const stop = store.watch("r", topic, (isLive) => isLive && hear());
  try {
    for (const [name, change] of Object.entries({ "its own start": async () => {}, ...changes })) {
      const heard = new Promise<void>((resolve) => (hear = resolve));
      await change();
      const overdue = (): Error => new Error(`A watch of "${topic}" did not tell of ${name}.`);
      await inTime(PATIENCE_MS, () => heard, overdue);
    }
  } finally {
    stop();
  }
}

export const watchCases: Cases = {
  "a watch of the log tells of commits, notes and a new holder": (store) =>
    assertHears(store, "log", {
      "a commit": () => write(store, "r", 2, { lease: "keep" }),
      "a note": () => store.note("r", { events: "late", payloads: [], keep: true }),
      "a claim": () => store.swapLease("r", "a", leaseOf("b")),
    }),

  "a watch of the text tells of each chunk": (store) =>
    assertHears(store, "text", {
      "the first chunk": () => store.appendText("r", "one"),
      "the next chunk": () => store.appendText("r", "two"),
    }),

  "a watch of the lease tells of a new holder, and of none": (store) =>
    assertHears(store, "lease", {
      "a takeover": () => write(store, "r", 2, { lease: leaseOf("b") }),
      "a cancellation": () => write(store, "r", 3, { lease: null }),
    }),
};
