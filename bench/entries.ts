import type { Place, Workload } from "./workloads.ts";

export const LIBRARIES = {
  pawl: "Pawl",
  mastra: "Mastra",
  "mastra-stages": "Mastra by stage",
  langgraph: "LangGraph",
  dbos: "DBOS",
  floor: "Floor",
};

/** One library on one store. */
export interface Entry extends Omit<Place, "address"> {
  id: string;
  library: keyof typeof LIBRARIES;
  workloads: Workload[];
}

const ALL: Workload[] = ["w", "approval", "loop"];

function entry(library: Entry["library"], store: Entry["store"], fsync: boolean, workloads = ALL): Entry {
  return { id: `${library}-${store}${fsync ? "-fsync" : ""}`, library, store, fsync, workloads };
}

export const ENTRIES = [
  entry("pawl", "memory", false),
  entry("mastra", "memory", false),
  entry("langgraph", "memory", false),

  entry("floor", "redis", false, ["w"]),
  entry("pawl", "redis", false),
  entry("pawl", "sqlite", false),
  entry("mastra", "redis", false),
  entry("mastra-stages", "redis", false, ["w"]),
  entry("mastra", "sqlite", false),
  entry("langgraph", "postgres", false, ["w"]),
  entry("dbos", "postgres", false, ["w"]),

  entry("floor", "redis", true, ["w"]),
  entry("pawl", "redis", true),
  entry("pawl", "sqlite", true),
  entry("mastra", "redis", true),
  entry("langgraph", "postgres", true),
  entry("dbos", "postgres", true, ["w"]),
];

export const entryFor = (id: string): Entry => ENTRIES.find((each) => each.id === id)!;
export const isPeer = ({ library }: Entry) => library !== "pawl" && library !== "floor";

const STORES = { memory: "memory", sqlite: "SQLite", redis: "Redis", postgres: "Postgres" };
export const nameOf = ({ library, store }: Entry) => `${LIBRARIES[library]}, ${STORES[store]}`;

/** Entries in one group make the same promise about a commit. */
export function groupOf({ store, fsync }: Entry): string {
  if (store === "memory") return "In memory";
  return fsync ? "Stored, with fsync" : "Stored, no fsync";
}
