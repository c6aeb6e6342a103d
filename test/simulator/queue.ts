import type { Queue } from "pawl";
import type { WakeUp } from "../../persistence/ports/queue.ts";
import type { Process } from "./process.ts";
import type { World } from "./world.ts";

/** A queue at its worst: while the storm lasts it drops wake-ups, and delivers others twice. */
export function unreliableQueue(world: World): (process: Process) => Queue {
  let wakeUps: WakeUp[] = [];
  let takers: { process: Process; give(wakeUp: WakeUp): void }[] = [];

  function deliver(): void {
    takers = takers.filter(({ process }) => !process.isDead);
    while (wakeUps.length > 0 && takers.length > 0) {
      const [{ process, give }, wakeUp] = [takers.shift()!, wakeUps.shift()!];
      process.deliver(world.random.between(0, 10), () => give(wakeUp));
    }
  }

  return (process) => ({
    async enqueue(wakeUp) {
      const copies = world.isStormy ? world.random.pick([0, 1, 1, 1, 2]) : 1;
      if (copies !== 1) world.fault(copies ? "duplicate wake-up" : "lost wake-up", process.name);
      wakeUps.push(...Array.from({ length: copies }, () => wakeUp));
      deliver();
    },
    missing: async (runIds) => runIds.filter((runId) => !wakeUps.some((queued) => queued.runId === runId)),
    withdraw: async (runId) => void (wakeUps = wakeUps.filter((queued) => queued.runId !== runId)),
    async *take() {
      for (;;) {
        yield await new Promise<WakeUp>((give) => {
          takers.push({ process, give });
          deliver();
        });
      }
    },
    close: async () => {},
  });
}
