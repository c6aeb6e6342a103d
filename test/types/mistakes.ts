// Each statement after a label is a mistake. messages.test.ts reads what the compiler says of it.

import { createHarness, memoryStore, tool, workflow } from "pawl";
import { z } from "zod";

const refund = tool({ input: z.object({ orderId: z.string() }), risk: "write", run: () => ({ cents: 500 }) });
const lookUp = tool({ input: z.object({ query: z.string() }), risk: "read", run: () => "Found" });
const input = z.object({ mail: z.string(), guests: z.int() });
const base = { id: "book", input, tools: { refund, lookUp } };
const rough = { label: "rough", lost: ["all"], notice: "Rough." };
const book = workflow({ ...base, prompt: String });
const harness = createHarness({ workflows: [book], store: memoryStore() });

// a mistyped field of an input
await harness.run(book, { mail: "Friday?", guests: "two" });
// a missing field of an input
await harness.run(book, { mail: "Friday?" });
// a misspelt field of an input
await harness.as({}).start(book, { mail: "Friday?", guest: 2 });
// a misspelt tool in a calls stage
workflow({ ...base, stages: (s) => s.calls("act", () => [{ tool: "refnud", args: { orderId: "A" } }]) });
// a mistyped argument
workflow({ ...base, stages: (s) => s.calls("act", () => [{ tool: "refund", args: { orderId: 17 } }]) });
// a misspelt tool in a list
workflow({ ...base, stages: (s) => s.model("ask", { prompt: String, tools: ["refnud"] }) });
// a misspelt toolChoice
workflow({ ...base, prompt: String, toolChoice: { tool: "refnud" } });
// a fallback that lacks a field
workflow({ ...base, prompt: String, output: input, fallback: { ...rough, run: () => ({ mail: "" }) } });
// a workflow in place of a number
export const shown: number = book;
