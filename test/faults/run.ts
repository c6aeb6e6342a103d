// Plants each fault in a bundle of the source, never in the source itself, and shows what catches it.
import { execFile } from "node:child_process";
import { readFileSync, rmSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { build } from "esbuild";
import PQueue from "p-queue";
import { type Detector, FAULTS, type Fault, type Objection } from "./planted.ts";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const BUNDLES = join(ROOT, ".tools", `faults-${process.pid}`);

function sourceWith({ name, file, edit: [text, replacement] }: Fault): string {
  const parts = readFileSync(join(ROOT, file), "utf8").split(text);
  if (parts.length === 2) return parts.join(replacement);
  throw new Error(`"${name}" has ${parts.length - 1} places in ${file}, and needs one. Mend it in planted.ts.`);
}

/** Gives the bundle's path. */
async function bundle(fault?: Fault): Promise<string> {
  const outfile = join(BUNDLES, `${fault ? FAULTS.indexOf(fault) : "none"}.mjs`);
  const { paths } = JSON.parse(readFileSync(join(ROOT, "tsconfig.json"), "utf8")).compilerOptions;
  const plant = ({ path }: { path: string }) =>
    fault && path === join(ROOT, fault.file) ? { contents: sourceWith(fault), loader: "ts" as const } : undefined;
  await build({
    absWorkingDir: ROOT,
    entryPoints: ["test/faults/detect.ts"],
    outfile,
    alias: Object.fromEntries(Object.entries<string[]>(paths).map(([name, [path]]) => [name, path!])),
    plugins: [{ name: "plant", setup: (bundler) => bundler.onLoad({ filter: /\.ts$/ }, plant) }],
    bundle: true,
    format: "esm",
    platform: "node",
    packages: "external",
    logLevel: "error",
  });
  return outfile;
}

/** A detector that crashes has caught nothing: that throws here. */
async function objectionOf(path: string, detector: Detector, seeds: number[] = []): Promise<Objection | null> {
  return JSON.parse((await promisify(execFile)(process.execPath, [path, detector, ...seeds.map(String)])).stdout);
}

const secondsSince = (startMs: number): string => `${((performance.now() - startMs) / 1_000).toFixed(1)} s`;

const part = process.argv[2] ?? "";
const chosen = FAULTS.filter(({ name }) => name.includes(part));
if (chosen.length === 0) throw new Error(`No fault has "${part}" in its name.`);
const caught: (Objection & { by: Detector })[] = [];
const queue = new PQueue({ concurrency: availableParallelism() });
const forEach = <Item>(items: Item[], work: (item: Item) => Promise<void>) =>
  queue.addAll(items.map((item) => () => work(item)));
try {
  await forEach(chosen, async (fault) => {
    const startMs = performance.now();
    const objection = await objectionOf(await bundle(fault), fault.by);
    if (objection) caught.push({ ...objection, by: fault.by });
    const why = objection?.text.replace(/\s+/g, " ").slice(0, 90) ?? "";
    console.log(`${objection ? "caught" : "MISSED"}  ${fault.name}  (${fault.by}, ${secondsSince(startMs)}) ${why}`);
  });
  // An objection counts only if the source as it is meets none. For the simulator, the seeds that objected show that.
  const sound = await bundle();
  await forEach([...new Set(caught.map(({ by }) => by))], async (detector) => {
    const seeds = caught.flatMap(({ by, seed }) => (by === detector && seed) || []);
    const objection = await objectionOf(sound, detector, [...new Set(seeds)]);
    if (objection) throw new Error(`With no fault planted, ${detector} objects too: ${objection.text}`);
  });
} finally {
  queue.clear();
  await queue.onIdle();
  rmSync(BUNDLES, { recursive: true, force: true });
}
console.log(`\n${caught.length} of ${chosen.length} planted faults were caught, in ${secondsSince(0)}.`);
process.exitCode = caught.length === chosen.length ? 0 : 1;
