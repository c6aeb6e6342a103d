import type { StoreSetup, Workload } from "./workloads.ts";

export const LIBRARIES = {
  pawl: "Pawl",
  mastra: "Mastra",
  "mastra-stages": "Mastra by stage",
  langgraph: "LangGraph",
  dbos: "DBOS",
  floor: "Floor",
};

/** One library on one store. */
export interface Entry extends Omit<StoreSetup, "address"> {
  id: string;
  library: keyof typeof LIBRARIES;
  workloads: Workload[];
  /** A store in memory that is not emptied between rounds. */
  fills?: true;
}

const ALL: Workload[] = ["w", "approval", "loop"];

function entry(library: Entry["library"], store: Entry["store"], fsync: boolean, workloads = ALL): Entry {
  return { id: `${library}-${store}${fsync ? "-fsync" : ""}`, library, store, fsync, workloads };
}

const filling = (library: Entry["library"]): Entry => ({
  ...entry(library, "memory", false, ["w"]),
  id: `${library}-memory-filling`,
  fills: true,
});

export const ENTRIES = [
  entry("pawl", "memory", false),
  entry("mastra", "memory", false),
  entry("langgraph", "memory", false),

  filling("pawl"),
  filling("mastra"),
  filling("langgraph"),

  entry("floor", "redis", false, ["w"]),
  entry("pawl", "redis", false),
  entry("pawl", "sqlite", false),
  entry("pawl", "postgres", false),
  entry("mastra", "redis", false),
  entry("mastra-stages", "redis", false, ["w"]),
  entry("mastra", "sqlite", false),
  entry("langgraph", "postgres", false, ["w"]),
  entry("dbos", "postgres", false, ["w"]),

  entry("floor", "redis", true, ["w"]),
  entry("pawl", "redis", true),
  entry("pawl", "sqlite", true),
  entry("pawl", "postgres", true),
  entry("mastra", "redis", true),
  entry("langgraph", "postgres", true),
  entry("dbos", "postgres", true, ["w"]),
];

export const entryFor = (id: string): Entry => ENTRIES.find((each) => each.id === id)!;
export const isPeer = ({ library }: Entry) => library !== "pawl" && library !== "floor";

const STORES = { memory: "memory", sqlite: "SQLite", redis: "Redis", postgres: "Postgres" };
export const nameOf = ({ library, store }: Entry) => `${LIBRARIES[library]}, ${STORES[store]}`;

/** Entries in one group make the same promise about a commit. */
export function groupOf({ store, fsync, fills }: Entry): string {
  if (store === "memory") return fills ? "In memory, left to fill" : "In memory, emptied";
  return fsync ? "Stored, with fsync" : "Stored, no fsync";
}
