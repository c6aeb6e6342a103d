import { hash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import fc from "fast-check";
import { type LanguageModel, memoryStore } from "pawl";
import { faultyStore, manualClock } from "pawl/testing";
import { expect, test } from "vitest";
import { agent, asPrompt, callsOf, decide, lookup, refund } from "./setup.ts";

// A scripted model plays a list of moves. Between them, people decide and answer, and processes come and go.

const MOVES = ["read", "write", "repair", "replan", "reprepare", "clarify", "reroute", "outage", "crash"] as const;
const RULINGS = [{ decision: "approve" }, { decision: "reject", note: "No." }, { decision: "revise", args: { n: -1 } }];

const story = fc.record({
  moves: fc.array(fc.constantFrom(...MOVES, "read", "read", "write"), { minLength: 3, maxLength: 18, size: "max" }),
  /** What happens at each wait: the ruling, whether another process takes it, and whether a tool is added first. */
  waits: fc.array(fc.record({ ruling: fc.constantFrom(...RULINGS), moves: fc.boolean(), addsTool: fc.boolean() }), {
    minLength: 5,
  }),
  promptHasAnswers: fc.boolean(),
});

type Story = typeof story extends fc.Arbitrary<infer T> ? T : never;

const headOf = ({ modelId, tools }: any) => JSON.stringify([modelId, tools]);
const signatureOver = (request: any, prompt: unknown[]) => hash("sha256", headOf(request) + JSON.stringify(prompt));
const isFeedback = (message: any) => message?.role === "user" && JSON.stringify(message).includes("DEFECT");

async function play({ moves, waits, promptHasAnswers }: Story) {
  const [store, clock] = [memoryStore(), manualClock()];
  const received: any[] = [];
  const added: Record<string, any> = {};
  let packages = 0;

  function open() {
    const connection = faultyStore(store);
    const modelNamed = (modelId: string): LanguageModel => ({
      specificationVersion: "v3",
      provider: "scripted",
      modelId,
      doStream: () => Promise.reject(new Error("Not streamed.")),
      async doGenerate({ prompt, tools }: any) {
        const n = received.push(structuredClone({ modelId, prompt, tools }));
        const move = moves[n - 1] ?? "done";
        if (move === "crash") connection.kill();
        if (move === "outage" || move === "reroute")
          throw Object.assign(new Error(move), { name: "AI_APICallError", statusCode: move === "outage" ? 503 : 401 });
        const signature = signatureOver({ modelId, tools }, prompt);
        const toolName = { read: "lookup", write: "refund" }[move as string];
        const content = [
          { type: "reasoning", text: "Hm.", providerMetadata: { scripted: { signature } } },
          toolName
            ? { type: "tool-call", toolCallId: `id_${n}`, toolName, input: `{"n":${n}}` }
            : { type: "text", text: `${move} ${n}` },
        ];
        return { content, finishReason: { unified: "stop" }, usage: {} };
      },
    });
    const lines = [
      "repairs",
      "replans",
      "reprepares",
      "clarifications",
      "reroutes",
      "replays",
      "takeovers",
      "approvals",
    ];
    const options = {
      instructions: "Be kind.",
      routes: Object.fromEntries(Array.from({ length: 19 }, (_, at) => [`r${at}`, { model: modelNamed(`m${at}`) }])),
      rerouteOn: ["provider_unauthorized"],
      context: (_: unknown, { reason }: any) => ({ id: "context", data: reason ? ++packages : packages }),
      prompt: (_: unknown, { context, answers }: any) => `Context ${context}, ${promptHasAnswers && answers.length}`,
      tools: { lookup, refund },
      dynamicTools: () => added,
      checks: (check: any) =>
        ["repair", "replan", "reprepare", "clarify"].map((onFail) =>
          check.constraint(
            onFail,
            (text: string) => !text.startsWith(`${onFail} `) || (onFail === "clarify" ? "Which?" : "DEFECT"),
            { onFail },
          ),
        ),
      budget: Object.fromEntries(lines.map((line) => [line, 40])),
    };
    return { ...agent(options, { store: connection, clock }), connection };
  }

  const processes = [open(), open()];
  let at = 0;
  const { runId } = await processes[0]!.harness.start("agent", "Go");
  for (let waited = 0, view; ; ) {
    await clock.advance({ seconds: 20 });
    for (const [index, { connection }] of processes.entries())
      if (await Promise.race([connection.killed.then(() => true), clock.advance(0)])) processes[index] = open();
    const { harness } = processes[at]!;
    view = await harness.get(runId);
    if (view.status === "running") harness.wait(runId).catch(() => {});
    else if (view.status !== "waiting") return { view, received, calls: await callsOf(harness, runId) };
    else {
      const wait = waits[waited++ % waits.length]!;
      if (wait.moves) at = 1 - at;
      if (wait.addsTool) added[`extra${waited}`] = lookup;
      const next = processes[at]!.harness;
      if (view.on === "clarification") await next.answer(runId, `Answer ${waited}`);
      else decide(next, runId, waited > 20 ? RULINGS[0] : wait.ruling).catch(() => {});
    }
  }
}

test("each request extends the last unless a break is recorded, and reads back as the model received it", async () => {
  const seen = new Set<string>();
  await fc.assert(
    fc.asyncProperty(story, async (told) => {
      const { view, received, calls } = await play(told);
      seen.add(view.status);
      expect(calls).toHaveLength(received.length);
      for (const [at, request] of received.entries()) {
        const [call, before] = [calls[at]!, received[at - 1]];
        expect(asPrompt(call.messages)).toEqual(request.prompt);
        expect(call.tools.map((tool) => ({ type: "function", ...tool }))).toEqual(request.tools);
        expect(call.model.modelId).toBe(request.modelId);

        for (const [index, { content }] of request.prompt.entries()) {
          if (content[0].type !== "reasoning") continue;
          seen.add("reasoning");
          expect(content[0].providerOptions.scripted.signature).toBe(
            signatureOver(request, request.prompt.slice(0, index)),
          );
        }
        if (request.prompt.length > 22) seen.add("long");
        if (!before) continue;
        const beginsWith = (start: unknown[]) => isDeepStrictEqual(request.prompt.slice(0, start.length), start);
        const isReplaced = isFeedback(before.prompt.at(-1)) && beginsWith(before.prompt.slice(0, -2));
        const isExtended = headOf(before) === headOf(request) && (beginsWith(before.prompt) || isReplaced);
        expect({ at, isExtended }).toEqual({ at, isExtended: call.break === undefined });
        for (const cause of call.break ?? [beginsWith(before.prompt) ? "extended" : "replaced"]) seen.add(cause);
        // No break loses a tool's result.
        const results = ({ prompt }: any) => prompt.filter(({ role }: any) => role === "tool").length;
        expect(results(request)).toBe(
          told.moves.slice(0, at).filter((move) => move === "read" || move === "write").length,
        );
      }
    }),
    { seed: 12, numRuns: 100 },
  );
  expect([...seen]).toEqual(
    expect.arrayContaining([
      "accepted",
      "long",
      "reasoning",
      "extended",
      "replaced",
      "route",
      "model",
      "tools",
      "prompt",
    ]),
  );
});
