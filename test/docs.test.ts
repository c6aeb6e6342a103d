// Type-checks and runs the code in the docs, and follows their links. For one page: vitest run test/docs -t stores

import { execFile } from "node:child_process";
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { build, type Plugin, transformSync } from "esbuild";
import { afterAll, describe, expect, test } from "vitest";
import { type RedisServer, startRedis } from "./support/redis.ts";

const ROOT = fileURLToPath(new URL("..", import.meta.url));
const PATHS: Record<string, [string]> = JSON.parse(readFileSync(join(ROOT, "tsconfig.json"), "utf8")).compilerOptions
  .paths;
const FENCE = /^( *)(`{3,})([^`\n]*)\n([^]*?)^ *\2 *$/gm;
const BLOCK_TIMEOUT_MS = 60_000;

interface Block {
  page: string;
  line: number;
  runs: boolean;
  /** Padded, so that its line numbers are the page's. */
  code: string;
  file: string;
}

const read = (path: string) => readFileSync(resolve(ROOT, path), "utf8").replaceAll("\r\n", "\n");
const namesIn = (folder: string) => (existsSync(join(ROOT, folder)) ? readdirSync(join(ROOT, folder)) : []);
const lineAt = (text: string, index: number) => text.slice(0, index).split("\n").length;
const withoutFences = (text: string) => text.replace(FENCE, (block) => block.replace(/.+/g, ""));

function blocksIn(page: string, text: string): Block[] {
  return [...text.matchAll(FENCE)].flatMap(({ 1: indent, 3: info, 4: body, index }) => {
    const [language, ...marks] = info!.trim().split(/\s+/);
    if (language !== "ts" && language !== "typescript") return [];
    const line = lineAt(text, index);
    const code = "\n".repeat(line) + body!.replace(new RegExp(`^${indent}`, "gm"), "");
    return { page, line, code, runs: !marks.includes("no-run"), file: `${page.replace(/\W/g, "_")}_${line}.ts` };
  });
}

const pages = [
  "README.md",
  ...namesIn("docs").map((name) => `docs/${name}`),
  ...namesIn("examples").map((name) => `examples/${name}/README.md`),
].filter((page) => page.endsWith(".md") && existsSync(join(ROOT, page)));
const blocks = pages.flatMap((page) => blocksIn(page, read(page)));

const [mistyped, throwing] = blocksIn(
  "faulty.md",
  ["```ts", 'import { workflow } from "pawl";', "workflow(1);", "```", "```ts", 'throw new Error("no");', "```"].join(
    "\n",
  ),
) as [Block, Block];

const scratch = mkdtempSync(join(tmpdir(), "pawl-docs-"));
symlinkSync(join(ROOT, "node_modules"), join(scratch, "node_modules"), "junction");
writeFileSync(join(scratch, "package.json"), '{ "type": "module" }');
for (const { file, code } of [...blocks, mistyped, throwing]) writeFileSync(join(scratch, file), code);

let redis: Promise<RedisServer> | undefined;
afterAll(async () => {
  await (await redis)?.stop();
  rmSync(scratch, { recursive: true, force: true });
});

function node(args: string[], options: { cwd: string; env?: NodeJS.ProcessEnv; timeout?: number }) {
  return new Promise<{ ok: boolean; killed: boolean; output: string }>((done) => {
    execFile(process.execPath, args, { ...options, killSignal: "SIGKILL" }, (error, stdout, stderr) =>
      done({ ok: !error, killed: error?.killed === true, output: stdout + stderr }),
    ).stdin?.end();
  });
}

/** One run of tsc for all the pages. */
async function typeErrors(): Promise<Map<Block, string[]>> {
  const errors = new Map([...blocks, mistyped].map((block) => [block, [] as string[]]));
  // tsc checks no types while any file has a syntax error, so such a block is reported here and kept from it.
  const parsable = [...errors].flatMap(([block, found]) => {
    try {
      transformSync(block.code, { loader: "ts", format: "esm", sourcefile: block.page });
      return [block];
    } catch (error) {
      found.push((error as Error).message);
      return [];
    }
  });
  const config = {
    extends: join(ROOT, "tsconfig.json"),
    compilerOptions: { rootDir: resolve("/"), moduleDetection: "force" },
    files: parsable.map(({ file }) => file),
  };
  writeFileSync(join(scratch, "tsconfig.json"), JSON.stringify(config));
  const { output } = await node([join(ROOT, "node_modules/typescript/bin/tsc"), "--pretty", "false"], { cwd: scratch });
  for (const [, file, line, message] of output.matchAll(/^(\S+)\((\d+),\d+\): (.*(?:\n .*)*)/gm)) {
    const block = parsable.find((candidate) => candidate.file === file);
    if (block) errors.get(block)!.push(`${block.page}:${line}: ${message}`);
  }
  if (errors.get(mistyped)!.length === 0) throw new Error(`tsc did not check the types:\n${output}`);
  return errors;
}

