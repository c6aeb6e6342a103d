// The same problem, put to Pawl and to the AI SDK. Both get the same words, schema, tools, settings and limits.

import { generateText, Output, tool as sdkTool, stepCountIs, type wrapLanguageModel } from "ai";
import { createHarness, memoryStore, tool, workflow } from "pawl";
import { z } from "zod";
import type { Problem, TaskTool, ToolUse } from "./task.ts";

export type Model = ReturnType<typeof wrapLanguageModel>;

export interface Settings {
  temperature: number;
  maxOutputTokens: number;
}

/** What the calling program is handed: an answer to act on, or word that there is none. */
export type Ending = { accepted: true; answer: unknown } | { accepted: false; reason: string };

/** `uses` is filled as the tools run. */
type Contestant = (problem: Problem, model: Model, settings: Settings, uses: ToolUse[]) => Promise<Ending>;

const MOST_MODEL_CALLS = 5;
// Long enough that a slow machine does not decide a result.
export const CALL_TIMEOUT_MS = 300_000;

function toolsOf<T>({ tools }: Problem, uses: ToolUse[], adapt: (tool: TaskTool) => T): Record<string, T> | undefined {
  if (!tools) return undefined;
  const logged = (name: string, { run, ...declared }: TaskTool): TaskTool => ({
    ...declared,
    run(args) {
      const output = run(args);
      uses.push({ tool: name, risk: declared.risk, args, output });
      return output;
    },
  });
  return Object.fromEntries(Object.entries(tools).map(([name, declared]) => [name, adapt(logged(name, declared))]));
}

const pawl: Contestant = async (problem, model, settings, uses) => {
  const { citations } = problem;
  const trial = workflow({
    id: "trial",
    input: z.string(),
    output: problem.output,
    instructions: problem.instructions,
    prompt: (text) => text,
    settings,
    tools: toolsOf(problem, uses, (declared) => tool(declared)),
    checks: (check) => [
      ...(citations ? [check.citations({ from: citations.from, sources: () => citations.sources })] : []),
      check.constraint("task_rule", (answer) => problem.check(answer, uses)),
    ],
    budget: { modelCalls: MOST_MODEL_CALLS, activeMs: MOST_MODEL_CALLS * CALL_TIMEOUT_MS },
  });
  const harness = createHarness({
    workflows: [trial],
    model,
    store: memoryStore(),
    transport: { timeoutMs: CALL_TIMEOUT_MS },
    // The SDK asks nobody either, so no reviewer stops a wrong write here.
    approver: () => "approve",
  });
  try {
    const result = await harness.run(trial, problem.prompt);
    if (result.status === "accepted") return { accepted: true, answer: result.value };
    return { accepted: false, reason: result.status === "waiting" ? `waiting on ${result.on}` : result.reason.code };
  } finally {
    await harness.close();
  }
};

const sdk: Contestant = async (problem, model, settings, uses) => {
  try {
    const result = await generateText({
      model,
      system: problem.instructions,
      prompt: problem.prompt,
      ...settings,
      output: problem.output ? Output.object({ schema: problem.output }) : Output.text(),
      tools: toolsOf(problem, uses, ({ description, input, run }) =>
        sdkTool({ description, inputSchema: input, execute: run }),
      ),
      stopWhen: stepCountIs(MOST_MODEL_CALLS),
      timeout: { stepMs: CALL_TIMEOUT_MS },
    });
    // The SDK returns normally from a reply that was cut off, and from its last step. A careful caller looks.
    if (result.finishReason !== "stop") return { accepted: false, reason: `finishReason ${result.finishReason}` };
    if (result.text.trim() === "") return { accepted: false, reason: "empty reply" };
    return { accepted: true, answer: result.output };
  } catch (error) {
    return { accepted: false, reason: error instanceof Error ? error.name : String(error) };
  }
};

export const CONTESTANTS = { sdk, pawl };
export type ContestantName = keyof typeof CONTESTANTS;
