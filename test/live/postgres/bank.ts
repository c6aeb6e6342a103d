import { type Transaction, tool, workflow } from "pawl";
import { z } from "zod";

export const LEASE_MS = 800;

/** Where a worker can be struck: before the transaction begins, between its two updates, and just after its commit. */
export type Point = "before" | "inside" | "after";

/** A worker waits at each point until it is told to go on. */
export type Word = { id: number; point: Point; runId: string } | { news: "ready" | "deadlock" };

const order = z.object({ number: z.int(), from: z.int(), to: z.int(), cents: z.int() });
export type Order = z.infer<typeof order>;

/** Enough that no transfer is given up, however often it is struck or loses a deadlock. */
const TRIES = 200;

/** Each run makes one transfer, and needs no model. */
export function bankWith(transfer: (order: Order, tx: Transaction, runId: string) => Promise<void>) {
  return workflow({
    id: "bank",
    input: order,
    tools: {
      transfer: tool({
        input: order,
        risk: "write",
        transactional: true,
        timeoutMs: 2_000,
        run: (args, { tx, runId }) => transfer(args, tx, runId).then(() => args.number),
      }),
    },
    stages: (stages) => stages.calls("pay", (_, { input }) => [{ tool: "transfer", args: input }]),
    budget: { replays: TRIES, takeovers: TRIES, toolCalls: TRIES },
  });
}
