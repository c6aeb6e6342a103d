// Installs Pawl as its users do, from the registry's packages and none of this repository's.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buildSync, type BuildOptions, transformSync } from "esbuild";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { startPostgres } from "../support/postgres.ts";
import { findProgram } from "../support/programs.ts";
import { startProviderServer } from "../support/provider-server.ts";
import { startRedis } from "../support/redis.ts";
import {
  CORE_FUNCTION,
  ON_REDIS,
  ON_SQLITE,
  OWN_MACHINE,
  POSTGRES_FUNCTION,
  WITH_PROVIDER,
} from "./package-programs.ts";
import { emptyProject, ROOT, release } from "./package-project.ts";

const TIMEOUT_MS = 900_000;
const AI_6 = { spec: "v3", provider: "@ai-sdk/openai@3" };
const AI_7 = { spec: "v4", provider: "@ai-sdk/openai@4" };
const THIS_NODE = { node: process.execPath, major: Number.parseInt(process.versions.node) };
const NODE_24 = { node: findProgram("node24"), major: 24 };

// Without --no, npx would fetch a tsx that the install lacks.
const TSX = ["npx", "--no", "--offline", "tsx"];

const SETUPS = [
  // Its zod is older than Pawl asks for, so there are two copies.
  { from: "tarball", ...THIS_NODE, ...AI_6, others: ["zod@4.2.0", "xstate@5", "typescript@5"] },
  { from: "tarball", ...NODE_24, ...AI_7, others: ["zod", "xstate@5", "typescript@7"] },
  { from: "git URL", ...THIS_NODE, ...AI_6, others: ["zod"] },
  { from: "git URL", ...NODE_24, ...AI_6, others: ["zod"] },
] as const;

const read = (path: string) => readFileSync(join(ROOT, path), "utf8");
const manifest = JSON.parse(read("package.json"));
const firstExample = /^```ts\b.*\n([^]*?)^```/m.exec(read("README.md"))![1];
const subpaths = Object.keys(manifest.exports).flatMap((path) =>
  path.endsWith(".json") ? [] : `pawl${path.slice(1)}`,
);
const importsOf = (names: string[]) => names.map((name, at) => `export * as entry${at} from "${name}";`).join("\n");
const asJavaScript = (source: string) => transformSync(source, { loader: "ts" }).code;

/** A bundler's metafile can't tell what is built into Pawl's chunks, so each such part is known by a text of its own. */
const SIGNS: Record<string, string> = {
  babel: "BABEL_PARSER_SYNTAX_ERROR",
  "command line": "pawl.config.ts",
  commander: "commander.helpDisplayed",
  hono: "Context is not finalized",
  "node server": "Missing host header",
  prices: "claude-sonnet-4-5",
  "progress bar": "barCompleteChar",
  sqlite: "No native build was found",
};

/** A reply in the format of OpenAI's Responses API. */
function responseWith(text: string) {
  const message = {
    type: "message",
    role: "assistant",
    id: "m",
    content: [{ type: "output_text", text, annotations: [] }],
  };
  const usage = { input_tokens: 11, output_tokens: 7 };
  return { body: { id: "reply", created_at: 1, model: "test", output: [message], usage } };
}

const scratch = mkdtempSync(join(tmpdir(), "pawl-package-"));
let released: Awaited<ReturnType<typeof release>>;

beforeAll(async () => {
  released = await release(join(scratch, "source"));
}, TIMEOUT_MS);
afterAll(() => rmSync(scratch, { recursive: true, force: true }));

test("the tarball holds a fresh build and the manual, and nothing else", () => {
  const needed =
    /^(dist\/.*\.(js|d\.ts)|dist\/(studio\/.*|persistence\/prebuilds\/.*\.node|LICENSES\.txt)|docs\/.*|package\.json|LICENSE|README\.md|CHANGELOG\.md)$/;
  expect(released.files.filter((path) => !needed.test(path))).toEqual([]);
  expect(released.files).toEqual(
    expect.arrayContaining(["dist/index.d.ts", "dist/LICENSES.txt", "dist/studio/index.html", "docs/reference/cli.md"]),
  );
  expect(released.files).not.toContain("dist/stale.js");
});

test("the tarball has SQLite for Linux, macOS and Windows, on x64 and arm64", () => {
  const binaries = released.files.flatMap(
    (path) => /prebuilds\/(.*)\/.*\.(\w+)\.node$/.exec(path)?.slice(1).join(" ") ?? [],
  );
  const systems = ["linux-* glibc", "linux-* musl", "darwin-* glibc", "win32-* glibc"];
  const expected = systems.flatMap((system) => ["x64", "arm64"].map((cpu) => system.replace("*", cpu)));
  expect(binaries.sort()).toEqual(expected.sort());
});

