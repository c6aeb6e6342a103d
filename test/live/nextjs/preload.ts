// Loaded into the app's process before Next.js, as a host's own runtime would be. It imports nothing.

const promised: Promise<unknown>[] = [];
const context = { waitUntil: (work: Promise<unknown>) => void promised.push(work) };
// Where `after` looks for the host's `waitUntil`.
Object.assign(globalThis, { [Symbol.for("@next/request-context")]: { get: () => context } });

const realNow = Date.now;
let aheadMs = Number(process.env.CLOCK_AHEAD_MS);
Date.now = () => realNow() + aheadMs;

process.on("message", async (order: { aheadMs: number } | "settle") => {
  if (order === "settle") while (promised.length > 0) await Promise.allSettled(promised.splice(0));
  else aheadMs = order.aheadMs;
  process.send!(order === "settle" ? "settled" : "moved");
});
process.on("disconnect", () => process.kill(process.pid, "SIGKILL"));
