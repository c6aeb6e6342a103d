// One side of a race, in a process of its own. It decides each request that it is sent.

import { once } from "node:events";
import type { Store } from "pawl";
import { openStore } from "../support/store-description.ts";
import { paymentsHarness } from "./payments.ts";

const { description, logPath } = JSON.parse(process.argv[2]!);
const real = openStore(description);
const next = async () => (await once(process, "message"))[0];
let isAtLine = false;

/** Holds a decision's first commit until the rival has one ready too, so that neither can be merely late. */
const store: Store = {
  ...real,
  async commit(commit) {
    if (isAtLine) {
      isAtLine = false;
      process.send!({ version: commit.expectedVersion });
      const startNs = BigInt((await next()).startNs);
      while (process.hrtime.bigint() < startNs);
    }
    return real.commit(commit);
  },
};

const harness = paymentsHarness({ store, logPath });
process.on("disconnect", () => process.exit());
process.send!({ ready: true });
for (;;) {
  const { id, digest, runId, decision } = await next();
  isAtLine = true;
  const reviewer = { id: `reviewer-${process.pid}`, roles: ["approver"] };
  const answer = await harness.approvals.decide(id, { digest, decision, reviewer });
  const { status, receipts } = await harness.wait(runId);
  process.send!({ answer, status, receipts: receipts.length });
}