describe("installed with zod alone", { timeout: TIMEOUT_MS }, () => {
  const project = emptyProject(join(scratch, "alone"), process.execPath);

  beforeAll(() => project.install(released.tarball, "zod"), TIMEOUT_MS);

  test("it takes less than 50 MB", async ({ annotate }) => {
    const megabytes = Number.parseInt(await project.run(["du", "-sm", "node_modules"]));
    await annotate(`${megabytes} MB`);
    expect(megabytes).toBeLessThan(50);
  });

  test("the licences of the packages that are built in come with it", () => {
    const licences = readFileSync(join(project.folder, "node_modules/pawl/dist/LICENSES.txt"), "utf8");
    for (const name of ["@babel/parser", "@photostructure/sqlite", "node-gyp-build", "undici", "p-timeout"])
      expect(licences).toMatch(new RegExp(`^${name} \\d.*\\n\\n[^]{0,200}Copyright`, "m"));
  });

  test("a run on the user's ioredis client has list prices and a tool with a JSON Schema", async () => {
    const redis = await startRedis();
    onTestFinished(() => redis.stop());
    project.write("redis.js", ON_REDIS);
    expect(await project.run(["node", "redis.js"], { REDIS_URL: redis.url })).toBe("accepted 1 true\n");
  });

  test("the command finds a model call that goes round the transport", async () => {
    project.write("stray.ts", 'import { generateText } from "ai";\nawait generateText({} as never);');
    await expect(project.pawl("check", "--boundary", ".")).rejects.toThrow(/stray\.ts:\d.*generateText/);
  });

  test("the command serves the studio", async () => {
    await project.pawl("init");
    const studio = spawn(process.execPath, ["node_modules/.bin/pawl", "studio", "--json"], { cwd: project.folder });
    onTestFinished(() => void studio.kill());
    const [printed] = await once(studio.stdout, "data");
    expect(await (await fetch(JSON.parse(printed).url)).text()).toContain("<script");
  });

  /** Bundles a program into an empty folder. `parts` are its packages, and Pawl's entries other than shared chunks. */
  function bundle(contents: string, options: BuildOptions = {}) {
    const folder = mkdtempSync(join(scratch, "function-"));
    const outfile = join(folder, options.format === "cjs" ? "main.cjs" : "main.mjs");
    const { metafile } = buildSync({
      stdin: { contents, resolveDir: project.folder },
      absWorkingDir: project.folder,
      bundle: true,
      platform: "node",
      format: "esm",
      outfile,
      metafile: true,
      ...options,
    });
    const parts = Object.keys(metafile!.inputs).flatMap(
      (path) => /^node_modules\/(pawl\/dist\/(?!chunks).*|(?!pawl\/)(@[^/]+\/)?[^/]+)/.exec(path)?.[1] ?? [],
    );
    const text = readFileSync(outfile, "utf8");
    return {
      folder,
      parts: [...new Set(parts)].sort(),
      builtIn: Object.keys(SIGNS).filter((name) => text.includes(SIGNS[name])),
      size: `${Math.round(Buffer.byteLength(text) / 1000)} KB`,
      run: async (env = {}) => (await project.run(["node", outfile], env)).trim(),
    };
  }

  test("a bundle of the core has no driver, and nothing of the command line", async ({ annotate }) => {
    const source = 'export { createHarness, workflow, tool } from "pawl";';
    const core = bundle(source);
    expect(core).toMatchObject({ parts: ["pawl/dist/index.js", "zod"], builtIn: [] });
    await annotate(`${core.size}, or ${bundle(source, { minify: true }).size} minified`);
  });

  test("each sign of a built-in package is somewhere in the package", () => {
    const dist = join(project.folder, "node_modules/pawl/dist");
    const files = readdirSync(dist, { recursive: true, encoding: "utf8" }).filter((name) => name.endsWith(".js"));
    const all = files.map((name) => readFileSync(join(dist, name), "utf8")).join();
    expect(Object.values(SIGNS).filter((sign) => !all.includes(sign))).toEqual([]);
  });

  test.each(["esm", "cjs"] as const)("a bundle in %s format runs with no node_modules beside it", async (format) => {
    expect(JSON.parse(await bundle(CORE_FUNCTION, { format }).run())).toEqual({
      status: "accepted",
      toolCalls: 2,
      text: "[phone]",
      lookedUp: ["files.test"],
      requests: 0,
    });
  });

  test("a bundle that leaves out the SQLite driver runs beside the package", async () => {
    const app = bundle(ON_SQLITE, { external: ["pawl/sqlite/driver"] });
    expect(app.builtIn).toEqual([]);
    cpSync(join(project.folder, "node_modules/pawl"), join(app.folder, "node_modules/pawl"), { recursive: true });
    expect(JSON.parse(await app.run())).toMatchObject({ runs: 1 });
  });

  test("with pg, a bundle of pawl/postgres and pawl/http has only what they need, and runs alone", async ({
    annotate,
  }) => {
    await project.install("pg");
    const source = 'export * from "pawl"; export * from "pawl/postgres"; export * from "pawl/http";';
    const { parts, builtIn, size } = bundle(source);
    expect(parts.filter((name) => !/^(pg|postgres-|split2$|xtend$)/.test(name))).toEqual([
      "pawl/dist/index.js",
      "pawl/dist/integrations/http/index.js",
      "pawl/dist/persistence/postgres/index.js",
      "zod",
    ]);
    expect(builtIn).toEqual(["hono"]);
    await annotate(`${size}, or ${bundle(source, { minify: true }).size} minified`);

    const postgres = await startPostgres();
    onTestFinished(() => postgres.stop());
    // pg is CommonJS, so in an ES module it needs a `require`.
    const js = 'import { createRequire } from "node:module"; const require = createRequire(import.meta.url);';
    for (const options of [{ format: "cjs" }, { banner: { js } }] as const)
      expect(await bundle(POSTGRES_FUNCTION, options).run({ DATABASE_URL: postgres.url })).toBe("Hello.");
  });
});

