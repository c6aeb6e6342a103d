import { wrapLanguageModel } from "ai";
import { CONTESTANTS, type ContestantName, type Ending, type Model, type Settings } from "./contestants.ts";
import { checkedAfterwards, type Verdict, verdictOf } from "./score.ts";
import type { Kind, Task, ToolUse } from "./task.ts";

export interface ModelCall {
  prompt: unknown;
  reply?: unknown;
  error?: string;
  inputTokens: number;
  outputTokens: number;
}

/** One contestant's go at one task. It is also a line of the transcript. */
export interface Attempt {
  task: string;
  kind: Kind;
  contestant: ContestantName;
  verdict: Verdict;
  /** For the SDK: the verdict if the task's checks are run on its answer. */
  verdictWithChecks?: Verdict;
  ending: Ending;
  uses: ToolUse[];
  calls: ModelCall[];
}

/** Calls and tokens are counted at the model, so that neither contestant keeps its own score. */
function recorded(model: Model, calls: ModelCall[]): Model {
  return wrapLanguageModel({
    model,
    middleware: {
      specificationVersion: "v3",
      async wrapGenerate({ doGenerate, params }) {
        const call: ModelCall = { prompt: params.prompt, inputTokens: 0, outputTokens: 0 };
        calls.push(call);
        try {
          const result = await doGenerate();
          call.reply = result.content;
          call.inputTokens = result.usage.inputTokens.total ?? 0;
          call.outputTokens = result.usage.outputTokens.total ?? 0;
          return result;
        } catch (error) {
          call.error = String(error);
          throw error;
        }
      },
    },
  });
}

export async function attempt(
  task: Task,
  contestant: ContestantName,
  model: Model,
  settings: Settings,
): Promise<Attempt> {
  const calls: ModelCall[] = [];
  const uses: ToolUse[] = [];
  const ending = await CONTESTANTS[contestant](task.problem, recorded(model, calls), settings, uses);
  const verdict = verdictOf(task, ending, uses);
  const verdictWithChecks =
    contestant === "sdk" ? verdictOf(task, checkedAfterwards(task.problem, ending, uses), uses) : undefined;
  return { task: task.id, kind: task.kind, contestant, verdict, verdictWithChecks, ending, uses, calls };
}
