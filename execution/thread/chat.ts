import { shortHash } from "../../base/digest.ts";
import type { Message } from "../../base/model.ts";
import type { PromptAroundInput } from "../../run/conversation/entries.ts";
import type { Ref, Told } from "../../run/record.ts";
import { copyOf, encodeJson } from "../../run/stored/encoding.ts";
import type { Said } from "../../run/thread/log.ts";
import { messagesInInput, splitPreamble, withEarlierWords } from "../../run/thread/words.ts";
import type { Execution } from "../execution.ts";
import { partOf } from "./history.ts";

// A chat's `input` is its whole history, and so is what its `prompt` returns. The thread has most of that already,
// together with the tool calls and results that an input has no room for. So only the rest of the prompt is kept.

interface Past {
  said: Said[];
  words: Message[];
  /** Those words, without the ones at their end that no prompt has held yet. */
  sent: Message[];
}

/** The thread as it was when the run first spoke. What others say while it waits is no part of its input. */
async function pastOf({ context, thread: open }: Execution): Promise<Past> {
  const { id, chat, supersedes = "" } = context.run;
  if (!open || !chat) return { said: [], words: [], sent: [] };
  const thread = await open();
  const own = thread.log.turnOf(id);
  const upTo = own?.said.find(({ base }) => base !== undefined)?.base ?? thread.baseOf(context);
  // A run is admitted before it is stored, and so before the turns that it replaces have left.
  const replaced = own ? undefined : thread.log.turnOf(supersedes);
  const endAt = replaced && replaced.droppedAt === undefined ? replaced.at : Infinity;
  const said = thread.log.saidUpTo(upTo).filter(({ runId, turn }) => runId !== id && turn.at < endAt);
  const words = await Promise.all(said.map(async (each) => (await partOf(thread, each))?.words ?? []));
  const lastPrompt = said.findLastIndex(({ told }) => told);
  const unsentAt = said.findIndex(({ chains }, at) => at > lastPrompt && chains.length === 0);
  return { said, words: words.flat(), sent: words.slice(0, unsentAt === -1 ? undefined : unsentAt).flat() };
}

export async function wholeInput(execution: Execution, input: unknown): Promise<unknown> {
  return withEarlierWords(input, copyOf((await pastOf(execution)).words));
}

/** The part of a prompt that the thread lacks, or undefined if the prompt does not extend the one before. */
function newPartOf(prompt: Message[], words: Message[], before: Told | undefined, salt: string): Message[] | undefined {
  const begins = (length: number, hash: string): boolean => hashOf(prompt.slice(0, length), salt) === hash;
  // Most prompts are the history itself. That also holds after a turn was erased or left out.
  if (prompt.length > words.length && begins(words.length, hashOf(words, salt))) return prompt.slice(words.length);
  if (!before || !begins(before.length, before.hash)) return undefined;
  // The answers since then are in the thread too.
  const known = before.length + words.length - before.inputs;
  return known >= before.length && known < prompt.length ? prompt.slice(known) : undefined;
}

export function hashOf(messages: unknown, salt: string): string {
  return shortHash(salt + encodeJson(messages));
}

/** Stores what a prompt adds to its thread. One that does not extend the last takes the thread's place. */
export async function storePrompt(
  execution: Execution,
  prompt: string | Message[],
): Promise<{ prompt: Ref; told?: Told }> {
  const { context, payloads } = execution;
  if (!execution.thread || !context.run.chat) return { prompt: payloads.put(prompt) };
  const salt = (await execution.thread()).head?.salt ?? "";
  const { said, words, sent } = await pastOf(execution);
  const [preamble, whole] = splitPreamble(typeof prompt === "string" ? [{ role: "user", content: prompt }] : prompt);
  const fresh = newPartOf(whole, sent, said.findLast(({ told }) => told)?.told, salt);
  const own = messagesInInput(await payloads.get(context.input ?? "")) ?? [];
  const told = { inputs: words.length + own.length, length: whole.length, hash: hashOf(whole, salt) };
  if (!fresh) return { prompt: payloads.put(prompt), told: { ...told, whole: true } };
  // The input stands for the prompt where it can, so that an attachment is stored once.
  const { input } = context;
  const added = preamble.concat(fresh);
  if (!input || encodeJson(added.slice(-own.length)) !== encodeJson(own)) return { prompt: payloads.put(added), told };
  const ahead = added.slice(0, -own.length);
  return { prompt: ahead.length > 0 ? payloads.put({ ahead, input } satisfies PromptAroundInput) : input, told };
}
