import { ENTRIES, LIBRARIES } from "./entries.ts";

export const RACES = ["w", "approval", "loop"] as const;
const PARTS = [...RACES, "growth", "soak", "import"] as const;

/** What --only asks for. Contestants named without a part run every workload, and nothing else. */
export function select(only: string | undefined) {
  const names = only?.split(",").map((name) => name.trim()) ?? [];
  const known: string[] = [...PARTS, ...Object.keys(LIBRARIES), ...ENTRIES.map(({ id }) => id)];
  const unknown = names.find((name) => !known.includes(name));
  if (unknown !== undefined) throw new Error(`--only doesn't know "${unknown}". Choose from: ${known.join(", ")}.`);

  const entries = ENTRIES.filter(({ id, library }) => names.includes(id) || names.includes(library));
  const parts = PARTS.filter((part) => names.includes(part));
  const unnamedParts = entries.length > 0 ? RACES : PARTS;
  return {
    parts: new Set(parts.length > 0 ? parts : unnamedParts),
    entries: entries.length > 0 ? entries : ENTRIES,
  };
}
