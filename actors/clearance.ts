import { tighten } from "../contract/budget.ts";
import { isBinding } from "../contract/checks.ts";
import { shortHash } from "../contract/digest.ts";
import type { LanguageModel, Message, ModelRequest } from "../contract/model.ts";
import { findTool } from "../tools/registry.ts";
import type { BreakerScope } from "../transport/breaker.ts";
import type { OutboundRequest } from "../workflow/options.ts";
import { formFor } from "./acceptance.ts";
import { allowanceFor } from "./allowance.ts";
import { type Configuration, configure, modelAt, type Place, placeOf, promptHashOf } from "./configuration.ts";
import { conversationOf } from "./conversation.ts";
import type { Actor, Job } from "./job.ts";
import { consultationOf } from "./opinions.ts";
import { infoOf } from "./reading.ts";
import { firstObjection, keepError } from "./user-code.ts";

function requestForAnswer(
  job: Job,
  { stage, route }: Place,
  { tools, system, overrides }: Configuration,
  conversation: Message[],
): ModelRequest {
  const messages: Message[] = system ? [{ role: "system", content: system }, ...conversation] : conversation;
  const request: ModelRequest = Object.assign({}, route?.settings, overrides.settings, { messages });
  // Some servers stop calling tools when they are also given a schema. The system message still states it.
  if (tools.length === 0) return Object.assign(request, { responseSchema: formFor(stage)?.responseSchema });
  const choice = job.context.turn?.stage === job.context.outputs.length ? undefined : stage.toolChoice;
  return Object.assign(request, {
    tools: tools.map(({ offer }) => offer),
    toolChoice: typeof choice === "object" ? { tool: findTool(tools, choice.tool)?.alias ?? choice.tool } : choice,
  });
}

function outbound(messages: Message[], purpose: Place["purpose"]): OutboundRequest {
  const shownPart = (part: Exclude<Message["content"], string>[number]): string => {
    if (part.type === "tool-result")
      return typeof part.output.value === "string" ? part.output.value : JSON.stringify(part.output.value);
    return part.type === "tool-call" ? JSON.stringify(part.input) : "text" in part ? part.text : "";
  };
  const text = messages
    .flatMap(({ content }) => (typeof content === "string" ? content : content.map(shownPart)))
    .join("\n");
  return { messages, text, purpose };
}

/** Refs stand for their content, so this tells requests apart without reading the whole conversation again. */
function identify({ context }: Job, model: string, promptHash: string): string {
  const { run, prompt, answers, callCount, feedback, consulting, candidate } = context;
  return shortHash(
    JSON.stringify([
      run.salt,
      context.route?.name,
      model,
      promptHash,
      prompt,
      answers,
      callCount,
      feedback,
      consulting,
      consulting && candidate,
    ]),
  );
}

// A model object holds its key out of sight, so each one that the program names counts as a credential of its own.
const credentials = new WeakMap<LanguageModel, string>();
let credentialCount = 0;

function breakerScope(model: LanguageModel, { caller }: Place, { overrides }: Configuration): BreakerScope {
  if (!overrides.model && !credentials.has(model)) credentials.set(model, `platform:${++credentialCount}`);
  const credential = overrides.model
    ? (overrides.credential ?? `tenant:${caller.tenant ?? ""}`)
    : credentials.get(model);
  return { provider: model.provider, model: model.modelId, credential: credential ?? "" };
}

/** Text is held back wherever a hard check, a review or a later stage could still keep it from the user. */
function isProvisional({ context, definition }: Job, { stage, purpose }: Place): boolean {
  return (
    purpose === "answer" &&
    stage === definition.stages.at(-1) &&
    !context.policy.waiver &&
    !stage.checks.some(isBinding)
  );
}

/** Builds the next request and has the input guards look at it. Whether it is then sent is the chart's decision. */
export const clearance: Actor = async (job) => {
  const { context, definition, services } = job;
  const place = placeOf(job);
  let configuration: Configuration;
  try {
    configuration = await configure(place);
  } catch (error) {
    return { type: "preparation.failed", code: "config_unavailable", detail: keepError(job, error) };
  }
  const { budget: caps, byok = false } = configuration.overrides;
  const { request: draft, model: own } =
    place.purpose === "answer"
      ? { request: requestForAnswer(job, place, configuration, await conversationOf(job)), model: undefined }
      : await consultationOf(job);
  const model = modelAt(place, configuration, own);

  if (definition.options.inputGuards) {
    const shown = outbound(draft.messages, place.purpose);
    const objection = await firstObjection(job, definition.options.inputGuards, "reject", (guard) =>
      guard(shown, infoOf(job)),
    );
    if (objection) return { type: "request.blocked", ...objection.refusal };
  }

  const isMetered = services.meter !== undefined && !byok;
  const { inputTokens, leastCost, maxOutputTokens } = allowanceFor(
    job,
    model,
    draft,
    tighten(context.limits, caps),
    isMetered,
  );
  const breaker = breakerScope(model, place, configuration);
  job.handoff.request = {
    model,
    request: Object.assign(draft, { maxOutputTokens }),
    byok,
    breaker,
    isProvisional: isProvisional(job, place),
  };
  const name = `${model.provider}/${model.modelId}`;
  const promptHash = promptHashOf(place, configuration);
  const breakerOpen = services.breakers?.admit(breaker) === false;
  return {
    type: "request.built",
    caps,
    model: name,
    request: identify(job, name, promptHash),
    inputTokens,
    leastCost,
    breakerOpen,
    promptHash: place.purpose === "answer" ? promptHash : undefined,
  };
};
