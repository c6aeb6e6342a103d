import type { ChartEdge } from "./graph.ts";

const ANY = "anyLiveState";

/** A state diagram of these edges. Those between the same two states share one arrow. */
export function mermaidOf(edges: readonly Pick<ChartEdge, "id" | "from" | "to">[]): string {
  const arrows = new Map<string, string[]>();
  for (const { id, from = ANY, to = from } of edges) {
    const arrow = `${from} --> ${to}`;
    arrows.set(arrow, [...(arrows.get(arrow) ?? []), id]);
  }
  const legend = edges.some(({ from }) => from === undefined) ? [`state "any live state" as ${ANY}`] : [];
  const lines = [...legend, "[*] --> received", ...[...arrows].map(([arrow, ids]) => `${arrow}: ${ids.join(", ")}`)];
  return ["stateDiagram-v2", ...lines.map((line) => `  ${line}`)].join("\n");
}
