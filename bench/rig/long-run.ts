// A process that does one long run on the memory store, and notes its totals at each turn.

import { createHarness, type LanguageModel, memoryStore, type Store, tool, workflow } from "../../dist/index.js";
import { z } from "../../node_modules/zod/index.js";
import { serve } from "./child.ts";

export type Risk = "read" | "write";
export type Mark = { cpuUs: number; read: number; written: number };

/** The length of all the strings in it. */
function sizeOf(value: unknown): number {
  if (typeof value === "string") return value.length;
  if (typeof value !== "object" || value === null) return 0;
  return Object.values(value).reduce((sum: number, each) => sum + sizeOf(each), 0);
}

function countingStore(bytes: Pick<Mark, "read" | "written">): Store {
  const store = memoryStore();
  return {
    ...store,
    commit(commit) {
      bytes.written += sizeOf(commit);
      return store.commit(commit);
    },
    async load(runId) {
      const run = await store.load(runId);
      bytes.read += sizeOf(run);
      return run;
    },
    async payloads(runId, ids) {
      const found = await store.payloads(runId, ids);
      bytes.read += sizeOf(found);
      return found;
    },
  };
}

/** A scripted model that calls one tool on each turn, and reads nothing of what it is sent. */
function steppingModel(turns: number, onCall: () => number): LanguageModel {
  const usage = { inputTokens: { total: 1 }, outputTokens: { total: 1 } };
  return {
    specificationVersion: "v3",
    provider: "scripted",
    modelId: "stepping",
    doStream: () => Promise.reject(new Error("This model does not stream.")),
    async doGenerate() {
      const n = onCall();
      const call = { type: "tool-call", toolCallId: `call_${n}`, toolName: "step", input: `{"n":${n}}` };
      return {
        content: [n > turns ? { type: "text", text: "Done." } : call],
        finishReason: { unified: "stop" },
        usage,
      };
    },
  };
}

/** The totals at each model call of one run. A write waits for a reviewer. */
async function marksOf({ risk, turns }: { risk: Risk; turns: number }): Promise<Mark[]> {
  const marks: Mark[] = [];
  const bytes = { read: 0, written: 0 };
  const step = tool({ input: z.object({ n: z.int() }), risk, run: ({ n }) => ({ n, text: "x".repeat(400) }) });
  const budget = { modelCalls: turns + 1, toolCalls: turns, approvals: turns, tokens: 1e9 };
  const agent = workflow({ id: "agent", input: z.string(), prompt: (text) => text, tools: { step }, budget });
  const model = steppingModel(turns, () => {
    const { user, system } = process.cpuUsage();
    return marks.push({ cpuUs: user + system, ...bytes });
  });
  const harness = createHarness({ workflows: [agent], model, store: countingStore(bytes), approver: () => "pending" });
  const reviewer = { id: "reviewer", roles: ["approver"] };
  let result = await harness.run(agent, "Go on.");
  while (result.status === "waiting") {
    for (const { id, digest } of await harness.approvals.list({ runId: result.runId }))
      await harness.approvals.decide(id, { digest, decision: "approve", reviewer });
    result = await harness.wait<string, never>(result.runId);
  }
  await harness.close();
  if (result.status !== "accepted") throw new Error(`The run ended as ${result.status}.`);
  return marks;
}

const commands = { marksOf };
export type Commands = typeof commands;
serve(commands);
