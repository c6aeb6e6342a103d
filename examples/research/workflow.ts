import { asTool, ToolFailure, tool, workflow } from "pawl";
import { z } from "zod";
import { submitJob } from "./cluster.ts";
import { buy, reports } from "./publisher.ts";

const HOUR_MS = 3_600_000;

const Town = z.object({ town: z.string() });

const Forecast = z.object({ customersPerDay: z.int().nonnegative() });

// The librarian spends money, so a person has to agree.

const findReports = tool({
  description: "List the market reports on a town, with their prices",
  input: Town,
  risk: "read",
  run: ({ town }) => reports.filter((report) => report.town === town).map(({ title, dollars }) => ({ title, dollars })),
});

const buyReport = tool({
  description: "Buy a report, and get its text",
  input: z.object({ title: z.string() }),
  risk: "write",
  approval: { role: "manager" },
  run: ({ title }) => {
    const report = reports.find((each) => each.title === title);
    if (!report) throw new ToolFailure(`There is no report "${title}".`);
    return buy(report);
  },
});

const librarian = workflow({
  id: "librarian",
  description: "Finds out what has been published on a town's bakeries",
  input: Town,
  instructions: "Find the market report on the town, buy it, and say in one sentence what it found.",
  prompt: ({ town }) => `Find a report on ${town}.`,
  tools: { findReports, buyReport },
});

// The analyst's job is slow. `run` only hands it on, and the result comes back with the token: see webhook.ts.

const runForecast = tool({
  description: "Simulate a year of a new bakery's trade. It can take an hour.",
  input: Town,
  output: Forecast,
  risk: "read",
  deferred: { expiresInMs: 2 * HOUR_MS },
  run: ({ town }, { token, signal }) => submitJob({ town, token }, signal),
});

const analyst = workflow({
  id: "analyst",
  description: "Forecasts the customers of a new bakery in a town",
  input: Town,
  instructions: "Run the forecast for the town, and give its result in one sentence.",
  prompt: ({ town }) => `Forecast the trade in ${town}.`,
  tools: { runForecast },
});

// The lead's budget is that of the whole tree. Each child's share is set aside from it when the child starts.

export const lead = workflow({
  id: "lead",
  input: z.string(),
  instructions: "You advise a chain of bakeries. Ask the librarian and the analyst at once, then answer briefly.",
  prompt: (question) => question,
  tools: {
    askLibrarian: asTool(librarian, { budget: { modelCalls: 4, toolCalls: 2, approvals: 1 } }),
    askAnalyst: asTool(analyst, { budget: { modelCalls: 3, toolCalls: 1, approvals: 0 } }),
  },
  budget: { modelCalls: 10, toolCalls: 5, approvals: 1 },
});
