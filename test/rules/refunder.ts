// One of the processes of the race. It proposes its share of the refunds, approves what reaches the inbox, and works.

import { openStore } from "../support/store-description.ts";
import { type RaceSettings, REFUNDS, raceHarness, refundAt } from "./race.ts";

const settings: RaceSettings & { side: number; sides: number } = JSON.parse(process.argv[2]!);
const { harness, flow } = raceHarness(openStore(settings.description), settings);
const AT_ONCE = 4;

harness.work();
// After a kill it starts from its first refund again, and their keys make that harmless.
const numbers = Array.from({ length: REFUNDS }, (_, at) => at).filter((at) => at % settings.sides === settings.side);
await Promise.all(
  Array.from({ length: AT_ONCE }, async () => {
    for (let at = numbers.shift(); at !== undefined; at = numbers.shift()) {
      const { runId } = await harness.start(flow, refundAt(at), { key: String(at) });
      const result = await harness.wait(runId);
      // One request in three is approved, so that the cap is not the only way to be paid.
      for (const { id, digest } of result.status === "waiting" ? await harness.approvals.list({ runId }) : []) {
        const decision = at % 3 === 0 ? "approve" : "reject";
        await harness.approvals.decide(id, { digest, decision, reviewer: { id: "m1", roles: ["manager"] } });
      }
    }
  }),
);
process.send?.("done");
