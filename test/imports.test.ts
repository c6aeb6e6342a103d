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
  base: { folders: [], packages: ["node:", "zod", "canonicalize"] },
  run: { folders: ["base"], packages: ["zod", "devalue"] },
  guards: { folders: ["base", "run"] },
  actions: { folders: ["base", "run"] },
  machines: { folders: ["base", "run", "guards", "actions"], packages: ["xstate"] },
  transport: { folders: ["base"], packages: ["node:", "@ai-sdk/provider-utils", "lru-cache"] },
  tools: {
    folders: ["base", "run"],
    packages: ["node:", "zod", "@ai-sdk/provider-utils", "@cfworker/json-schema"],
  },
  workflow: { folders: ["base", "run", "tools"], packages: ["zod"] },
  execution: {
    folders: ["base", "run", "transport", "tools", "workflow"],
    packages: ["node:", "zod", "@opentelemetry/api-1.0"],
  },
  actors: { folders: ["base", "run", "transport", "tools", "workflow", "execution"] },
  persistence: {
    folders: ["base", "run", "transport"],
    packages: ["node:", "zod", "@photostructure/sqlite", "ioredis", "bullmq", "pg", "p-queue"],
  },
  runtime: {
    folders: [
      "base",
      "run",
      "guards",
      "machines",
      "transport",
      "tools",
      "workflow",
      "execution",
      "actors",
      "persistence",
    ],
    packages: ["node:", "zod", "p-queue", "lru-cache"],
  },
};

/** Each may import the core, the front doors before it, and any package that Pawl declares. */
const FRONT_DOORS = ["integrations", "checker", "visualizer", "cli"];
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
  // Users bundle `pawl/chat` into their pages, so it keeps to its own folder.
  const isForBrowsers = file.startsWith("integrations/chat/");
  const isAllowed = (specifier: string) => (isForBrowsers ? specifier.startsWith("./") : isInTable(specifier));
  const isInTable = (specifier: string) =>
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
    ["run/a.ts", 'export * from "../runtime/environment.ts";'],
    ["tools/deep/a.ts", 'const load = () => import("../../actors/index.ts");'],
    ["runtime/a.ts", 'type Handler = import("../integrations/http/index.ts").Handler;'],
    ["integrations/a.ts", 'import { run } from "../cli/main.ts";'],
    ["visualizer/page/a.tsx", 'import { print } from "../../cli/output.ts"; const line = <hr />;'],
    ["integrations/chat/a.ts", 'import { sha256 } from "../../base/digest.ts";'],
    ["visualizer/a.ts", 'import { h } from "preact";'],
    ["cli/a.ts", 'import { test } from "vitest";'],
    ["index.ts", 'export { mcpTools } from "./integrations/mcp/index.ts";'],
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
    "^(@photostructure/|ioredis|bullmq|hono|@hono/|@statelyai/|@modelcontextprotocol/|@babel/|@pydantic/|commander|node:(https?|net)$" +
      `|persistence/(sqlite|redis|bullmq|credits)/|(${FRONT_DOORS.join("|")})/)`,
  );

  test('"pawl" loads no database driver, queue, HTTP or viewer code', () => {
    const loaded = loadedBy("pawl");
    expect(loaded).toEqual(expect.arrayContaining(["zod", "runtime/harness.ts"]));
    expect(loaded.filter((name) => HEAVY.test(name))).toEqual([]);
    // So no release of XState can change what a run does.
    expect(loaded).not.toContain("xstate");
  });

  test('"pawl/redis" loads its driver, and the same probe sees it', () => {
    expect(loadedBy("pawl/redis").filter((name) => HEAVY.test(name))).toEqual(
      expect.arrayContaining(["ioredis", "persistence/redis/index.ts"]),
    );
  });
});
