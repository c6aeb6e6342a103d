// Builds dist/ afresh: the code of each entry in package.json, its declarations, and the studio's page.

import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { build, type Plugin } from "esbuild";
import { INLINED, licencesOf } from "./inlined.ts";

interface Manifest {
  bin: Record<string, string>;
  dependencies: Record<string, string>;
  peerDependencies: Record<string, string>;
  exports: Record<string, string | { default: string }>;
}

process.chdir(fileURLToPath(new URL("..", import.meta.url)));

const { bin, exports, dependencies, peerDependencies }: Manifest = JSON.parse(readFileSync("package.json", "utf8"));
const entries = Object.values(exports).flatMap((target) => (typeof target === "string" ? [] : target.default));
const sourceOf = (built: string): string => built.replace(/^\.\/dist\/(.*)\.js$/, "$1.ts");

const external = Object.keys({ ...dependencies, ...peerDependencies });
// An inlined package's ES modules can be trimmed to what is used, and need no `require`.
const mainFields = ["module", "main"];
const common = { bundle: true, external, mainFields, format: "esm", platform: "node", write: false } as const;
const { metafile } = await build({ ...common, entryPoints: ["index.ts"], metafile: true });
const core = new Set(Object.keys(metafile.inputs).map((path) => resolve(path)));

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

// esbuild would swap `require` for a stand-in that passes for a function, throws, and hides from users' bundlers.
const HIDDEN_REQUIRE = "HIDDEN_REQUIRE";

const { outputFiles } = await build({
  ...common,
  entryPoints: [...entries, ...Object.values(bin)].map(sourceOf),
  outbase: ".",
  outdir: "dist",
  chunkNames: "chunks/[name]-[hash]",
  // Entries share their chunks, so that there is one PawlError.
  splitting: true,
  target: "node20.19",
  define: { require: HIDDEN_REQUIRE },
  plugins: [wholeCore],
  logLevel: "warning",
  // That import shapes the chunks, and is then rightly dropped.
  logOverride: { "ignored-bare-import": "silent" },
});

rmSync("dist", { recursive: true, force: true });
for (const { path, text } of outputFiles) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text.replaceAll(HIDDEN_REQUIRE, "require"), { mode: text.startsWith("#!") ? 0o755 : 0o644 });
}

writeFileSync("dist/LICENSES.txt", licencesOf(INLINED));

execFileSync(process.execPath, ["node_modules/typescript/bin/tsc", "-p", "tsconfig.build.json"], { stdio: "inherit" });

await import("./build-studio.ts");
