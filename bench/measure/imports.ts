import { execFileSync } from "node:child_process";
import { ROOT } from "../rig/programs.ts";
import { median } from "./statistics.ts";

export interface ImportTimes {
  pawlMs: number;
  baseMs: number;
  /** With what importing puts off until it is needed. */
  firstRunMs: number;
}

const FIRST_RUN = `
  const reply = { content: [{ type: "text", text: "Hello" }], finishReason: { unified: "stop" } };
  const model = { specificationVersion: "v3", provider: "bench", modelId: "instant", doGenerate: async () => reply };
  const hello = m0.workflow({ id: "hello", input: m1.z.string(), prompt: (text) => text });
  const { value } = await m0.createHarness({ workflows: [hello], model, store: m0.memoryStore() }).run(hello, "Hi");
  if (value !== "Hello") throw new Error("The first run failed.");`;

/** In a new process, from the root, where "pawl" resolves through the package's own exports. */
function importMs(node: string, names: string[], body = ""): number {
  const imports = names.map((name, at) => `import * as m${at} from "\${import.meta.resolve("${name}")}";`).join("");
  const script = `const url = "data:text/javascript," + encodeURIComponent(\`${imports}${body}\`), at = performance.now();
    await import(url);
    console.log(String(performance.now() - at));`;
  return Number(execFileSync(node, ["--input-type=module", "-e", script], { cwd: ROOT, env: {}, encoding: "utf8" }));
}

export function importTimes(node: string, rounds: number): ImportTimes {
  const times = Array.from({ length: rounds }, () => ({
    pawlMs: importMs(node, ["pawl"]),
    baseMs: importMs(node, ["xstate", "zod"]),
    firstRunMs: importMs(node, ["pawl", "zod"], FIRST_RUN),
  }));
  const medianOf = (name: keyof ImportTimes): number => median(times.map((time) => time[name]));
  return { pawlMs: medianOf("pawlMs"), baseMs: medianOf("baseMs"), firstRunMs: medianOf("firstRunMs") };
}
