// Where the time of Pawl's tool loop goes, from a CPU profile of its process.

import { readFileSync } from "node:fs";
import type { Profiler, Runtime } from "node:inspector";
import { fileURLToPath } from "node:url";
import type { Player } from "../rig/player.ts";

/** The first that matches a function's source file, or the name of a state that V8 was in. */
const AREAS: [name: string, pattern: RegExp][] = [
  ["Waiting for Redis", /^\(idle\)/],
  ["The Redis store, its client and the socket", /^persistence\/|ioredis|^node:internal\/stream_base/],
  ["Encoding and hashing records, events and payloads", /^run\/stored\/|^base\/digest/],
  ["The chart and its events", /^(machines|guards|actions)\//],
  ["Redacting calls for the log", /^tools\/personal-data\/|^runtime\/driver\/audit/],
  [
    "Building the request and calling the model",
    /^(transport|actors\/clearance)\/|\/conversation\/|^actors\/invocation/,
  ],
  ["Validating, screening and running calls", /^(actors|execution|tools|workflow)\//],
  ["The commit loop", /^runtime\//],
  ["Garbage collection", /^\(garbage collector\)/],
];
const REST = "Node's event loop, and the rest";

export type Shares = [area: string, share: number][];

/** The build marks the start of each source file with a comment. */
function sourceFinder(): (frame: Runtime.CallFrame) => string {
  const built = new Map<string, string[]>();
  return ({ url, functionName, lineNumber }) => {
    if (!url.includes("/dist/") || url.includes("/node_modules/")) return url || functionName;
    if (!built.has(url)) built.set(url, readFileSync(fileURLToPath(url), "utf8").split("\n"));
    const mark = built.get(url)!.findLast((line, at) => at <= lineNumber && /^\/\/ \S+\.[cm]?[jt]s$/.test(line));
    return mark?.slice("// ".length) ?? url;
  };
}

/** A function outside all areas, such as a helper or one of Node's, counts for its nearest caller that is in one. */
export async function sharesOf(player: Player): Promise<Shares> {
  const batch = { workload: "loop", inFlight: 1, durationMs: 5_000 } as const;
  await player.ask("time", batch);
  const { nodes } = await player.ask("profile", batch);
  const byId = new Map(nodes.map((node) => [node.id, node]));
  const sourceOf = sourceFinder();
  const hits = new Map([...AREAS.map(([name]) => name), REST].map((name) => [name, 0]));

  function count({ callFrame, hitCount = 0, children = [] }: Profiler.ProfileNode, callersArea: string): void {
    const source = sourceOf(callFrame);
    const area = AREAS.find(([, pattern]) => pattern.test(source))?.[0] ?? callersArea;
    hits.set(area, hits.get(area)! + hitCount);
    for (const id of children) count(byId.get(id)!, area);
  }
  count(nodes[0]!, REST);
  const total = [...hits.values()].reduce((sum, each) => sum + each, 0);
  return [...hits].map(([area, each]) => [area, each / total]);
}
