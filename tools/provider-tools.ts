import { refuse } from "../base/options.ts";
import { type AnyTool, isSdkTool, type SdkTool, type ToolPolicy } from "./tool.ts";

// A provider defines two kinds of tool. Some it only asks for, as with Claude's bash: those pass the pipeline like any
// other. The rest it runs itself in the course of a reply, as with web search, where no gate can stop them.

/** Version 6 of the SDK doesn't say who runs a tool. */
const RUN_BY_CLIENT = /^(?:anthropic\.(?:bash|computer|memory|text_editor)|openai\.(?:apply_patch|local_shell))/;

export function isRunByProvider(source: SdkTool): boolean {
  if (source.type !== "provider" || RUN_BY_CLIENT.test(source.id ?? "")) return false;
  return source.isProviderExecuted ?? (source.supportsDeferredResults === true || !source.execute);
}

/** Refuses a provider's tool whose declaration Pawl could not honour. */
export function checkProviderTool(source: AnyTool, { risk, approval }: Partial<ToolPolicy>, heading: string): void {
  if (!isSdkTool(source) || source.type !== "provider") return;
  if (source.id === "openai.custom")
    refuse(
      `${heading} Its input is free text, and Pawl's calls are JSON. Declare it as a function with a string field.`,
    );
  if (!isRunByProvider(source)) return;
  const asksProvider = (source.args?.requireApproval ?? "never") !== "never";
  if (risk === "read" && !approval && !source.needsApproval && !asksProvider) return;
  refuse(
    `${heading} The provider runs it during its reply, so no gate can stop it. If it changes nothing, declare it as a "read" with no approval. Otherwise use a tool that your own code runs.`,
  );
}
