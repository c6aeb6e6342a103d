import type { Edge, Graph } from "./graph.ts";
import { COUNTED } from "./lines.ts";

const isFree = ({ to, spends }: Edge): boolean => to !== undefined && !COUNTED.some((line) => (spends[line] ?? 0) > 0);

function shortestLoop({ nodes }: Graph, start: number, among: Set<number>): Edge[] | undefined {
  const paths = new Map<number, Edge[]>([[start, []]]);
  for (const [node, path] of paths) {
    for (const edge of nodes[node]?.edges.filter(isFree) ?? []) {
      if (edge.to === start) return [...path, edge];
      if (edge.to !== undefined && among.has(edge.to) && !paths.has(edge.to)) paths.set(edge.to, [...path, edge]);
    }
  }
  return undefined;
}

/** A loop that spends nothing, if there is one. Counters only fall, so without such a loop every run ends. */
export function freeLoop(graph: Graph): Edge[] | undefined {
  const exits = graph.nodes.map(({ edges }) => edges.filter(isFree).length);
  const sources = graph.nodes.map((): number[] => []);
  for (const { from, to = 0 } of graph.nodes.flatMap(({ edges }) => edges.filter(isFree))) sources[to]?.push(from);

  // A state whose free edges all lead out of every loop is in none itself.
  const clear = new Set(exits.flatMap((count, node) => (count === 0 ? node : [])));
  for (const node of clear) {
    for (const source of sources[node] ?? []) if ((exits[source] = (exits[source] ?? 0) - 1) === 0) clear.add(source);
  }
  const suspects = new Set([...exits.keys()].filter((node) => !clear.has(node)));
  for (const node of suspects) {
    const loop = shortestLoop(graph, node, suspects);
    if (loop) return loop;
  }
  return undefined;
}
