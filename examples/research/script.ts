import { reply, type Script, type ScriptStep } from "pawl/testing";

// Plays all three models when there is no key. Each part reads its own conversation and counts nothing, so neither a
// restart nor the order in which the children work can confuse it.

function lead(text: string, town: string): ScriptStep {
  if (!text.includes("askAnalyst(")) return reply.calls(["askLibrarian", { town }], ["askAnalyst", { town }]);
  const findings = text.match(/The (report|forecast) says: [^.]+\./g) ?? [];
  if (findings.length < 2) return ["I can't say yet.", ...findings].join(" ");
  return [text.includes("no more") ? "No." : "Yes.", ...findings].join(" ");
}

function librarian(text: string, town: string): ScriptStep {
  const title = text.match(/"title":"([^"]+)"/)?.[1];
  const found = text.match(/"text":"([^"]+)"/)?.[1];
  if (!text.includes("findReports(")) return reply.call("findReports", { town });
  if (title && !text.includes("buyReport(")) return reply.call("buyReport", { title });
  return found ? `The report says: ${found}` : "I could not get a report.";
}

function analyst(text: string, town: string): ScriptStep {
  const customers = text.match(/"customersPerDay":(\d+)/)?.[1];
  if (!text.includes("runForecast(")) return reply.call("runForecast", { town });
  return customers ? `The forecast says: ${customers} customers a day.` : "I could not get a forecast.";
}

export const script: Script = ({ text }) => {
  const town = text.match(/ (?:in|on) ([A-Z]\w+)/)?.[1];
  if (!town) return "Which town is this about?";
  if (text.includes("Find a report")) return librarian(text, town);
  return text.includes("Forecast the trade") ? analyst(text, town) : lead(text, town);
};
