import { PawlError } from "../../base/errors.ts";
import { type LanguageModel, type OutputItem, partsOf, type ToolOutput } from "../../base/model.ts";
import type { Ref } from "../../run/record.ts";
import { encode } from "../../run/stored/encoding.ts";
import { type DownloadRoom, downloadRoom, fetchedFor } from "../../transport/downloads.ts";
import type { Execution } from "../execution.ts";
import { errorText, within } from "../user-code.ts";
import { promptMessages } from "./transcript.ts";

// A file that a provider won't fetch is fetched once, as it enters the conversation, and stored with it. So every later
// request has the same bytes, whatever becomes of the URL.

const MAY_HAVE_URL = /https?:/i;

async function fetched<Part extends { type: string }>(
  execution: Execution,
  model: LanguageModel,
  part: Part,
  room: DownloadRoom,
): Promise<Part> {
  const { signal, services } = execution;
  const stopper = new AbortController();
  try {
    return await within({ services, signal }, () => fetchedFor(model, part, room, stopper.signal));
  } finally {
    stopper.abort();
  }
}

/** A file that can't be had is no reason to lose the result, so the model is told. */
async function outputWithFiles(
  execution: Execution,
  model: LanguageModel,
  output: ToolOutput,
  room = downloadRoom(),
): Promise<ToolOutput> {
  if (output.type !== "content") return output;
  const value: OutputItem[] = [];
  for (const item of output.value) {
    const told = (error: unknown): OutputItem => ({
      type: "text",
      text: `A file could not be fetched: ${errorText(execution.services, error)}`,
    });
    value.push("text" in item ? item : await fetched(execution, model, item, room).catch(told));
  }
  return { ...output, value };
}

/** The ref of a tool's output with the files in it. It is the same ref if there were none to fetch. */
export async function shownWithFiles(execution: Execution, model: LanguageModel, shown: Ref): Promise<Ref> {
  const { payloads, services } = execution;
  const known = services.fetchedBefore?.(shown);
  if (known) return known;
  if (!MAY_HAVE_URL.test(await payloads.text(shown))) return shown;
  return payloads.put(await outputWithFiles(execution, model, await payloads.get<ToolOutput>(shown)));
}

/** The same for a prompt, which is not sent without its files. */
export async function promptWithFiles(execution: Execution, model: LanguageModel, prompt: Ref): Promise<Ref> {
  const { payloads, services } = execution;
  const known = services.fetchedBefore?.(prompt);
  if (known) return known;
  const text = await payloads.text(prompt);
  if (!MAY_HAVE_URL.test(text) && !execution.context.run.chat) return prompt;
  const messages = await promptMessages(payloads, prompt);
  const asGiven = encode(messages);
  const room = downloadRoom();
  try {
    for (const message of messages) {
      const parts = partsOf(message);
      for (const [at, part] of parts.entries()) {
        if (part.type === "tool-result") part.output = await outputWithFiles(execution, model, part.output, room);
        else if (message.role === "user" && part.type !== "text")
          parts[at] = await fetched(execution, model, part, room);
      }
    }
    const withFiles = encode(messages);
    return withFiles === asGiven ? prompt : payloads.putText(withFiles);
  } catch (error) {
    throw new PawlError(
      "config_unavailable",
      `A file in the prompt could not be fetched: ${errorText(services, error)}`,
    );
  }
}
