import { createHarness, type Harness, type HarnessOptions, memoryStore, type Store, tool, workflow } from "pawl";
import { manualClock, reply, type Script, scriptedModel } from "pawl/testing";
import { onTestFinished } from "vitest";
import { z } from "zod";

const MANAGER = { id: "grace", roles: ["manager"] };

/** Notes each call of the store that is not a read. */
export function watched(store: Store, writes: string[]): Store {
  const READS = ["load", "events", "payloads", "list", "inbox", "text", "balance", "rows", "close", "verify"];
  const watch = (part: any, prefix = ""): any =>
    Object.fromEntries(
      Object.entries(part).map(([name, member]) => {
        if (typeof member !== "function") return [name, member && watch(member, `${name}.`)];
        return [
          name,
          (...args: unknown[]) => (READS.includes(name) || writes.push(prefix + name), member.apply(part, args)),
        ];
      }),
    );
  return watch(store);
}

export function desk(workflows: HarnessOptions["workflows"], script: Script, options: Partial<HarnessOptions> = {}) {
  const model = scriptedModel(script);
  const clock = manualClock();
  const writes: string[] = [];
  const store = watched(options.store ?? memoryStore(), writes);
  const harness: Harness = createHarness({ workflows, model, clock, approver: () => "pending", ...options, store });
  onTestFinished(() => harness.close());

  async function decide(runId: string, decision: object = {}, reviewer: object = MANAGER) {
    const [request] = await harness.approvals.list({ runId });
    const { id, digest, tenant } = request!;
    await harness.approvals.decide(id, {
      digest,
      decision: "approve",
      reviewer: { tenant, ...reviewer },
      ...decision,
    } as never);
    return harness.wait(runId);
  }
  return { harness, model, clock, store, writes, decide };
}

/** Repeats its input, and the last word of a repair. */
export const echo: Script = ({ prompt, text }) =>
  prompt.some(({ role }) => role === "assistant") ? "short" : text.split("\n\n").at(-1)!;

export const speaker = (options: object = {}) =>
  workflow({ id: "speaker", input: z.string(), instructions: "Repeat it.", prompt: (text) => text, ...options });

export const shop = (refund: object = {}, options: object = {}) =>
  workflow({
    id: "shop",
    input: z.string(),
    prompt: (text) => text,
    tools: {
      refund: tool({
        input: z.object({ order: z.string(), cents: z.int() }),
        risk: "write",
        approval: { role: "manager" },
        run: ({ order }) => ({ refunded: order }),
        ...refund,
      }),
    },
    ...options,
  });

/** Refunds the order that the latest message names, and then says what it was told. */
export const clerk: Script = ({ prompt }) => {
  const last = JSON.stringify(prompt.at(-1)!.content);
  const order = prompt.at(-1)!.role === "user" && /^\[\{"type":"text","text":"Refund (\w+)/.exec(last)?.[1];
  return order
    ? reply.call("refund", { order, cents: 100 })
    : `Heard ${last.length} characters after ${prompt.length} messages.`;
};
