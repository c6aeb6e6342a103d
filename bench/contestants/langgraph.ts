import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { AIMessage } from "@langchain/core/messages";
import { tool } from "@langchain/core/tools";
import {
  Annotation,
  Command,
  END,
  interrupt,
  isInterrupted,
  MemorySaver,
  MessagesAnnotation,
  START,
  StateGraph,
} from "@langchain/langgraph";
import { ToolNode, toolsCondition } from "@langchain/langgraph/prebuilt";
import * as work from "../workloads.ts";
import { attempt, prepare, schema } from "./by-hand.ts";

const ends = { ticket: Annotation<work.Ticket>(), answer: Annotation<work.Answer | undefined>() };
const State = Annotation.Root({
  ...ends,
  messages: Annotation<work.Message[]>({ reducer: (all, more) => all.concat(more), default: () => [] }),
});

const attempting = () =>
  new StateGraph(State)
    .addNode("prepare", ({ ticket }) => ({ messages: prepare(schema.ticket.parse(ticket)) }))
    .addNode("attempt", async ({ ticket, messages }) => {
      const { answer, repair } = await attempt(ticket, messages);
      return answer ? { answer } : { messages: repair };
    })
    .addEdge(START, "prepare")
    .addEdge("prepare", "attempt");

const w = attempting().addConditionalEdges("attempt", ({ answer }) => (answer ? END : "attempt"));

const approval = attempting()
  .addNode("review", ({ answer }) => (interrupt(answer) === "approve" ? {} : { answer: undefined }))
  .addConditionalEdges("attempt", ({ answer }) => (answer ? "review" : "attempt"))
  .addEdge("review", END);

const loop = new StateGraph(Annotation.Root({ ...ends, ...MessagesAnnotation.spec }))
  .addNode("prepare", ({ ticket }) => ({ messages: prepare(schema.ticket.parse(ticket)).map((each) => ({ ...each })) }))
  .addNode("model", async ({ messages }) => {
    const reply = await work.readingModel(messages[1]!.text, (messages.length - 2) / 2, messages.at(-1)!.text);
    if (typeof reply === "string")
      return { messages: [new AIMessage(reply)], answer: schema.answer.parse(JSON.parse(reply)) };
    const call = { id: `call_${reply.page}`, name: "lookup", args: reply };
    return { messages: [new AIMessage({ content: "", tool_calls: [call] })] };
  })
  .addNode("tools", new ToolNode([tool(work.lookup, { name: "lookup", schema: schema.lookup })]))
  .addEdge(START, "prepare")
  .addEdge("prepare", "model")
  .addConditionalEdges("model", toolsCondition)
  .addEdge("tools", "model");

export async function postgresSaver(address: string) {
  const { PostgresSaver } = await import("@langchain/langgraph-checkpoint-postgres");
  const { poolFor } = await import("./postgres-pool.ts");
  const saver = new PostgresSaver(poolFor(address));
  await saver.setup();
  return saver;
}

// "sync" stores each step before the next begins, as Pawl does. The default lets the next step start first.
export const newThread = () => ({
  configurable: { thread_id: randomUUID() },
  durability: "sync" as const,
  recursionLimit: 3 * work.LOOP_TURNS,
});

export async function open({ store, address }: work.StoreSetup): Promise<work.Contestant> {
  const postgres = store === "postgres" ? await postgresSaver(address) : undefined;
  const options = { checkpointer: postgres ?? new MemorySaver() };
  const graphs = { w: w.compile(options), approval: approval.compile(options), loop: loop.compile(options) };

  return {
    w: async (ticket) => (await graphs.w.invoke({ ticket }, newThread())).answer!,
    async approval(ticket) {
      const thread = newThread();
      assert.ok(isInterrupted(await graphs.approval.invoke({ ticket }, thread)));
      return (await graphs.approval.invoke(new Command({ resume: "approve" }), thread)).answer!;
    },
    loop: async (ticket) => (await graphs.loop.invoke({ ticket }, newThread())).answer!,
    close: async () => postgres?.end(),
  };
}
