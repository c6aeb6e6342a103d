import { readFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";
import { filesThatPatch } from "./test/support/isolation.ts";

const here = (path: string): string => fileURLToPath(new URL(path, import.meta.url));

// Tests import "pawl" as users do, and get the source through the type checker's own table.
const paths: Record<string, [string]> = JSON.parse(readFileSync(here("tsconfig.json"), "utf8")).compilerOptions.paths;
const alias = Object.entries(paths).map(([name, [path]]) => ({
  find: new RegExp(`^${name}$`),
  replacement: here(path),
}));

const project = (name: string, include: string[], exclude: string[] = [], isolate = true) => ({
  resolve: { alias },
  test: { name, include, exclude, isolate, testTimeout: 120_000, hookTimeout: 120_000 },
});

const [LIVE, CORPUS, SLOW] = ["test/live/**/*.test.ts", "test/corpus/**/*.test.ts", "test/**/*.slow.test.ts"];
const isolated = filesThatPatch(here("."));

export default defineConfig({
  test: {
    // The default would leave one of two cores idle.
    maxWorkers: Math.max(2, availableParallelism() - 1),
    globalSetup: "test/support/global-setup.ts",
    projects: [
      // Loading the library takes longer than most files' tests, so these files share their processes.
      project("unit", ["test/**/*.test.ts"], [LIVE, CORPUS, SLOW, ...isolated], false),
      project("isolated", isolated, [LIVE, CORPUS, SLOW]),
      project("slow", [SLOW], [LIVE, CORPUS]),
      project("live", [LIVE]),
      project("corpus", [CORPUS]),
    ],
  },
});
