// Mastra with a step for each of W's eight stages, so that each leaves a record, as each does in Pawl.

import { createStep, createWorkflow } from "@mastra/core/workflows";
import { z } from "zod";
import * as work from "../workloads.ts";
import { messageSchema, schema } from "./by-hand.ts";
import { answerOf, mastraAt } from "./mastra.ts";

const state = z.object({
  instructions: z.string().optional(),
  messages: z.array(messageSchema),
  content: z.string().optional(),
  answer: schema.answer.optional(),
});
type State = z.infer<typeof state>;

const stage = (id: string, next: (state: State, ticket: work.Ticket) => State | Promise<State>) =>
  createStep({
    id,
    inputSchema: state,
    outputSchema: state,
    execute: async ({ inputData, getInitData }) => next(inputData, getInitData()),
  });

const admit = createStep({
  id: "admit",
  inputSchema: schema.ticket,
  outputSchema: state,
  async execute({ inputData }) {
    if (!work.isAdmissible(inputData)) throw new Error("The ticket is empty.");
    return { messages: [] };
  },
});

const invoke = async ({ messages }: State): Promise<State> => ({
  messages,
  content: await work.answeringModel(messages[1]!.content, messages.at(-1)!.content),
});

function validate(current: State, ticket: work.Ticket): State {
  const answer = schema.answer.parse(JSON.parse(current.content!));
  return work.isForTicket(answer, ticket) ? { messages: [], answer } : current;
}

const route = (_: State, ticket: work.Ticket): State => ({
  instructions: work.INSTRUCTIONS[work.isBilling(ticket) ? "billing" : "general"],
  messages: [],
});

const prepare = ({ instructions }: State, ticket: work.Ticket): State => ({
  messages: [
    { role: "system", content: instructions! },
    { role: "user", content: work.promptFor(ticket) },
  ],
});

const repair = ({ messages, content }: State): State => ({
  messages: [...messages, { role: "assistant", content: content! }, { role: "user", content: work.FEEDBACK }],
});

const w = createWorkflow({ id: "w", inputSchema: schema.ticket, outputSchema: state })
  .then(admit)
  .then(stage("route", route))
  .then(stage("prepare", prepare))
  .then(stage("invoke", invoke))
  .then(stage("validate", validate))
  .then(stage("repair", repair))
  .then(stage("invoke again", invoke))
  .then(stage("accept", validate))
  .commit();

export async function open(place: work.StoreSetup): Promise<work.Contestant> {
  const mastra = await mastraAt(place, { w });
  return {
    w: async (inputData) => answerOf(await (await mastra.getWorkflow("w").createRun()).start({ inputData })),
    close: () => mastra.shutdown(),
  };
}
