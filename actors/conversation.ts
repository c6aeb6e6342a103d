import { assertWithinLimits } from "../contract/encoding.ts";
import { asSize, type Json, toJson } from "../contract/json.ts";
import {
  type AssistantPart,
  type Message,
  type ModelReply,
  type ToolOutput,
  textOf,
  toolCallsOf,
} from "../contract/model.ts";
import type { Call, Ref, Turn } from "../contract/record.ts";
import { withoutThinking } from "../transport/structured-output.ts";
import { argsOf, denialOf } from "./call-reports.ts";
import type { Job } from "./job.ts";
import { answersOf } from "./reading.ts";
import { type Reader, turnsOf } from "./transcript.ts";

/** A reply as it is stored. A refusal is a reply too: it is paid for, and it is validation that rejects it. */
export type StoredReply = ModelReply & { refusal?: string };

/** A call's arguments, or their text if that is not a JSON object. Broken JSON is never mended. */
export function readArguments(text: unknown): unknown {
  try {
    const value: unknown = JSON.parse(String(text));
    assertWithinLimits(value);
    return isObject(value) ? value : text;
  } catch {
    return text;
  }
}

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export async function assistantMessage({ payloads }: Reader, reply: Ref): Promise<Message> {
  const { content } = await payloads.get<ModelReply>(reply);
  const withParsedInput = (part: AssistantPart): AssistantPart => {
    if (part.type !== "tool-call" || typeof part.input !== "string") return part;
    const input = readArguments(part.input);
    return { ...part, input: isObject(input) ? input : {} };
  };
  return { role: "assistant", content: content.map(withParsedInput) };
}

async function plainOutputOf(reader: Reader, call: Call): Promise<ToolOutput> {
  const { payloads } = reader;
  if (call.status === "denied") {
    const { code, message } = await denialOf(reader, call);
    return { type: "error-text", value: `Not run (${code}). ${message}` };
  }
  if (call.shown !== undefined) return payloads.get<ToolOutput>(call.shown);
  const result = call.result && (await payloads.get(call.result));
  if (call.status === "succeeded")
    return typeof result === "string"
      ? { type: "text", value: result }
      : { type: "json", value: toJson(result, asSize) };
  if (call.status !== "failed")
    return { type: "error-text", value: "It is not known whether this call took effect. Do not repeat it." };
  const told = call.reconciled ? "An operator confirmed that this call had no effect." : "The tool did not answer.";
  return { type: "error-text", value: typeof result === "string" ? result : told };
}

async function outputOf(reader: Reader, call: Call): Promise<ToolOutput> {
  const output = await plainOutputOf(reader, call);
  if (!call.revised) return output;
  const value: Json = {
    notice: "A reviewer changed the arguments.",
    arguments: toJson(await argsOf(reader, call)),
    result: output.value,
  };
  return { type: output.type.startsWith("error") ? "error-json" : "json", value };
}

export async function turnMessages(reader: Reader, turn: Turn): Promise<Message[]> {
  if (turn.reply === undefined) return [];
  await reader.payloads.load([turn.reply, ...turn.calls.flatMap(({ result, shown }) => [result, shown])]);
  const assistant = await assistantMessage(reader, turn.reply);
  const proposed = toolCallsOf(assistant as ModelReply);
  const results = turn.calls.map(async (call, index) => ({
    type: "tool-result" as const,
    toolCallId: call.toolCallId,
    toolName: proposed[index]?.toolName ?? call.tool,
    output: await outputOf(reader, call),
  }));
  return [assistant, { role: "tool", content: await Promise.all(results) }];
}

// An archived turn never changes, and is sent again with every later one.
const rendered = new WeakMap<Turn, Message[]>();

/** The stage's tool turns, with the feedback where it was given: the model may have called tools since. */
async function stageMessages(job: Job, feedback: Message[]): Promise<Message[]> {
  const { outputs, feedback: given } = job.context;
  const messages: Message[] = [];
  let feedbackAt = 0;
  for (const turn of await turnsOf(job)) {
    if (turn.stage !== outputs.length) continue;
    let own = rendered.get(turn);
    if (!own) rendered.set(turn, (own = await turnMessages(job, turn)));
    for (const message of own) messages.push(message);
    if (given && turn.calls.at(-1)?.id === given.afterCall) feedbackAt = messages.length;
  }
  return messages.toSpliced(feedbackAt, 0, ...feedback);
}

const FEEDBACK = {
  repair: ["That answer was not accepted:", "Correct this, keep what was right, and give the whole answer again."],
  replan: ["That proposal was rejected:", "Do not patch it. Start over with a different approach."],
};

async function feedbackMessages({ context: { feedback }, payloads }: Job): Promise<Message[]> {
  if (!feedback) return [];
  const candidate = feedback.reply && withoutThinking(textOf(await payloads.get<ModelReply>(feedback.reply))).trim();
  const defects = feedback.defects
    ? await payloads.get<string>(feedback.defects)
    : "It has to be reviewed anew under the current rules.";
  const [opening, closing] = FEEDBACK[feedback.kind];
  const request: Message = { role: "user", content: `${opening}\n\n${defects}\n\n${closing}` };
  return candidate ? [{ role: "assistant", content: candidate }, request] : [request];
}

/** The prompt, what the requester has clarified, the stage's tool turns, and the one candidate under repair. */
export async function conversationOf(job: Job): Promise<Message[]> {
  const { context, payloads } = job;
  const prompt = context.prompt ? await payloads.get<string | Message[]>(context.prompt) : [];
  const messages: Message[] = typeof prompt === "string" ? [{ role: "user", content: prompt }] : prompt;
  for (const { question, answer } of context.answers ? await answersOf(job) : []) {
    messages.push({ role: "assistant", content: question }, { role: "user", content: answer });
  }
  const feedback = await feedbackMessages(job);
  return messages.concat(context.turn ? await stageMessages(job, feedback) : feedback);
}

/** The conversation to which the current turn's calls were the reply. */
export async function messagesBeforeTurn(job: Job): Promise<Message[]> {
  const turn = (await turnsOf(job)).at(-2);
  return conversationOf({ ...job, context: { ...job.context, turn } });
}
