// Builds dist/ afresh: the code of each entry in package.json, its declarations, and the studio's page.

import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { build, type Plugin, transformSync } from "esbuild";
import { builtinsWithoutRequire, licencesOf, packageOf, packagesIn, visibleUndici } from "./inlined.ts";

interface Manifest {
  bin: Record<string, string>;
  dependencies: Record<string, string>;
  peerDependencies: Record<string, string>;
  exports: Record<string, string | { types: string; default: string }>;
}

process.chdir(fileURLToPath(new URL("..", import.meta.url)));

const { bin, exports, dependencies, peerDependencies }: Manifest = JSON.parse(readFileSync("package.json", "utf8"));
const entries = Object.values(exports).flatMap((target) => (typeof target === "string" ? [] : target));
const sourceOf = (built: string): string => built.replace(/^\.\/dist\/(.*)\.js$/, "$1.ts");

const external = Object.keys({ ...dependencies, ...peerDependencies });
// An inlined package's ES modules can be trimmed to what is used, and need no `require`.
const mainFields = ["module", "main"];
const common = {
  bundle: true,
  external,
  mainFields,
  format: "esm",
  platform: "node",
  target: "node20.19",
  outbase: ".",
  outdir: "dist",
  write: false,
  metafile: true,
  logLevel: "warning",
} as const;
const root = await build({ ...common, entryPoints: ["index.ts"] });
const core = new Set(Object.keys(root.metafile.inputs).map((path) => resolve(path)));

const FOR_BROWSERS = resolve("integrations/chat");

// Node takes longer to find and link many small files than to run them. esbuild makes a chunk for each set of entries
// that share code, so the core stays in one piece only if every entry reaches all of it.
const wholeCore: Plugin = {
  name: "whole core",
  setup(bundler) {
    const reach = `\nimport ${JSON.stringify(resolve("index.ts"))};`;
    bundler.onLoad({ filter: /\.ts$/ }, ({ path }) =>
      core.has(path) || dirname(path) === FOR_BROWSERS
        ? undefined
        : { loader: "ts", contents: readFileSync(path, "utf8") + reach },
    );
  },
};

const DRIVER = "persistence/sqlite/driver.ts";

// The store imports its driver by a name that a user's bundler can be told to leave out.
const driverByName: Plugin = {
  name: "driver by name",
  setup(bundler) {
    bundler.onResolve({ filter: /\/driver\.ts$/ }, ({ path, resolveDir }) =>
      resolve(resolveDir, path) === resolve(DRIVER) ? { path: "pawl/sqlite/driver", external: true } : undefined,
    );
  },
};

const sources = [...entries.map((entry) => entry.default), ...Object.values(bin)].map(sourceOf);
const code = await build({
  ...common,
  entryPoints: sources.filter((source) => source !== DRIVER),
  chunkNames: "chunks/[name]-[hash]",
  // Entries share their chunks, so that there is one PawlError.
  splitting: true,
  plugins: [wholeCore, driverByName, builtinsWithoutRequire, visibleUndici],
  // That import shapes the chunks, and is then rightly dropped.
  logOverride: { "ignored-bare-import": "silent" },
});
const driver = await build({
  ...common,
  entryPoints: [DRIVER],
  // A binary can only be loaded with `require`.
  banner: { js: 'import { createRequire } from "node:module";\nconst require = createRequire(import.meta.url);' },
});

rmSync("dist", { recursive: true, force: true });
for (const { outputFiles, metafile } of [code, driver]) {
  for (const { path, text } of outputFiles) {
    const inputs = Object.entries(metafile.outputs[relative(".", path).replaceAll("\\", "/")]!.inputs);
    const inlinedBytes = inputs.reduce((sum, [input, part]) => sum + (packageOf(input) ? part.bytesInOutput : 0), 0);
    // Pawl's own code stays readable in a debugger. The few large files that hold little of it are minified.
    const isMinified = inlinedBytes > Math.max(100_000, 0.9 * text.length);
    const contents = isMinified ? transformSync(text, { minify: true, lineLimit: 500 }).code : text;
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, contents, { mode: text.startsWith("#!") ? 0o755 : 0o644 });
  }
}
// The lengths of phone numbers are data from libphonenumber-js, though none of its code is built in.
const credited = [...[code.metafile, driver.metafile].flatMap(packagesIn), "node_modules/libphonenumber-js"];
writeFileSync("dist/LICENSES.txt", licencesOf(credited));

execFileSync(process.execPath, ["node_modules/typescript/bin/tsc", "-p", "tsconfig.build.json"], { stdio: "inherit" });

// The driver's package is 29 MB, of which 11 are C and C++ sources. Its code looks for binaries in "../prebuilds".
cpSync("node_modules/@photostructure/sqlite/prebuilds", "dist/persistence/prebuilds", { recursive: true });
cpSync("node_modules/@photostructure/sqlite/dist/index.d.ts", "dist/persistence/sqlite/driver.d.ts");

// tsc declares every module, and each file takes a block of the user's disk. Keep those that an entry's types lead to.
const reached = new Set(entries.map(({ types }) => join(types)));
for (const file of reached) {
  for (const [, path] of readFileSync(file, "utf8").matchAll(/(?:from |import ?\(?)"(\.[^"]*)\.[jt]s"/g))
    reached.add(join(dirname(file), `${path}.d.ts`));
}
for (const name of readdirSync("dist", { recursive: true, encoding: "utf8" })) {
  if (name.endsWith(".d.ts") && !reached.has(join("dist", name))) rmSync(join("dist", name));
}

await import("./build-studio.ts");
