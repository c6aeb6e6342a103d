import { workflow } from "pawl";
import { z } from "zod";

export interface TallyOptions {
  /** Runs within a check of an even candidate. */
  onCheck?(): unknown;
  budget?: { repairs?: number; replays?: number; takeovers?: number };
}

/** The workflow that both processes register. An odd count is repaired, and a large one is reviewed. */
export function tally({ onCheck, budget }: TallyOptions = {}) {
  return workflow({
    id: "tally",
    input: z.string(),
    output: z.object({ n: z.int() }),
    prompt: (text) => text,
    checks: (check) => [
      check.constraint("odd", async ({ n }) => (n % 2 === 1 ? `${n} is odd.` : (await onCheck?.(), true))),
      check.policy("large", ({ n }) => n < 100, { onFail: "review" }),
    ],
    budget: { repairs: 1, ...budget },
  });
}
