import { type HarnessOptions, memoryStore, tool, workflow } from "pawl";
import { manualClock, reply, type Script } from "pawl/testing";
import { onTestFinished } from "vitest";
import { z } from "zod";
import type { LooseOptions } from "../../workflow/options.ts";
import { rig } from "../loop/rig.ts";

export const DAY_MS = 86_400_000;

export const CAP = {
  per: ({ customer }: any) => customer,
  amount: ({ cents }: any) => cents,
  max: 20_000,
  windowMs: DAY_MS,
};

/** Under $50 by itself, at most $200 a customer a day, a manager above that, two above $5,000, and no order twice. */
export const POLICY = {
  once: ({ order }: any) => order,
  approval: {
    role: "manager",
    quorum: ({ cents }: any) => (cents > 500_000 ? 2 : 1),
    auto: { when: ({ cents }: any) => cents < 5_000, cap: CAP },
  },
};

export const withApproval = (changes: object) => ({ approval: { ...POLICY.approval, ...changes } });
export const withCap = (changes: object) =>
  withApproval({ auto: { ...POLICY.approval.auto, cap: { ...CAP, ...changes } } });

type Refund = [order: string, cents: number, customer?: string];
const argsOf = ([order, cents, customer = "k1"]: Refund) => ({ order, cents, customer });

const proposing: Script = ({ prompt, text }) =>
  prompt.length > 1 ? "Done." : reply.calls(...JSON.parse(text).map((args: any) => ["refund", args]));

interface BankOptions extends Partial<HarnessOptions> {
  refund?: object;
  flow?: Partial<LooseOptions>;
  paid?: string[];
  script?: Script;
}

/** A scripted model proposes the refunds that its prompt lists. `another()` is a second process. */
export function bank(
  { refund: changes, flow: more, paid = [], script = proposing, ...options }: BankOptions = {},
  { isMortal = false } = {},
) {
  const refund = tool({
    input: z.object({ order: z.string(), customer: z.string(), cents: z.number() }),
    risk: "write",
    run: ({ order }) => (paid.push(order), "Paid."),
    ...POLICY,
    ...changes,
  });
  const flow = workflow({
    id: "bank",
    input: z.any(),
    tools: { refund },
    ...(!more?.stages && { prompt: (given: any) => JSON.stringify(given) }),
    ...more,
  } as LooseOptions);
  const shared = { store: memoryStore(), clock: manualClock(), ...options };
  const made = rig(flow, script, shared as any);
  const { harness } = made;
  // A process that is dead never gets to close.
  if (!isMortal) onTestFinished(() => harness.close());
  return {
    ...made,
    flow,
    paid,
    another: (other: BankOptions = {}) => bank({ refund: changes, flow: more, paid, ...shared, ...other }),
    ask: (...refunds: Refund[]): Promise<any> => harness.run(flow, refunds.map(argsOf), { actor: "u1" }),
    /** Decides the run's first open request as this manager, and gives the answer. */
    async decide(runId: string, id = "m1", ruling: object = {}) {
      const [{ id: request, digest }] = (await harness.approvals.list({ runId })) as [any];
      const reviewer = { id, roles: ["manager"] };
      return harness.approvals.decide(request, { digest, decision: "approve", reviewer, ...ruling });
    },
  };
}
