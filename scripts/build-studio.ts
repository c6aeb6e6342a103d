// Bundles the studio's page into dist/studio, where the server looks for it.

import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const inRepo = (path: string): string => fileURLToPath(new URL(`../${path}`, import.meta.url));

const BUNDLED = ["preact", "@xstate/store"];
const noticeOf = (name: string): string =>
  `/*! ${name}\n${readFileSync(inRepo(`node_modules/${name}/LICENSE`), "utf8")}*/`;

await build({
  entryPoints: ["main.tsx", "style.css", "index.html", "icon.svg"].map((name) => inRepo(`visualizer/page/${name}`)),
  outdir: inRepo("dist/studio"),
  loader: { ".html": "copy", ".svg": "copy" },
  banner: { js: BUNDLED.map(noticeOf).join("\n") },
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2023",
  logLevel: "warning",
});
