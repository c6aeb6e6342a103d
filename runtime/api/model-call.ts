import { PawlError } from "../../base/errors.ts";
import type { JsonSchema } from "../../base/json.ts";
import type { Message, TokenUsage, ToolDefinition } from "../../base/model.ts";
import type { SentSettings } from "../../execution/conversation/head.ts";
import { transcriptOf } from "../../execution/conversation/transcript.ts";
import { earlierIn } from "../../execution/thread/opening.ts";
import type { ControlEvent } from "../../run/control-event.ts";
import type { BreakCause, Start } from "../../run/conversation/entries.ts";
import { assistantMessage } from "../../run/conversation/replies.ts";
import { type Ref, SUMMARISER } from "../../run/record.ts";
import { copyOf } from "../../run/stored/encoding.ts";
import { Payloads } from "../../run/stored/payloads.ts";
import type { Environment } from "../environment.ts";
import { assertAdmin, openFor, type Viewer } from "./access.ts";

/** One request to a model as it was sent, and what came of it. */
export interface ModelCall {
  model: { provider: string; modelId: string };
  /** The system message first, if there was one. */
  messages: Message[];
  tools: ToolDefinition[];
  /** Anything in `providerOptions` that looks like a credential reads "[secret]". */
  settings: SentSettings & { responseSchema?: JsonSchema };
  /** Why it does not begin with the request before it. Left out: it does. */
  break?: BreakCause[];
  /** Left out while the call is in flight, and if it failed. */
  reply?: Message;
  /** Left out where no outcome was recorded: the call is in flight, or its worker was lost, or its run ended first. */
  usage?: TokenUsage;
}

function entryOf(runId: string, opening: ControlEvent | undefined): Ref {
  if (opening?.attempt?.entry !== undefined) return opening.attempt.entry;
  if (!opening)
    throw new PawlError(
      "invalid_argument",
      `Run ${runId} has no such attempt. Give the \`attempt.id\` of one of its events.`,
    );
  const advice = "`history` and `payloads` still give its prompt and its reply.";
  throw new PawlError(
    "not_recorded",
    `This call of run ${runId} was made by a Pawl that stored no requests. ${advice}`,
  );
}

async function assertSummaryKept(payloads: Payloads, runId: string, entry: Ref): Promise<void> {
  const { prompt } = await payloads.get<Start>(entry);
  await payloads.load([prompt]);
  if (!payloads.has(prompt))
    throw new PawlError("payload_erased", `This call of run ${runId} summarised a turn that has since been erased.`);
}

export async function modelCallOf(
  env: Environment,
  viewer: Viewer,
  runId: string,
  attemptId: string,
): Promise<ModelCall> {
  assertAdmin(viewer, "read a run's model calls");
  const copy = await openFor(env, viewer, runId);
  copy.assertHasPayloads();
  const events = await copy.storedEvents();
  const own = events.filter(({ attempt }) => attempt?.id !== undefined && attempt.id === attemptId);
  const [opening] = own;
  const closing = own.find(({ usage }) => usage !== undefined);

  // Not the copy's, whose cache follows the run's latest request and is shared with its driver.
  const payloads = new Payloads(env.store, copy.record.context.run);
  const read = async <T>(ref: Ref | undefined): Promise<T | undefined> => (ref ? payloads.get<T>(ref) : undefined);
  if (opening?.attempt?.consulting === SUMMARISER) await assertSummaryKept(payloads, runId, entryOf(runId, opening));
  const earlierOf = earlierIn({ thread: copy.thread, payloads });
  const { messages, ...transcript } = await transcriptOf(payloads, entryOf(runId, opening), undefined, earlierOf);
  const start = transcript.start as Start;
  const responseSchema = await read<JsonSchema>(start.responseSchema);
  const reply = closing?.evidence?.reply;
  return {
    model: { provider: start.provider, modelId: start.modelId },
    // Those of a thread are shared with its later requests.
    messages: earlierOf ? copyOf(messages) : messages,
    tools: (await read<ToolDefinition[]>(start.tools)) ?? [],
    settings: { ...(await read<SentSettings>(opening?.attempt?.settings)), ...(responseSchema && { responseSchema }) },
    break: opening?.attempt?.break,
    reply: reply === undefined ? undefined : assistantMessage(await payloads.get(reply)),
    usage: closing?.usage,
  };
}