let checking: ReturnType<typeof typeErrors> | undefined;
const typeErrorsIn = async (block: Block) => (await (checking ??= typeErrors())).get(block)!;

const fromSource: Plugin = {
  name: "pawl from source",
  setup(bundler) {
    bundler.onResolve({ filter: /^pawl(\/|$)/ }, ({ path }) => PATHS[path] && { path: join(ROOT, PATHS[path][0]) });
    // A module that reads a file beside itself must still find it from inside a bundle.
    bundler.onLoad({ filter: /\.ts$/ }, ({ path }) => ({
      loader: "ts",
      contents: read(path).replaceAll("import.meta.url", JSON.stringify(pathToFileURL(path).href)),
    }));
  },
};

/** Runs a block in a process of its own, in an empty folder and with an empty Redis. Says what went wrong. */
async function faultOf({ page, line, file, code }: Block): Promise<string | undefined> {
  const outdir = join(scratch, `${file}.out`);
  await build({
    entryPoints: { main: join(scratch, file) },
    outdir,
    bundle: true,
    splitting: true,
    packages: "external",
    format: "esm",
    platform: "node",
    sourcemap: true,
    sourcesContent: false,
    logLevel: "silent",
    plugins: [fromSource],
  });
  const server = code.includes("REDIS_URL") ? await (redis ??= startRedis()) : undefined;
  await server?.call("FLUSHALL");
  const { ok, killed, output } = await node(["--enable-source-maps", join(outdir, "main.js")], {
    cwd: mkdtempSync(join(scratch, "cwd-")),
    // Nothing else of the environment, so that no block can use a key that happens to be set.
    env: { PATH: process.env.PATH, REDIS_URL: server?.url },
    timeout: BLOCK_TIMEOUT_MS,
  });
  if (ok) return undefined;
  const what = killed ? "did not exit by itself" : "failed";
  return `${page}:${line}: the block ${what}.\n${output.replaceAll(join(scratch, file), page).slice(-4_000)}`;
}

/** As GitHub makes them. */
function anchorsIn(text: string): string[] {
  const anchors = [...text.matchAll(/<a (?:id|name)="([^"]+)"/g)].map(([, id]) => id!);
  const counts = new Map<string, number>();
  for (const [, heading] of withoutFences(text).matchAll(/^#+ (.*)/gm)) {
    const words = heading!.replace(/\]\([^)]*\)/g, "").toLowerCase();
    const slug = words.replace(/[^\p{L}\p{N}_ -]/gu, "").replaceAll(" ", "-");
    const count = counts.get(slug) ?? 0;
    counts.set(slug, count + 1);
    anchors.push(count === 0 ? slug : `${slug}-${count}`);
  }
  return anchors;
}

function brokenLinks(page: string, text: string): string[] {
  const prose = withoutFences(text).replace(/`[^`\n]*`/g, "");
  const links = prose.matchAll(/(?:\]\(|^\[[^\]^]+\]: +|\b(?:src|href)=")([^\s)"]+)/gm);
  return [...links].flatMap(({ 1: link, index }) => {
    if (/^[a-z]+:/i.test(link!)) return [];
    const [path, anchor] = decodeURI(link!).split("#");
    const target = path ? join(ROOT, dirname(page), path) : join(ROOT, page);
    const resolves =
      existsSync(target) && (!anchor || !target.endsWith(".md") || anchorsIn(read(target)).includes(anchor));
    return resolves ? [] : `${page}:${lineAt(prose, index)}: ${link} leads nowhere`;
  });
}

for (const page of pages) {
  test(`${page} has code that works and links that resolve`, { timeout: 600_000 }, async () => {
    const faults = brokenLinks(page, read(page));
    for (const block of blocks.filter((candidate) => candidate.page === page)) {
      const errors = await typeErrorsIn(block);
      const fault = errors.length > 0 ? errors.join("\n") : block.runs && (await faultOf(block));
      if (fault) faults.push(fault);
    }
    if (faults.length > 0) expect.fail(faults.join("\n"));
  });
}

describe("the check of the pages", () => {
  test("finds a type error, and names its line", async () => {
    expect(await typeErrorsIn(mistyped)).toEqual([expect.stringMatching(/^faulty\.md:3: error/)]);
  });

  test("finds a block that throws", async () => {
    expect(await faultOf(throwing)).toMatch(/^faulty\.md:5: the block failed[^]*faulty\.md:6/);
  });

  test("finds a link to a missing page or heading", () => {
    const text = "[a](stores.md#sqlite) [b](https://example.com)\n[c](absent.md)\n[d](stores.md#absent)";
    expect(brokenLinks("docs/faulty.md", text)).toEqual([
      "docs/faulty.md:2: absent.md leads nowhere",
      "docs/faulty.md:3: stores.md#absent leads nowhere",
    ]);
  });
});
