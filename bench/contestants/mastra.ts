import assert from "node:assert/strict";
import { Mastra } from "@mastra/core/mastra";
import { InMemoryStore } from "@mastra/core/storage";
import { createStep, createWorkflow } from "@mastra/core/workflows";
import { z } from "zod";
import { type Answer, type Contestant, lookup, type Message, readingModel, type StoreSetup } from "../workloads.ts";
import { attempt, messageSchema, prepare, schema } from "./by-hand.ts";

const progress = z.object({ messages: z.array(messageSchema), answer: schema.answer.optional() });
const ends = { inputSchema: schema.ticket, outputSchema: progress };
const within = { inputSchema: progress, outputSchema: progress };

const prepareStep = createStep({
  id: "prepare",
  ...ends,
  execute: async ({ inputData }) => ({ messages: prepare(inputData) }),
});

const attemptStep = createStep({
  id: "attempt",
  ...within,
  async execute({ inputData: { messages }, getInitData }) {
    const { answer, repair } = await attempt(getInitData(), messages);
    return { answer, messages: answer ? [] : [...messages, ...repair] };
  },
});

const reviewStep = createStep({
  id: "review",
  ...within,
  resumeSchema: z.object({ approved: z.boolean() }),
  execute: async ({ inputData, resumeData, suspend }) => (resumeData?.approved ? inputData : await suspend({})),
});

const turnStep = createStep({
  id: "turn",
  ...within,
  async execute({ inputData: { messages } }) {
    const reply = await readingModel(messages[1]!.content, (messages.length - 2) / 2, messages.at(-1)!.content);
    if (typeof reply === "string") return { answer: schema.answer.parse(JSON.parse(reply)), messages };
    const turn: Message[] = [
      { role: "assistant", content: JSON.stringify(reply) },
      { role: "tool", content: lookup(schema.lookup.parse(reply)) },
    ];
    return { messages: [...messages, ...turn] };
  },
});

const isAnswered = async ({ inputData }: { inputData: z.infer<typeof progress> }) => inputData.answer !== undefined;
const prepared = (id: string) => createWorkflow({ id, ...ends }).then(prepareStep);
const workflows = {
  w: prepared("w").dountil(attemptStep, isAnswered).commit(),
  approval: prepared("approval").dountil(attemptStep, isAnswered).then(reviewStep).commit(),
  loop: prepared("loop").dountil(turnStep, isAnswered).commit(),
};

async function storeAt({ store, address }: StoreSetup) {
  if (store === "memory") return new InMemoryStore();
  if (store === "redis")
    return new (await import("@mastra/redis")).RedisStore({ id: "bench", connectionString: address });
  return new (await import("@mastra/libsql")).LibSQLStore({ id: "bench", url: `file:${address}` });
}

export async function storageAt(place: StoreSetup) {
  const storage = await storeAt(place);
  await storage.init();
  return storage;
}

function answerOf(result: { status: string; result?: z.infer<typeof progress>; error?: unknown }): Answer {
  if (result.status !== "success") throw new Error(`The run is ${result.status}.`, { cause: result.error });
  return result.result!.answer!;
}

export async function open(place: StoreSetup): Promise<Contestant> {
  // On Redis it would log a warning for each resume, and be timed writing them.
  const mastra = new Mastra({ workflows, storage: await storageAt(place), logger: false });
  const runOf = (name: keyof typeof workflows) => mastra.getWorkflow(name).createRun();

  return {
    w: async (inputData) => answerOf(await (await runOf("w")).start({ inputData })),
    async approval(inputData) {
      const run = await runOf("approval");
      assert.equal((await run.start({ inputData })).status, "suspended");
      return answerOf(await run.resume({ step: reviewStep, resumeData: { approved: true } }));
    },
    loop: async (inputData) => answerOf(await (await runOf("loop")).start({ inputData })),
    close: () => mastra.shutdown(),
  };
}
