// Mastra's agent as its docs make it survive a crash. Without `recovery`, a durable agent saves no step of a running loop.

import { createDurableAgent } from "@mastra/core/agent/durable";
import { Mastra } from "@mastra/core/mastra";
import { type Contestant, promptFor, type StoreSetup } from "../workloads.ts";
import { storageAt } from "./mastra.ts";
import { newAgent, optionsFor } from "./mastra-agent.ts";

export async function open(place: StoreSetup): Promise<Contestant> {
  const agent = createDurableAgent({ agent: newAgent() });
  const storage = await storageAt(place);
  const mastra = new Mastra({ agents: { agent }, storage, recovery: { durableAgents: "auto" }, logger: false });

  return {
    loop: async (ticket) => (await agent.generate(promptFor(ticket), optionsFor(ticket))).object,
    close: () => mastra.shutdown(),
  };
}
