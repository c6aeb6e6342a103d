import { readdirSync, readFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import type { Metafile, Plugin } from "esbuild";

/**
 * The packages that are built into dist/, with those that they import. Most of what they would install is never run,
 * and Node takes several times as long to find their files as to run them. Only a package that users' programs share
 * with Pawl, or run themselves, is a dependency.
 */
export const INLINED = [
  "@ai-sdk/provider-utils",
  "@babel/parser",
  "@cfworker/json-schema",
  "@hono/node-server",
  "@opentelemetry/api-1.0",
  "@photostructure/sqlite",
  "@pydantic/genai-prices",
  "canonicalize",
  "cli-progress",
  "commander",
  "devalue",
  "hono",
  "lru-cache",
  "p-queue",
];

/** An ES module has no `require`, which the inlined CommonJS packages use for Node's own modules. */
export const builtinsWithoutRequire: Plugin = {
  name: "builtins without require",
  setup(bundler) {
    bundler.onResolve({ filter: /^[a-z]/ }, ({ kind, path }) =>
      kind === "require-call" && isBuiltin(path) ? { path, namespace: "builtin" } : undefined,
    );
    bundler.onLoad({ filter: /./, namespace: "builtin" }, ({ path }) => ({
      contents: `module.exports = process.getBuiltinModule(${JSON.stringify(path)});`,
    }));
  },
};

/**
 * The AI SDK downloads files through undici, which it loads in a way that no bundler follows. As a plain import, undici
 * is built in, and downloads also work in a user's bundle that has no node_modules beside it.
 */
export const visibleUndici: Plugin = {
  name: "visible undici",
  setup(bundler) {
    const hidden =
      /const nodeRequire = module\.createRequire\(getCurrentModulePath\(\)\);\s+(.*)nodeRequire\("undici"\)/;
    bundler.onLoad({ filter: /provider-utils[\\/]dist[\\/]index\.mjs$/ }, ({ path }) => {
      const source = readFileSync(path, "utf8");
      if (!hidden.test(source)) throw new Error(`${path} has changed how it loads undici. Update scripts/inlined.ts.`);
      return { contents: source.replace(hidden, '$1(await import("undici")).default') };
    });
  },
};

/** The folder of the package that a file belongs to, or undefined for Pawl's own. */
export const packageOf = (path: string): string | undefined => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0];

/** The folders of the packages that went into a build. */
export const packagesIn = ({ inputs }: Metafile): string[] =>
  Object.keys(inputs).flatMap((path) => packageOf(path) ?? []);

/** The licences that have to travel with a copy of the packages in these folders. */
export const licencesOf = (folders: string[]): string => [...new Set(folders)].sort().map(licenceIn).join("\n");

function licenceIn(folder: string): string {
  const { name, version, license, author } = JSON.parse(readFileSync(`${folder}/package.json`, "utf8"));
  const files = readdirSync(folder).filter((each) => /^licen[cs]e/i.test(each));
  const texts = files.map((file) => readFileSync(`${folder}/${file}`, "utf8"));
  const credit = author ? `By ${author.name ?? author}. ` : "";
  const withoutFile = `${credit}Under the ${license} licence, whose text stands elsewhere in this file. The package has no licence file.\n`;
  return `${name} ${version}\n\n${texts.join("\n") || withoutFile}`;
}
