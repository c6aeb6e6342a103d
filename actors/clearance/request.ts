import type { LanguageModel, ModelRequest } from "../../base/model.ts";
import { formFor } from "../../execution/acceptance.ts";
import { askSummariser } from "../../execution/compaction/summary.ts";
import { accountOf, type ConfigScope, type Configuration, modelAt } from "../../execution/configuration.ts";
import { type Extended, extendConversation, storeConsultation } from "../../execution/conversation/extend.ts";
import type { Head } from "../../execution/conversation/head.ts";
import { type Transcript, transcriptOf } from "../../execution/conversation/transcript.ts";
import type { Execution } from "../../execution/execution.ts";
import { consultationOf } from "../../execution/opinions.ts";
import { earlierIn } from "../../execution/thread/opening.ts";
import type { Ref } from "../../run/record.ts";
import { findTool } from "../../tools/registry.ts";
import { inheritedOptions } from "../../transport/inherited-options.ts";
import { withPromptCache } from "../../transport/prompt-cache.ts";

export interface BuiltRequest extends Partial<Extended> {
  model: LanguageModel;
  request: ModelRequest;
  /** Its last entry. */
  entry: Ref;
  /** Of a request for an answer: what a compaction could shorten. */
  lists?: Transcript["lists"];
}

function headOfAnswer({ context }: Execution, scope: ConfigScope, configuration: Configuration): Head {
  const { stage, route } = scope;
  const { tools, system, overrides } = configuration;
  const head: Head = {
    ...route?.settings,
    ...overrides.settings,
    model: modelAt(scope, configuration),
    account: accountOf(scope, configuration),
    system,
  };
  // Some servers stop calling tools when they are also given a schema. The system message still states it.
  if (tools.length === 0) return { ...head, responseSchema: formFor(stage)?.responseSchema };
  const choice = context.turn?.stage === context.outputs.length ? undefined : stage.toolChoice;
  return {
    ...head,
    tools: tools.map((tool) => tool.describe()),
    toolChoice: typeof choice === "object" ? { tool: findTool(tools, choice.tool)?.alias ?? choice.tool } : choice,
  };
}

async function forAnswer(execution: Execution, head: Head): Promise<BuiltRequest> {
  const extended = await extendConversation(execution, head);
  const { last, feedback } = extended.conversation;
  const { messages, known, hasCacheMarks, lists } = await transcriptOf(
    execution.payloads,
    last,
    feedback,
    earlierIn(execution),
  );
  const { model, account: _account, system: _system, ...options } = head;
  const request: ModelRequest = { ...options, messages, known };
  const isInThread = execution.thread !== undefined;
  request.providerOptions = withPromptCache(model, request, { hasOwnMarks: hasCacheMarks, isInThread });
  return { ...extended, model, request, entry: feedback ?? last, lists };
}

function optionsForOpinion(scope: ConfigScope, { overrides }: Configuration, model: LanguageModel) {
  const { settings, model: own } = scope.route ?? scope.stage.defaults ?? {};
  const answering = overrides.model ?? own ?? scope.definition.options.model ?? scope.services.model;
  const isSameModel = answering?.provider === model.provider && answering.modelId === model.modelId;
  return inheritedOptions(overrides.settings?.providerOptions ?? settings?.providerOptions, isSameModel);
}

async function forOpinion(
  execution: Execution,
  scope: ConfigScope,
  configuration: Configuration,
): Promise<BuiltRequest> {
  const {
    system,
    prompt,
    responseSchema,
    model: own,
  } = await (scope.purpose === "summary" ? askSummariser : consultationOf)(execution);
  const model = modelAt(scope, configuration, own);
  const providerOptions = optionsForOpinion(scope, configuration, model);
  const entry = storeConsultation(execution, { model, system, responseSchema, providerOptions }, prompt);
  const messages: ModelRequest["messages"] = [
    { role: "system", content: system },
    { role: "user", content: prompt },
  ];
  return { model, request: { messages, responseSchema, providerOptions }, entry };
}

/** Stores the next request's entries, and gives the request as they read back. */
export function buildRequest(
  execution: Execution,
  scope: ConfigScope,
  configuration: Configuration,
): Promise<BuiltRequest> {
  return scope.purpose === "answer"
    ? forAnswer(execution, headOfAnswer(execution, scope, configuration))
    : forOpinion(execution, scope, configuration);
}
