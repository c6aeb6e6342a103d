// Plants each fault in a bundle of the source, never in the source itself, and shows what catches it.
import { execFileSync } from "node:child_process";
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { type Detector, FAULTS, type Fault } from "./planted.ts";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const BUNDLE = join(ROOT, ".tools", `fault-${process.pid}.mjs`);

async function objectionOf(detector: Detector, fault?: Fault): Promise<string | null> {
  const { paths } = JSON.parse(readFileSync(join(ROOT, "tsconfig.json"), "utf8")).compilerOptions;
  const plant = ({ path }: { path: string }) =>
    fault && path === join(ROOT, fault.file)
      ? { contents: readFileSync(path, "utf8").replace(...fault.edit), loader: "ts" as const }
      : undefined;
  await build({
    absWorkingDir: ROOT,
    entryPoints: ["test/faults/detect.ts"],
    outfile: BUNDLE,
    alias: Object.fromEntries(Object.entries<string[]>(paths).map(([name, [path]]) => [name, path!])),
    plugins: [{ name: "plant", setup: (bundler) => bundler.onLoad({ filter: /\.ts$/ }, plant) }],
    bundle: true,
    format: "esm",
    platform: "node",
    packages: "external",
    logLevel: "error",
  });
  // A detector that crashes has caught nothing: that throws here.
  return JSON.parse(execFileSync(process.execPath, [BUNDLE, detector], { encoding: "utf8" }));
}

const chosen = FAULTS.filter(({ name }) => name.includes(process.argv[2] ?? ""));
let caught = 0;
try {
  for (const detector of new Set(chosen.map(({ by }) => by))) {
    const objection = await objectionOf(detector);
    if (objection) throw new Error(`With no fault planted, ${detector} already objects: ${objection}`);
  }
  for (const fault of chosen) {
    const objection = await objectionOf(fault.by, fault);
    if (objection) caught += 1;
    console.log(
      `${objection ? "caught" : "MISSED"}  ${fault.name}  (${fault.by}) ${objection?.replace(/\s+/g, " ").slice(0, 90) ?? ""}`,
    );
  }
} finally {
  rmSync(BUNDLE, { force: true });
}
console.log(`\n${caught} of ${chosen.length} planted faults were caught.`);
process.exitCode = caught === chosen.length ? 0 : 1;
