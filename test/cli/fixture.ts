import { appendFileSync, existsSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { createHarness, tool, type Workflow, workflow } from "pawl";
import { sqliteStore } from "pawl/sqlite";
import { reply, scriptedModel } from "pawl/testing";
import { z } from "zod";

const echo = workflow({
  id: "echo",
  input: z.string().max(200),
  prompt: (text) => text,
  requires: { which_order: (text, { answers }) => text !== "vague" || answers.length > 0 || "Which order?" },
  checks: (check) => [
    check.constraint("too_long", (text) => !["degrade", "fail"].includes(text) || "Say less."),
    check.policy("banned", (text) => text !== "reject"),
    check.policy("for_legal", (text) => text !== "transfer", { onFail: "transfer", owner: "legal" }),
    check.policy("risky", (text) => !text.startsWith("review") || "An editor has to see it.", { onFail: "review" }),
  ],
  approval: { role: "editor" },
  fallback: {
    label: "canned",
    lost: ["detail"],
    notice: "This is a stock answer.",
    run: ({ input }) => (input === "fail" ? Promise.reject(new Error("No stock answer.")) : "stock"),
  },
});

const order = workflow({ id: "order", input: z.object({ id: z.number() }), prompt: ({ id }) => `order ${id}` });

const chat = workflow({ id: "chat", input: z.string(), instructions: "Say what you heard.", prompt: (text) => text });

const refund = tool({
  description: "Refund an order",
  input: z.object({ order: z.string() }),
  risk: "write",
  approval: { role: "manager" },
  run: (args) => {
    if (args.order === "lost") throw new Error("The connection dropped.");
    return { refunded: args.order };
  },
});
const support = workflow({ id: "support", input: z.string(), prompt: (text) => `refund ${text}`, tools: { refund } });

/** More workflows, for a test that needs its own. */
export const extraWorkflows: Workflow[] = [];

/** A harness on the SQLite file in `folder`. Each model call is logged to calls.log there. */
export function fixtureHarness(folder: string) {
  const model = scriptedModel(async ({ text, tools, prompt }) => {
    const [first] = text.split("\n\n");
    appendFileSync(join(folder, "calls.log"), `${first}\n`);
    while (first === "held" && !existsSync(join(folder, "release"))) await sleep(10);
    if (first === "noisy") console.log("a stray log line");
    if (prompt[0].content === "Say what you heard.") {
      const said = prompt.flatMap(({ role, content }) => (role === "user" ? content.map((part) => part.text) : []));
      return `Heard ${said.join(", ")}`;
    }
    if (tools.length === 0) return first;
    return prompt.length === 1 ? reply.call("refund", { order: text.slice("refund ".length) }) : "Done.";
  });
  return createHarness({
    workflows: [echo, order, support, chat, ...extraWorkflows],
    model,
    store: sqliteStore(join(folder, "pawl.db")),
    approver: () => "pending",
    leaseMs: Number(process.env.LEASE_MS ?? 15_000),
  });
}
