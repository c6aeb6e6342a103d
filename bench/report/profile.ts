import { readFileSync } from "node:fs";
import type { Profiler } from "node:inspector";

/** The functions that took the most time themselves, from a file that --cpu-prof wrote. */
export function hotSpots(path: string): string {
  const { nodes }: Profiler.Profile = JSON.parse(readFileSync(path, "utf8"));
  const hits = new Map<string, number>();
  for (const { callFrame, hitCount = 0 } of nodes) {
    const { functionName, url, lineNumber } = callFrame;
    const place = url && `${url.replace(/.*\/(node_modules|dist|bench)\//, "")}:${lineNumber + 1}`;
    const name = `${functionName || "(anonymous)"} ${place}`;
    if (functionName !== "(idle)") hits.set(name, (hits.get(name) ?? 0) + hitCount);
  }
  const total = [...hits.values()].reduce((sum, count) => sum + count, 0);
  const top = [...hits].sort(([, a], [, b]) => b - a).slice(0, 30);
  return top.map(([name, count]) => `${((100 * count) / total).toFixed(1).padStart(5)}%  ${name}`).join("\n");
}
