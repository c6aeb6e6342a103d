import { ENTRIES, LIBRARIES } from "./entries.ts";
import { WORKLOADS } from "./workloads.ts";

const PARTS = [...WORKLOADS, "shares", "growth", "turns", "idle", "soak", "import", "install"] as const;

/** What --only asks for. Contestants named without a part run every workload, and nothing else. */
export function select(only: string | undefined) {
  const names = only?.split(",").map((name) => name.trim()) ?? [];
  const known = new Set<string>([...PARTS, ...Object.keys(LIBRARIES), ...ENTRIES.map(({ id }) => id)]);
  const unknown = names.find((name) => !known.has(name));
  if (unknown !== undefined)
    throw new Error(`--only doesn't know "${unknown}". Choose from: ${[...known].join(", ")}.`);

  const entries = ENTRIES.filter(({ id, library }) => names.includes(id) || names.includes(library));
  const parts = PARTS.filter((part) => names.includes(part));
  const unnamedParts = entries.length > 0 ? WORKLOADS : PARTS;
  return {
    parts: new Set(parts.length > 0 ? parts : unnamedParts),
    entries: entries.length > 0 ? entries : ENTRIES,
  };
}
