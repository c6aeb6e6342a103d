import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";

const here = (path: string): string => fileURLToPath(new URL(path, import.meta.url));

// Tests import "pawl" as users do, and get the source through the type checker's own table.
const paths: Record<string, [string]> = JSON.parse(readFileSync(here("tsconfig.json"), "utf8")).compilerOptions.paths;
const alias = Object.entries(paths).map(([name, [path]]) => ({
  find: new RegExp(`^${name}$`),
  replacement: here(path),
}));

const project = (name: string, include: string[], exclude: string[] = []) => ({
  resolve: { alias },
  test: { name, include, exclude, testTimeout: 120_000, hookTimeout: 120_000 },
});

export default defineConfig({
  test: {
    projects: [
      project("unit", ["test/**/*.test.ts"], ["test/live/**", "test/corpus/**"]),
      project("live", ["test/live/**/*.test.ts"]),
      project("corpus", ["test/corpus/**/*.test.ts"]),
    ],
  },
});
