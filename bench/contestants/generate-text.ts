// The AI SDK's own tool loop. It stores nothing, so a crash loses the run.

import { generateText, Output, stepCountIs, tool } from "ai";
import { model } from "../model.ts";
import * as work from "../workloads.ts";
import { schema } from "./root-schema.ts";

const agent = {
  model,
  system: work.INSTRUCTIONS.billing,
  tools: { lookup: tool({ inputSchema: schema.lookup, execute: work.lookup }) },
  stopWhen: stepCountIs(work.LONG_LOOP_TURNS + 1),
  output: Output.object({ schema: schema.answer }),
};

export async function open(): Promise<work.Contestant> {
  return {
    loop: async (ticket) => (await generateText({ ...agent, prompt: work.promptFor(ticket) })).output,
    close: async () => {},
  };
}
