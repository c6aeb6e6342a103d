// Mastra's plain agent, with a memory that saves the thread's messages after each step. Nothing resumes a run of it.

import { randomUUID } from "node:crypto";
import { Agent } from "@mastra/core/agent";
import { Mastra } from "@mastra/core/mastra";
import { createTool } from "@mastra/core/tools";
import { Memory } from "@mastra/memory";
import { model } from "../model.ts";
import * as work from "../workloads.ts";
import { schema } from "./by-hand.ts";
import { storageAt } from "./mastra.ts";

const lookup = createTool({
  id: "lookup",
  description: "Reads a page.",
  inputSchema: schema.lookup,
  execute: async (input) => work.lookup(input),
});

export const newAgent = () =>
  new Agent({
    id: "loop",
    name: "loop",
    instructions: work.INSTRUCTIONS.billing,
    model,
    tools: { lookup },
    memory: new Memory(),
    defaultOptions: { structuredOutput: { schema: schema.answer } },
  });

export const optionsFor = (ticket: work.Ticket) => ({
  maxSteps: work.LOOP_TURNS + 1,
  memory: { thread: randomUUID(), resource: `customer-${ticket.id}` },
});

export async function open(place: work.StoreSetup): Promise<work.Contestant> {
  const agent = newAgent();
  const mastra = new Mastra({ agents: { agent }, storage: await storageAt(place), logger: false });

  return {
    loop: async (ticket) =>
      (await agent.generate(work.promptFor(ticket), { ...optionsFor(ticket), savePerStep: true })).object,
    close: () => mastra.shutdown(),
  };
}
