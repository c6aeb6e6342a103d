import { CAUSE } from "../../machines/edges.ts";
import { chartEdges, chartStates } from "../../machines/graph.ts";
import { mermaidOf } from "../../machines/mermaid.ts";
import type { Budget } from "../../run/budget.ts";
import type { State } from "../../run/states.ts";
import { code, duration, table } from "./markdown.ts";

// The parts of a specification that are the same for every workflow, read from the chart itself.

export function diagram(): string {
  return ["```mermaid", mermaidOf(chartEdges), "```"].join("\n");
}

function neighbours(name: State, side: "from" | "to"): string {
  const other = side === "from" ? "to" : "from";
  const crossing = chartEdges.filter((edge) => edge[side] === name && edge.to !== undefined && edge.to !== edge.from);
  return [...new Set(crossing.map((edge) => code(edge[other]) || "any live state"))].join(", ");
}

export function stateCatalogue(): string {
  const rows = chartStates.map(({ name, kind, description, actor }) => [
    code(name),
    kind,
    description,
    code(actor),
    neighbours(name, "to"),
    neighbours(name, "from"),
  ]);
  return table(["State", "Kind", "What holds there", "Actor", "Entered from", "Exits"], rows);
}

export function transitionContract(): string {
  const rows = chartEdges.map(({ id, from, to, trigger, guard, owner, influence, actions, reasons }) => [
    code(id),
    `${from ?? "any live state"} → ${to ?? "(stays)"}`,
    code(trigger),
    code(guard),
    owner,
    influence,
    code(...actions),
    reasons.map((reason) => (reason === CAUSE ? "the failure's code" : code(reason))).join(", "),
  ]);
  const rule =
    "For one state and trigger, the first edge whose guard holds is taken; a state's own edges come before those of any live state. An event that finds no edge is recorded as ignored.";
  return `${rule}\n\n${table(["Edge", "From → to", "Trigger", "Guard", "Decision owner", "Model's influence", "State and budget change", "Reason"], rows)}`;
}

export function budgetTable(budget: Budget): string {
  return table(
    ["Budget", "Limit"],
    Object.entries(budget).map(([line, limit]) => [
      code(line),
      line.endsWith("Ms") ? duration(limit) : limit.toLocaleString("en-US"),
    ]),
  );
}

export function authoritativeState(): string {
  const rows = [
    [
      "Control",
      "the state, the version, the open effect, the deadlines",
      "the chart",
      "one commit wins from each version",
    ],
    [
      "Task",
      "input, answers, route, prompt, earlier stages' values, tool turns, steering messages, compactions",
      "the chart, from actors' reports",
      "a payload never changes",
    ],
    [
      "Decision",
      "candidate, open requests, grants, the failure at hand",
      "the chart, from checks and reviewers",
      "a grant works once, for what was reviewed",
    ],
    ["Attempt", "what was spent, the attempt's type and id, fingerprints", "the chart", "spending never falls"],
    [
      "Family",
      "the run's ancestors, its live children, what is lent to them",
      "the chart, from the children's reports",
      "a run ends after its children, and lends only what it has left",
    ],
    [
      "Dependency",
      "the context package's id, unsettled charges",
      "`context` and the meter",
      "an incomplete package is never sent",
    ],
    ["Presentation", "streamed text, a result's `messages`", "nobody: it is derived", "no decision reads it"],
  ];
  const rule =
    "All but the last are in the run's record, which only a commit can write, and which survives any process.";
  return `${table(["Kind", "Holds", "Decided by", "Invariant"], rows)}\n\n${rule}`;
}
