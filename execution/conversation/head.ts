import { shortHash } from "../../base/digest.ts";
import { withoutGaps } from "../../base/json.ts";
import type { LanguageModel, ModelRequest, ToolDefinition } from "../../base/model.ts";
import type { Start } from "../../run/conversation/entries.ts";
import type { Ref } from "../../run/record.ts";
import { encodeJson } from "../../run/stored/encoding.ts";
import { redact } from "../../tools/personal-data/index.ts";
import type { Reader } from "../execution.ts";

/** All of a request but its conversation. */
export interface Head extends Omit<ModelRequest, "messages" | "known"> {
  model: LanguageModel;
  /** Names the key, where the model is a tenant's own. */
  account?: string;
  system: string;
}

export type SentSettings = Omit<ModelRequest, "messages" | "known" | "tools" | "responseSchema" | "promptCache">;

/** Options for a provider can hold keys, for a gateway or an MCP server. Any header may be one. */
function withoutSecrets<T extends object>(options: T): T {
  const hidden = JSON.stringify(options, (name, value: unknown) => (name === "headers" ? "[secret]" : value));
  return redact(JSON.parse(hidden), []) as T;
}

function toolAsStored(tool: ToolDefinition): ToolDefinition {
  return tool.provider ? { ...tool, provider: withoutSecrets(tool.provider) } : tool;
}

/** As they are stored, or undefined if there are none. */
export function settingsOf(request: SentSettings): SentSettings | undefined {
  const { maxOutputTokens, temperature, topP, seed, stopSequences, toolChoice } = request;
  const providerOptions = request.providerOptions && withoutSecrets(request.providerOptions);
  const settings = withoutGaps({
    maxOutputTokens,
    temperature,
    topP,
    seed,
    stopSequences,
    toolChoice,
    providerOptions,
  });
  return Object.keys(settings).length > 0 ? settings : undefined;
}

/** Stores the parts of a head that differ from the start `before`, whose own are stored already. */
export function startOf({ context, payloads }: Reader, head: Head, prompt: Ref, before?: Start): Start {
  const keep = (name: keyof Start, value: unknown): Ref | undefined => {
    if (!value) return undefined;
    const text = encodeJson(value);
    return before && payloads.refOf(text) === before[name] ? before[name] : payloads.putText(text);
  };
  const { model, account, toolChoice } = head;
  return {
    route: context.route?.name,
    provider: model.provider,
    modelId: model.modelId,
    account: account && shortHash(context.run.salt + account),
    system: keep("system", head.system),
    tools: keep("tools", head.tools?.map(toolAsStored)),
    forcedTool:
      typeof toolChoice === "object" && /anthropic|claude/i.test(model.provider + model.modelId)
        ? toolChoice.tool
        : undefined,
    responseSchema: keep("responseSchema", head.responseSchema),
    // A tool choice holds for the first turn only, and its end is no break.
    settings: keep("settings", settingsOf({ ...head, toolChoice: undefined })),
    prompt,
  };
}
