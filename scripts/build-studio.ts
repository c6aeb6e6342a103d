// Bundles the studio's page into dist/studio, where the server looks for it.

import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { licencesOf } from "./inlined.ts";

const inRepo = (path: string): string => fileURLToPath(new URL(`../${path}`, import.meta.url));

await build({
  entryPoints: ["main.tsx", "style.css", "index.html", "icon.svg"].map((name) => inRepo(`visualizer/page/${name}`)),
  outdir: inRepo("dist/studio"),
  loader: { ".html": "copy", ".svg": "copy" },
  banner: { js: `/*! ${licencesOf(["node_modules/preact", "node_modules/@xstate/store"].map(inRepo))}*/` },
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2023",
  logLevel: "warning",
});
