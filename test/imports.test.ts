import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join, posix } from "node:path";
import { fileURLToPath } from "node:url";
import { type ParserPlugin, parse } from "@babel/parser";
import { describe, expect, test } from "vitest";
import { INLINED } from "../scripts/inlined.ts";

const ROOT = fileURLToPath(new URL("..", import.meta.url));

/** What each folder of the core may import: folders above it in this table, and packages. `node:` is Node's own. */
const CORE: Record<string, { folders: string[]; packages?: string[] }> = {
  contract: { folders: [], packages: ["node:", "zod", "devalue", "canonicalize"] },
  guards: { folders: ["contract"] },
  actions: { folders: ["contract"] },
  machines: { folders: ["contract", "guards", "actions"], packages: ["xstate"] },
  transport: { folders: ["contract"], packages: ["node:"] },
  tools: {
    folders: ["contract"],
    packages: ["node:", "zod", "@ai-sdk/provider-utils", "@cfworker/json-schema", "libphonenumber-js"],
  },
  workflow: { folders: ["contract", "tools"] },
  actors: { folders: ["contract", "workflow", "transport", "tools"], packages: ["node:", "zod"] },
  persistence: { folders: ["contract"], packages: ["node:", "libsql", "ioredis"] },
  runtime: {
    folders: ["contract", "guards", "machines", "transport", "tools", "workflow", "actors"],
    packages: ["node:", "zod", "p-queue"],
  },
};

/** Each may import the core, the front doors before it, and any package that Pawl declares. */
const FRONT_DOORS = ["credits", "queue", "xstate", "testing", "checker", "http", "visualizer", "cli"];
const NOT_SHIPPED = ["bench", "dist", "docs", "examples", "node_modules", "scripts", "test", "coverage"];

const manifest = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
const declared = ["node:", ...INLINED, ...Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies })];

function rowOf(folder: string) {
  if (folder === "index.ts") return { folders: Object.keys(CORE) };
  const before = FRONT_DOORS.slice(0, FRONT_DOORS.indexOf(folder));
  return CORE[folder] ?? { folders: ["index.ts", "package.json", ...Object.keys(CORE), ...before], packages: declared };
}

/** Static and dynamic imports, re-exports, and those of types. */
function specifiersIn(node: any): string[] {
  if (typeof node !== "object" || node === null) return [];
  const named = node.type === "TSImportType" ? node.argument : /^(Import|Export)/.test(node.type) && node.source;
  return named?.type === "StringLiteral" ? [named.value] : Object.values(node).flatMap(specifiersIn);
}

function violationsIn(file: string, source: string): string[] {
  const [folder] = file.split("/") as [string];
  const { folders, packages: ofFolder = [] } = rowOf(folder);
  // The page is bundled with these two, which users therefore need not install.
  const packages = file.startsWith("visualizer/page/") ? [...ofFolder, "preact", "@xstate/store"] : ofFolder;
  const isAllowed = (specifier: string) =>
    specifier.startsWith(".")
      ? [folder, ...folders].includes(posix.join(file, "..", specifier).split("/")[0]!)
      : packages.includes(/^(node:|(@[^/]+\/)?[^/]+)/.exec(specifier)![0]);
  const plugins: ParserPlugin[] = file.endsWith(".tsx") ? ["typescript", "jsx"] : ["typescript"];
  const { program } = parse(source, { sourceType: "module", plugins, createImportExpressions: true });
  return specifiersIn(program).flatMap((specifier) => (isAllowed(specifier) ? [] : `${file} imports ${specifier}`));
}

function sourcesIn(folder: string): string[] {
  if (!existsSync(join(ROOT, folder))) return [];
  const names = readdirSync(join(ROOT, folder), { recursive: true, encoding: "utf8" });
  return names.filter((name) => /\.tsx?$/.test(name)).map((name) => `${folder}/${name.replaceAll("\\", "/")}`);
}

