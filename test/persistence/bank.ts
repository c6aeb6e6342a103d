import { createHarness, type Store, tool, workflow } from "pawl";
import { reply, scriptedModel } from "pawl/testing";
import { onTestFinished } from "vitest";
import { z } from "zod";

interface Options {
  /** Shared by the harnesses that stand for several processes. */
  payments?: string[];
  onError?(error: Error): void;
}

/** A harness whose one workflow pays, once a person has approved. The tool pays each time that it is called. */
export function openBank(store: Store, { payments = [], onError = () => {} }: Options = {}) {
  const pay = tool({
    input: z.object({}),
    risk: "write",
    approval: { role: "manager" },
    run(_, { idempotencyKey }) {
      payments.push(idempotencyKey);
      return "Payment sent";
    },
  });
  const refund = workflow({ id: "refund", input: z.string(), prompt: String, tools: { pay } });
  const model = scriptedModel(({ text }) => (text.includes("Payment sent") ? "Done" : reply.call("pay", {})));
  const harness = createHarness({ workflows: [refund], model, store, approver: () => "pending", onError });
  onTestFinished(() => harness.close());
  return {
    harness,
    payments,
    /** Gives the run's id once it waits for approval. */
    ask: async () => (await harness.run(refund, "Refund it")).runId,
    async approve(runId: string) {
      const [request] = await harness.approvals.list({ runId });
      if (!request) return "not_found";
      const reviewer = { id: "ada", roles: ["manager"] };
      return harness.approvals.decide(request.id, { digest: request.digest, reviewer, decision: "approve" });
    },
  };
}
