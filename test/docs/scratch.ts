// A folder in which "pawl" is installed, made from today's source, with the few programs that a sample may call.

import { mkdirSync, mkdtempSync, readdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { build, type Plugin } from "esbuild";
import { afterAll } from "vitest";
import { findProgram } from "../support/programs.ts";
import { ROOT, read } from "./pages.ts";

/** None of them opens a connection. Node does, and fence.ts watches it. */
const PROGRAMS = "cat cp cut grep head ls mkdir mv rm sed sleep sort tail tee touch tr wc".split(" ");

/** As in the real build. esbuild can't see the names that the driver passes on from its package. */
const driverByName: Plugin = {
  name: "driver by name",
  setup: (bundler) =>
    bundler.onResolve({ filter: /^\.\/driver\.ts$/ }, ({ resolveDir }) =>
      resolveDir === join(ROOT, "persistence/sqlite") ? { path: "pawl/sqlite/driver", external: true } : undefined,
    ),
};

export function write(path: string, text: string, mode?: number): void {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text, { mode });
}

/** Removed after the file's tests. */
export function scratchFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), "pawl-docs-"));
  afterAll(() => rmSync(folder, { recursive: true, force: true, maxRetries: 10 }));
  return folder;
}

/** Gives the environment for the samples. It has nothing of this process's, so that none can use a real key. */
export async function install(folder: string): Promise<Record<string, string>> {
  const [modules, bin] = [join(folder, "node_modules"), join(folder, "bin")];
  const sources = Object.values<string[]>(JSON.parse(read("tsconfig.json")).compilerOptions.paths).flat();
  await build({
    absWorkingDir: ROOT,
    entryPoints: [...sources, "cli/main.ts", "test/docs/fence.ts"],
    outbase: ".",
    outdir: join(modules, "pawl/dist"),
    bundle: true,
    splitting: true,
    packages: "external",
    format: "esm",
    platform: "node",
    logLevel: "error",
    plugins: [driverByName],
  });
  write(join(modules, "pawl/package.json"), read("package.json"));
  symlinkSync(join(ROOT, "dist/studio"), join(modules, "pawl/dist/studio"));
  for (const name of readdirSync(join(ROOT, "node_modules")))
    if (!name.startsWith(".")) symlinkSync(join(ROOT, "node_modules", name), join(modules, name));

  // The real npx would fetch a program that it can't find.
  write(join(bin, "npx"), '#!/bin/sh\nexec "$@"\n', 0o755);
  write(join(bin, "pawl"), `#!/bin/sh\nexec node "${modules}/pawl/dist/cli/main.js" "$@"\n`, 0o755);
  symlinkSync(process.execPath, join(bin, "node"));
  for (const name of ["tsx", "tsc"]) symlinkSync(join(ROOT, "node_modules/.bin", name), join(bin, name));
  for (const name of PROGRAMS) symlinkSync(findProgram(name), join(bin, name));
  return { PATH: bin, TMPDIR: folder, NODE_OPTIONS: `--import="${modules}/pawl/dist/test/docs/fence.js"` };
}