describe("the folder table", () => {
  const folders = [...Object.keys(CORE), ...FRONT_DOORS];

  test("has a row for every folder of source", () => {
    const present = readdirSync(ROOT, { withFileTypes: true }).filter(
      (entry) => entry.isDirectory() && !entry.name.startsWith("."),
    );
    const shipped = present.map(({ name }) => name).filter((name) => !NOT_SHIPPED.includes(name));
    expect(shipped.filter((name) => !folders.includes(name))).toEqual([]);
  });

  test("runs one way", () => {
    for (const [at, folder] of folders.entries())
      expect(rowOf(folder).folders.filter((other) => folders.indexOf(other) >= at)).toEqual([]);
  });

  test("holds for every file", () => {
    const files = ["index.ts", ...folders.flatMap(sourcesIn)];
    expect(files).toEqual(expect.arrayContaining(["machines/control-loop.ts", "visualizer/page/main.tsx"]));
    expect(files.flatMap((file) => violationsIn(file, readFileSync(join(ROOT, file), "utf8")))).toEqual([]);
  });

  test.each([
    ["guards/a.ts", 'import { assign } from "xstate";'],
    ["actions/a.ts", 'import type { AnyActor } from "xstate";'],
    ["guards/a.ts", 'import "node:fs";'],
    ["contract/a.ts", 'export * from "../runtime/core.ts";'],
    ["tools/deep/a.ts", 'const load = () => import("../../actors/job.ts");'],
    ["runtime/a.ts", 'type Handler = import("../http/index.ts").Handler;'],
    ["http/a.ts", 'import { run } from "../cli/main.ts";'],
    ["visualizer/page/a.tsx", 'import { print } from "../../cli/output.ts"; const line = <hr />;'],
    ["visualizer/a.ts", 'import { h } from "preact";'],
    ["cli/a.ts", 'import { test } from "vitest";'],
    ["index.ts", 'export { creditLedger } from "./credits/index.ts";'],
  ])("is broken by %s with %s", (file, source) => {
    expect(violationsIn(file, source)).toHaveLength(1);
  });
});

describe("importing", () => {
  /** Every module that a fresh process loads for an entry, as a package's name, a `node:` name or a path of ours. */
  function loadedBy(entry: string): string[] {
    const hook = `import { writeSync } from "node:fs";
      export const load = (url, context, next) => (writeSync(1, url + "\\n"), next(url, context));`;
    const script = `import { createRequire, register } from "node:module";
      import { pathToFileURL } from "node:url";
      register(${JSON.stringify(`data:text/javascript,${encodeURIComponent(hook)}`)});
      await import(${JSON.stringify(entry)});
      for (const path in createRequire(import.meta.url).cache) console.log(pathToFileURL(path).href);`;
    const printed = execFileSync(process.execPath, ["--import", "tsx", "--input-type=module", "--eval", script], {
      cwd: ROOT,
      encoding: "utf8",
    });
    const root = new URL("..", import.meta.url).href;
    const names = printed
      .split("\n")
      .map((url) => /.*node_modules\/((@[^/]+\/)?[^/]+)/.exec(url)?.[1] ?? url.replace(root, ""));
    return [...new Set(names)];
  }

  const HEAVY = new RegExp(
    "^(libsql|@libsql/|ioredis|bullmq|hono|@hono/|@statelyai/|@modelcontextprotocol/|@babel/|commander|node:(https?|net)$" +
      `|persistence/(sqlite|redis)/|tools/mcp/|(${FRONT_DOORS.join("|")})/)`,
  );

  test('"pawl" loads no database driver, queue, HTTP or viewer code', () => {
    const loaded = loadedBy("pawl");
    expect(loaded).toEqual(expect.arrayContaining(["xstate", "runtime/harness.ts"]));
    expect(loaded.filter((name) => HEAVY.test(name))).toEqual([]);
  });

  test('"pawl/redis" loads its driver, and the same probe sees it', () => {
    expect(loadedBy("pawl/redis").filter((name) => HEAVY.test(name))).toEqual(
      expect.arrayContaining(["ioredis", "persistence/redis/index.ts"]),
    );
  });
});
