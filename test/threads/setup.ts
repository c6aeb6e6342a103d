import { type HarnessOptions, memoryStore, tool, workflow } from "pawl";
import { manualClock, reply, type Script } from "pawl/testing";
import { onTestFinished } from "vitest";
import { z } from "zod";
import type { LooseOptions } from "../../workflow/options.ts";
import { rig } from "../loop/rig.ts";

export const CUSTOMER = { tenant: "acme", actor: "u1" };
export const CHAT = { ...CUSTOMER, thread: "c42" };

const textIn = ({ content }: any): string =>
  typeof content === "string" ? content : content.map((part: any) => part.text ?? "").join("");

/** Calls the tool that the latest message names, as in "refund A-17", and otherwise echoes it. */
export const obedient: Script = ({ prompt }) => {
  const last = prompt.at(-1)!;
  if (last.role === "tool") return "Done.";
  const [, name, order] = /^(refund|track|wire) (\S+)/.exec(textIn(last)) ?? [];
  return name ? reply.call(name, { order }) : `Re: ${textIn(last).slice(0, 30)}`;
};

interface DeskOptions extends Partial<HarnessOptions> {
  flow?: Partial<LooseOptions>;
  script?: Script;
  refund?: object;
  paid?: string[];
}

/** A support desk. `another()` gives a second process on the same store and clock. */
export function desk({ flow: more, script = obedient, refund, paid = [], ...options }: DeskOptions = {}) {
  const input = z.object({ order: z.string() });
  const pay = ({ order }: any) => (paid.push(order), `Paid ${order}.`);
  const tools = {
    track: tool({ input, risk: "read", run: ({ order }) => `Parcel Z-${order}` }),
    refund: tool({ input, risk: "write", approval: { role: "manager" }, run: pay, ...refund }),
    wire: tool({ input, risk: "write", run: pay }),
  };
  const flow = workflow({
    id: "support",
    input: z.any(),
    tools,
    ...(!more?.stages && { prompt: (given: any) => given }),
    ...more,
  } as LooseOptions);
  const shared = { store: memoryStore(), clock: manualClock(), ...options };
  const approver = ({ tool: name, duplicateOf }: any) => (name === "wire" && !duplicateOf ? "approve" : "pending");
  const made = rig(flow, script, { approver, ...shared } as any);
  const { harness, model } = made;
  onTestFinished(() => harness.close());
  return {
    ...made,
    flow,
    paid,
    another: (changes: DeskOptions = {}) => desk({ flow: more, script, refund, paid, ...shared, ...changes }),
    say: (text: unknown, runOptions: object = {}) => harness.run(flow, text, { ...CHAT, ...runOptions }),
    send: async (text: unknown, runOptions: object = {}) =>
      (await harness.start(flow, text, { ...CHAT, ...runOptions })).runId,
    /** Decides the run's first open request, and leaves the run to go on. */
    async decide(runId: string, decision: any = "approve", ruling: object = {}) {
      const [{ id, digest }] = (await harness.approvals.list({ runId })) as [any];
      const reviewer = { id: "rae", tenant: "acme", roles: ["manager", "approver"] };
      return harness.approvals.decide(id, { digest, decision, reviewer, ...ruling });
    },
    /** The latest request, as one text. */
    seen: () => JSON.stringify(model.calls.at(-1)!.prompt),
    lines: () => model.calls.at(-1)!.prompt.map((message: any) => `${message.role}: ${textIn(message)}`),
  };
}
