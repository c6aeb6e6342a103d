import type { z } from "zod";
import { MAX_CALLS_PER_REPLY } from "../../../base/limits.ts";
import type { Completion } from "../../../runtime/api/completions.ts";
import { invalidCompletion, submitCompletion } from "../completions.ts";
import type { Visit } from "../endpoint.ts";
import type { toolOutput, UiMessage, UiPart } from "./input.ts";

// A tool's output from a page is a completion of the caller's own call, by the token that its part was given. The part
// of a call that the server runs has no token, so nothing that a page writes there counts.

type ToolOutput = z.infer<typeof toolOutput>;

/** What the page has given for a call that it was to run, and the server has yet to acknowledge. */
export function outputIn({ state, providerExecuted, callProviderMetadata, ...part }: UiPart): ToolOutput | undefined {
  const token = callProviderMetadata?.pawl?.token;
  if (token === undefined || providerExecuted) return undefined;
  if (state === "output-error") return { token, errorText: part.errorText ?? "" };
  return state === "output-available" ? { token, output: part.output } : undefined;
}

export function outputsIn({ role, parts }: UiMessage): ToolOutput[] {
  return role === "assistant" ? parts.flatMap((part) => outputIn(part) ?? []) : [];
}

function completionOf({ output, errorText }: ToolOutput): Completion {
  return errorText === undefined ? { output } : { error: errorText || "The client gave no reason." };
}

/** Gives those that did not fit. The run's stream tells what became of the rest, late and repeated ones included. */
async function submit({ requesterView, settings }: Visit, outputs: ToolOutput[]): Promise<ToolOutput[]> {
  const misfits: ToolOutput[] = [];
  for (const given of outputs.slice(-MAX_CALLS_PER_REPLY)) {
    const answer = await submitCompletion({ client: requesterView(), settings }, given.token, completionOf(given));
    if (answer === "invalid") misfits.push(given);
  }
  return misfits;
}

/**
 * Those of the message that the request is about. One that does not fit fails the request. Were its call put to the page
 * again, `onToolCall` would answer in the same way, without end.
 */
export async function completeOutputs(visit: Visit, outputs: ToolOutput[]): Promise<void> {
  const [misfit] = await submit(visit, outputs);
  if (misfit) throw await invalidCompletion(visit, misfit.token, completionOf(misfit));
}

/** Those of other messages. A page may send them with every request from then on, so none fails the request. */
export async function completeLateOutputs(visit: Visit, outputs: ToolOutput[]): Promise<void> {
  await submit(visit, outputs);
}
