// Installs Pawl as its users do, from the registry's packages and none of this repository's.

import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { transformSync } from "esbuild";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { findProgram } from "../support/programs.ts";
import { startProviderServer } from "../support/provider-server.ts";
import { emptyProject, ROOT, release } from "./package-project.ts";

const TIMEOUT_MS = 900_000;
const AI_6 = { spec: "v3", provider: "@ai-sdk/openai@3" };
const AI_7 = { spec: "v4", provider: "@ai-sdk/openai@4" };
const THIS_NODE = { node: process.execPath, major: Number.parseInt(process.versions.node) };
const NODE_24 = { node: findProgram("node24"), major: 24 };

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

const OWN_MACHINE = `
import { createHarness, memoryStore, workflow } from "pawl";
import { reply, scriptedModel } from "pawl/testing";
import { runLogic } from "pawl/xstate";
import { createActor, setup } from "xstate";
import { z } from "zod";

const count = workflow({ id: "count", input: z.string(), output: z.object({ words: z.int() }), prompt: (text) => text });
const model = scriptedModel([reply.json({ words: "two" }), reply.json({ words: 2 })]);
const harness = createHarness({ workflows: [count], model, store: memoryStore() });
const machine = setup({ actors: { count: runLogic(harness, count) } }).createMachine({
  invoke: {
    src: "count",
    input: { input: "two words" },
    onDone: {
      actions: ({ event: { output } }) => {
        if (output.status !== "accepted") return;
        const words: number = output.value.words;
        // @ts-expect-error The schema has no such field.
        output.value.letters;
        console.log(words);
        void harness.close();
      },
    },
  },
});
createActor(machine).start();
`;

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
    /^(dist\/.*\.(js|d\.ts)|dist\/(studio\/.*|LICENSES\.txt)|docs\/.*|package\.json|LICENSE|README\.md|CHANGELOG\.md)$/;
  expect(released.files.filter((path) => !needed.test(path))).toEqual([]);
  expect(released.files).toEqual(
    expect.arrayContaining(["dist/index.d.ts", "dist/LICENSES.txt", "dist/studio/index.html", "docs/cli.md"]),
  );
  expect(released.files).not.toContain("dist/stale.js");
});

for (const [at, { from, node, major, spec, provider, others }] of SETUPS.entries()) {
  describe(`installed from a ${from}, on Node ${major}, with ${provider}`, { timeout: TIMEOUT_MS }, () => {
    const project = emptyProject(join(scratch, `project-${at}`), node);

    beforeAll(() => project.install(released[from], provider, "@types/node@20", ...others), TIMEOUT_MS);

    test("the README's first example prints the model's answer", async () => {
      const versions = `import { openai } from "@ai-sdk/openai";
        console.log(parseInt(process.versions.node), openai("any").specificationVersion)`;
      expect(await project.evaluate(versions)).toBe(`${major} ${spec}`);
      // The variables below redirect this provider, and no other.
      expect(firstExample).toContain('import { openai } from "@ai-sdk/openai"');

      const server = await startProviderServer(() => responseWith('{"team":"billing"}'));
      onTestFinished(() => server.stop());
      project.write("first.js", asJavaScript(firstExample));
      const printed = await project.run(["node", "first.js"], {
        OPENAI_BASE_URL: server.baseURL,
        OPENAI_API_KEY: "test",
      });

      expect(printed).toBe("billing\n");
      expect(server.requests).toMatchObject([
        { path: "/v1/responses", body: { text: { format: { type: "json_schema" } } } },
      ]);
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
      project.write("machine.ts", OWN_MACHINE);
      expect(await project.typeErrors("entries.ts", "first.ts", "machine.ts")).toEqual([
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

    test("the numbering plans, which load on first need, are found", async () => {
      const code = 'import { redact } from "pawl"; console.log(redact("Call +44 20 7946 0958"))';
      expect(await project.evaluate(code)).toMatch(/^Call \D*phone/i);
    });

    test("with the optional peers, every entry imports and type-checks", async () => {
      await project.install(...Object.entries(manifest.peerDependencies).map((peer) => peer.join("@")));
      project.write("entries.ts", importsOf(subpaths));
      await project.evaluate(importsOf(subpaths));
      expect(await project.typeErrors("entries.ts")).toEqual([]);
    });
  });
}
