// A lead with two children, and an agent whose conversation outgrows its limit, for the command line and the studio.

import { asTool, tool, workflow } from "pawl";
import { reply, type ScriptedCall, type ScriptStep, scriptedModel } from "pawl/testing";
import { z } from "zod";

const HOSTILE = "<b>bold</b>\u001b[2J";

/** The tokens that `render` has been given. */
export const tokens: string[] = [];

const Job = z.object({ job: z.string() });
const turnsIn = ({ prompt }: ScriptedCall) => prompt.filter(({ role }) => role === "tool").length;

/** Takes its first step, and then repeats the last that it was told. */
function agent(id: string, first: ScriptStep, more: object = {}) {
  const model = scriptedModel((call) => (turnsIn(call) === 0 ? first : `Heard ${call.text.split("\n").at(-1)}`));
  return workflow({ id, input: Job, prompt: ({ job }) => job, model, ...more });
}

const output = z.object({ url: z.string() });
const render = tool({ input: Job, output, risk: "read", deferred: true, run: (_, { token }) => tokens.push(token) });
const pick = tool({ input: Job, risk: "read", deferred: true });
const pay = tool({ input: Job, risk: "write", approval: { role: "manager" }, run: () => "paid" });
const read = tool({ input: z.object({ page: z.int() }), risk: "read", run: ({ page }) => `${page} `.repeat(2_000) });

const job = { job: HOSTILE };
const renderer = agent("renderer", reply.call("render", job), { tools: { render } });
const payer = agent("payer", reply.call("pay", job), { tools: { pay } });
const asker = agent("asker", "Asked.", { requires: { which: (_, { answers }) => answers.length > 0 || "Which one?" } });

export const longWork = [
  agent("lead", reply.calls(["payer", job], ["renderer", job]), {
    tools: {
      payer: asTool(payer, { budget: { modelCalls: 3 } }),
      renderer: asTool(renderer, { budget: { modelCalls: 4 } }),
    },
  }),
  agent("curious", reply.call("asker", job), { tools: { asker: asTool(asker) } }),
  agent("picker", reply.call("pick", job), { tools: { pick } }),
  workflow({
    id: "reader",
    input: Job,
    prompt: () => "Read on.",
    tools: { read },
    compaction: { atTokens: 6_000 },
    model: scriptedModel((call) => (turnsIn(call) < 10 ? reply.call("read", { page: turnsIn(call) }) : "Read.")),
  }),
];
