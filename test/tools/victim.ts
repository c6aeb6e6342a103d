// Runs one payment under a standing policy, and sends itself SIGKILL at the moment that it is given.

import { writeSync } from "node:fs";
import type { Store } from "pawl";
import { paymentsHarness } from "../approvals/payments.ts";
import { openStore } from "../support/store-description.ts";

export type Moment = "asking" | "before dispatch" | "before effect" | "during" | "before receipt" | "after receipt";

const { description, logPath, idempotent, moment } = JSON.parse(process.argv[2]!);
const real = openStore(description);
let hasActed = false;

function reach(now: Moment): void {
  if (now === moment) process.kill(process.pid, "SIGKILL");
}

// Only the commit that starts a write asks to be durable.
const store: Store = {
  ...real,
  async commit(commit) {
    if (commit.durable) reach("before dispatch");
    if (hasActed) reach("before receipt");
    const answer = await real.commit(commit);
    if (commit.durable) reach("before effect");
    if (hasActed) reach("after receipt");
    return answer;
  },
};

const harness = paymentsHarness({
  store,
  logPath,
  idempotent,
  approver({ id }) {
    writeSync(1, id);
    reach("asking");
    return "approve";
  },
  onEffect() {
    hasActed = true;
    reach("during");
  },
});
await harness.run("payments", "Pay.");
await harness.close();
