/** What `pawl init` writes beside the config. */
export const WORKFLOW_FILE = "triage.workflow.ts";

export const STARTER_WORKFLOW = `import { workflow } from "pawl";
import { z } from "zod";

export const triage = workflow({
  id: "triage",
  input: z.string().min(1),
  output: z.object({
    team: z.enum(["billing", "bugs", "general"]),
    quote: z.string().min(1).describe("The words of the ticket that show it"),
  }),
  instructions: "Say which team owns the support ticket.",
  prompt: (ticket) => \`<ticket>\${ticket}</ticket>\`,
  checks: (check) => [
    // Only \`true\` passes. A string goes back to the model, which is asked to repair its answer.
    check.constraint("quote_invented", ({ quote }, { input }) => input.includes(quote) || "Quote the ticket exactly."),
  ],
  budget: { modelCalls: 3 },
});
`;

export const STARTER_CONFIG = `import { fileURLToPath } from "node:url";
import { createHarness } from "pawl";
import { sqliteStore } from "pawl/sqlite";
import { reply, scriptedModel } from "pawl/testing";
import { triage } from "./triage.workflow.js";

// This model is a script that looks for a few words, so that the starter runs with no key.
// Any AI SDK model can take its place:
//
//   import { openai } from "@ai-sdk/openai";
//   const model = openai("gpt-5-mini");
const model = scriptedModel(({ text }) => {
  const ticket = /<ticket>(.*)<\\/ticket>/s.exec(text)?.[1] ?? "";
  const team = /charge|invoice|refund/i.test(ticket) ? "billing" : /crash|error|broken/i.test(ticket) ? "bugs" : "general";
  return reply.json({ team, quote: ticket.slice(0, 80) });
});

export default createHarness({
  workflows: [triage],
  model,
  // Beside this file, so that the command finds the same runs from any folder.
  store: sqliteStore(fileURLToPath(new URL("pawl.db", import.meta.url))),
  // Requests for approval wait for \`pawl approve\`. This is the place to notify someone.
  approver: () => "pending",
});
`;