for (const [at, { from, node, major, spec, provider, others }] of SETUPS.entries()) {
  describe(`installed from a ${from}, on Node ${major}, with ${provider}`, { timeout: TIMEOUT_MS }, () => {
    const project = emptyProject(join(scratch, `project-${at}`), node);

    beforeAll(() => project.install(released[from], provider, "@types/node@20", ...others), TIMEOUT_MS);

    test("a program on SQLite prints the provider's answer", async () => {
      const versions = `import { openai } from "@ai-sdk/openai";
        console.log(parseInt(process.versions.node), openai("any").specificationVersion)`;
      expect(await project.evaluate(versions)).toBe(`${major} ${spec}`);

      const server = await startProviderServer(() => responseWith('{"team":"billing"}'));
      onTestFinished(() => server.stop());
      project.write("triage.mts", WITH_PROVIDER);
      const printed = await project.run([...TSX, "triage.mts"], {
        OPENAI_BASE_URL: server.baseURL,
        OPENAI_API_KEY: "test",
      });

      expect(printed).toBe("billing\n");
      expect(server.requests).toMatchObject([
        { path: "/v1/responses", body: { text: { format: { type: "json_schema" } } } },
      ]);
    });

    test("the README's example runs, and does not report the refund that was refused", async () => {
      project.write("main.mts", firstExample);
      expect(await project.run([...TSX, "main.mts"])).toBe("accepted { refundedCents: 0 }\n");
    });

    test("the store's driver is the user's too, and its SQLite has the fix for lost commits", async () => {
      const { runs, version } = JSON.parse(await project.evaluate(ON_SQLITE));
      expect(runs).toBe(1);
      expect(version.localeCompare("3.51.3", "en", { numeric: true })).toBeGreaterThanOrEqual(0);
    });

    test("the command writes a starter, runs it, explains the run and draws it", async () => {
      await project.pawl("init");
      const result = JSON.parse(await project.pawl("run", "triage", "I was charged twice", "--json"));
      expect(result).toMatchObject({ status: "accepted", value: { team: "billing" } });
      expect(await project.pawl("explain", result.runId)).toContain("accepted");
      expect(await project.pawl("diagram", result.runId)).toMatch(/received --> /);
    });

    // The two ways give the same files, so the rest is tried on one.
    if (from !== "tarball") return;

    test("without the optional peers, every entry imports but two, which name what they lack", async () => {
      const peers = Object.keys(manifest.peerDependencies);
      expect(peers.filter((name) => existsSync(join(project.folder, "node_modules", name)))).toEqual([]);
      await project.evaluate(importsOf(subpaths.filter((name) => name !== "pawl/bullmq" && name !== "pawl/postgres")));
      await expect(project.evaluate('import "pawl/postgres"')).rejects.toThrow("Cannot find package 'pg'");
      expect(await project.pawl("sql")).toContain('CREATE TABLE "pawl".pawl_runs');
      await expect(project.evaluate('import "pawl/bullmq"')).rejects.toThrow("Cannot find package 'bullmq'");
    });

    test("without them, the example and every entry type-check but pawl/inspect, which names what it lacks", async () => {
      project.write("entries.ts", importsOf(subpaths));
      project.write("first.ts", firstExample);
      project.write("triage.ts", WITH_PROVIDER);
      project.write("machine.ts", OWN_MACHINE);
      project.write("own.ts", ON_SQLITE);
      expect(await project.typeErrors("entries.ts", "first.ts", "triage.ts", "machine.ts", "own.ts")).toEqual([
        expect.stringMatching(/inspect\.d\.ts.*Cannot find module '@statelyai\/inspect'/),
      ]);
    });

    test("a run with the user's own zod is an actor in the user's own xstate", async () => {
      expect(await project.evaluate(asJavaScript(OWN_MACHINE))).toBe("2");
    });

    test("an error from a subpath is the root's PawlError", async () => {
      const code = `import { PawlError } from "pawl";
        import { sqliteStore } from "pawl/sqlite";
        try { sqliteStore(":memory:") } catch (error) { console.log(error instanceof PawlError) }`;
      expect(await project.evaluate(code)).toBe("true");
    });

    test("with the optional peers, every entry imports and type-checks", async () => {
      await project.install(...Object.entries(manifest.peerDependencies).map((peer) => peer.join("@")));
      project.write("entries.ts", importsOf(subpaths));
      await project.evaluate(importsOf(subpaths));
      expect(await project.typeErrors("entries.ts")).toEqual([]);
    });
  });
}
