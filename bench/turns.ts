// What a turn costs early and late in a long run: npx tsx bench/turns.ts

import { createHarness, type LanguageModel, memoryStore, type Store, tool, workflow } from "pawl";
import { z } from "zod";

const TURNS = 3_000;
const WINDOW = 200;
const ROUNDS = 5;

type Risk = "read" | "write";
type Mark = { cpuUs: number; read: number; written: number };

const sizeOf = (texts: (string | undefined)[]): number => texts.reduce((sum, text) => sum + (text?.length ?? 0), 0);

function countingStore(bytes: Pick<Mark, "read" | "written">): Store {
  const store = memoryStore();
  return {
    ...store,
    commit(commit) {
      const { record, events, payloads, opened } = commit;
      bytes.written += sizeOf([record, events, ...payloads.flat(), ...opened.map(({ body }) => body)]);
      return store.commit(commit);
    },
    async load(runId) {
      const run = await store.load(runId);
      bytes.read += sizeOf([run?.record]);
      return run;
    },
    async payloads(runId, ids) {
      const found = await store.payloads(runId, ids);
      bytes.read += sizeOf(Object.values(found));
      return found;
    },
  };
}

/** A scripted model that calls one tool on each turn, and reads nothing of what it is sent. */
function steppingModel(onCall: () => number): LanguageModel {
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
        content: [n > TURNS ? { type: "text", text: "Done." } : call],
        finishReason: { unified: "stop" },
        usage,
      };
    },
  };
}

/** The totals at each model call of one run. A write waits for a reviewer. */
async function marksOf(risk: Risk): Promise<Mark[]> {
  const marks: Mark[] = [];
  const bytes = { read: 0, written: 0 };
  const step = tool({ input: z.object({ n: z.int() }), risk, run: ({ n }) => ({ n, text: "x".repeat(400) }) });
  const budget = { modelCalls: TURNS + 1, toolCalls: TURNS, approvals: TURNS, tokens: 1e9 };
  const agent = workflow({ id: "agent", input: z.string(), prompt: (text) => text, tools: { step }, budget });
  const model = steppingModel(() => {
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

function medianPerTurn(rounds: Mark[][], from: number, name: keyof Mark): number {
  const each = rounds.map((marks) => ((marks[from + WINDOW]?.[name] ?? 0) - (marks[from]?.[name] ?? 0)) / WINDOW);
  return Math.round(each.sort((a, b) => a - b)[Math.floor(each.length / 2)] ?? 0);
}

console.log("| A turn with | Turns | CPU, µs | Bytes read | Bytes written |\n|---|---|---|---|---|");
for (const risk of ["read", "write"] as const) {
  await marksOf(risk);
  const rounds: Mark[][] = [];
  for (let round = 0; round < ROUNDS; round++) rounds.push(await marksOf(risk));
  for (const from of [0, 800, TURNS - WINDOW]) {
    const figures = (["cpuUs", "read", "written"] as const).map((name) => medianPerTurn(rounds, from, name));
    const kind = risk === "read" ? "a read" : "an approved write";
    console.log(`| ${kind} | ${from + 1} to ${from + WINDOW} | ${figures.join(" | ")} |`);
  }
}
