import { execFileSync } from "node:child_process";
import { ROOT } from "../rig/programs.ts";
import { median } from "./statistics.ts";

export interface ImportTimes {
  pawlMs: number;
  baseMs: number;
}

/** In a new process, from the root, where "pawl" resolves through the package's own exports. */
function importMs(node: string, names: string[]): number {
  const imports = `data:text/javascript,${names.map((name) => `import "\${import.meta.resolve("${name}")}";`).join("")}`;
  const script = `const url = \`${imports}\`, at = performance.now(); await import(url); console.log(String(performance.now() - at));`;
  return Number(execFileSync(node, ["--input-type=module", "-e", script], { cwd: ROOT, env: {}, encoding: "utf8" }));
}

export function importTimes(node: string, rounds: number): ImportTimes {
  const round = () => ({ pawlMs: importMs(node, ["pawl"]), baseMs: importMs(node, ["xstate", "zod"]) });
  const times = Array.from({ length: rounds }, round);
  return { pawlMs: median(times.map((time) => time.pawlMs)), baseMs: median(times.map((time) => time.baseMs)) };
}
