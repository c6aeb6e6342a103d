import { createHarness, memoryStore, tool, workflow } from "pawl";
import { manualClock, scriptedModel } from "pawl/testing";
import { z } from "zod";

export function desk(options: object, script: any = () => "Done", more: object = {}) {
  const ran: string[] = [];
  const named = (name: string, policy: object) =>
    tool({ input: z.object({ n: z.int().optional() }), risk: "read", run: () => ran.push(name), ...policy });
  const flow = workflow({
    id: "desk",
    input: z.string(),
    instructions: "Be brief.",
    prompt: (text) => text,
    tools: {
      invoice: named("invoice", { domain: "billing" }),
      "orders.refund": named("orders.refund", { domain: "billing", risk: "write" }),
      track: named("track", { domain: "shipping" }),
      clock: named("clock", {}),
    },
    ...more,
  });
  const model = scriptedModel(script, { modelId: "platform" });
  const clock = manualClock();
  const store = memoryStore();
  const harness = createHarness({ workflows: [flow], model, store, clock, approver: () => "pending", ...options });
  return {
    flow,
    model,
    clock,
    store,
    harness,
    ran,
    run: (tenant = "acme"): Promise<any> => harness.run(flow, "Go", { tenant }),
  };
}

export const offered = (call) => call.tools.map(({ name }) => name);
