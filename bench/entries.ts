import { type StoreSetup, type Workload, WORKLOADS } from "./workloads.ts";

/** By the name of their file in contestants/. */
export const LIBRARIES = {
  pawl: "Pawl",
  "generate-text": "`generateText`",
  "mastra-agent": "Mastra agent",
  "mastra-durable-agent": "Mastra durable agent",
  "langgraph-agent": "LangGraph agent",
  mastra: "Mastra workflow",
  langgraph: "LangGraph workflow",
  dbos: "DBOS workflow",
  "bare-commits": "Bare commits",
};

/** One library on one store. */
export interface Entry extends Omit<StoreSetup, "address"> {
  id: string;
  library: keyof typeof LIBRARIES;
  workloads: readonly Workload[];
}

function entry(library: Entry["library"], store: Entry["store"], fsync: boolean, ...workloads: Workload[]): Entry {
  return { id: `${library}-${store}${fsync ? "-fsync" : ""}`, library, store, fsync, workloads };
}

// They take their turns in this order, so those that are compared stand close together.
export const ENTRIES = [
  entry("langgraph", "memory", false, "w"),
  entry("mastra", "memory", false, "w", "loop"),
  entry("pawl", "memory", false, "w", "short-loop", "loop"),
  { ...entry("generate-text", "memory", false, "short-loop", "loop"), id: "generate-text" },

  entry("pawl", "redis", false, ...WORKLOADS),
  entry("mastra", "redis", false, "w", "approval", "loop"),
  entry("bare-commits", "redis", false, "short-loop", "loop"),
  entry("mastra-agent", "redis", false, "short-loop", "loop"),
  entry("mastra-durable-agent", "redis", false, "short-loop", "loop"),
  entry("pawl", "sqlite", false, "w", "approval", "loop"),
  entry("mastra", "sqlite", false, "w", "approval", "loop"),
  entry("mastra-durable-agent", "sqlite", false, "loop"),
  entry("langgraph", "postgres", false, "w"),
  entry("pawl", "postgres", false, "w"),
  entry("dbos", "postgres", false, "w"),

  entry("pawl", "sqlite", true, "w", "loop"),
  entry("pawl", "redis", true, "w", "loop"),
  entry("mastra", "redis", true, "w", "loop"),
  entry("dbos", "postgres", true, "w"),
  entry("pawl", "postgres", true, ...WORKLOADS),
  entry("langgraph", "postgres", true, "w", "approval", "loop"),
  entry("langgraph-agent", "postgres", true, "short-loop", "loop"),
];

export const entryFor = (id: string): Entry => ENTRIES.find((each) => each.id === id)!;

const STORES = { memory: "memory", sqlite: "SQLite", redis: "Redis", postgres: "Postgres" };

export function nameOf({ library, store }: Entry): string {
  return library === "generate-text" ? LIBRARIES[library] : `${LIBRARIES[library]}, ${STORES[store]}`;
}

export function storeNameOf({ store, fsync }: Entry): string {
  return store === "memory" ? "Memory" : `${STORES[store]}${fsync ? " with fsync" : ", no fsync"}`;
}

/** Entries in one group make the same promise about a commit. */
export function groupOf({ store, fsync }: Entry): string {
  if (store === "memory") return "In memory";
  return fsync ? "Stored, with fsync" : "Stored, no fsync";
}
