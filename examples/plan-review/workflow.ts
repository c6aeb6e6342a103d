import { tool, workflow } from "pawl";
import { z } from "zod";

const Server = z.object({ name: z.string(), idleDays: z.int(), production: z.boolean() });

const Plan = z.object({
  stop: z.array(z.object({ name: z.string(), why: z.string() })),
});

const stopServer = tool({
  description: "Stop a server",
  input: z.object({ name: z.string() }),
  risk: "write",
  idempotent: true,
  run: ({ name }) => {
    console.log(`  cloud     stopped ${name}`);
    return "stopped";
  },
});

export const cleanUp = workflow({
  id: "clean-up",
  input: z.array(Server),
  tools: { stopServer },
  approval: { role: "on-call" },
  budget: { modelCalls: 3, toolCalls: 10 },
  stages: (stages) =>
    stages
      // This stage is offered no tools, so the model can propose and do nothing else.
      .model("plan", {
        output: Plan,
        instructions: "Plan which servers to stop: those that have been idle for more than 30 days.",
        prompt: (servers) => JSON.stringify(servers),
        checks: (check) => [
          check.constraint("not_stoppable", ({ stop }, { input }) => {
            const wrong = stop.find(({ name }) => !input.some((server) => server.name === name && !server.production));
            return !wrong || `Leave out ${wrong.name}: it is in production, or not on the list.`;
          }),
          check.review(),
        ],
      })
      // The reviewer is shown these calls with the plan, and one approval covers exactly them.
      .calls("execute", ({ stop }) => stop.map(({ name }) => ({ tool: "stopServer", args: { name } }))),
});
