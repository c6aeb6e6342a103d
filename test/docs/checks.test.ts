// Shows that each check of the docs can fail.

import { expect, onTestFinished, test } from "vitest";
import { startProviderServer } from "../support/provider-server.ts";
import { brokenLinks } from "./links.ts";
import { parsePage } from "./pages.ts";
import { isOutput, pageRunner } from "./run.ts";
import { scratchFolder } from "./scratch.ts";
import { typeErrors } from "./types.ts";

const faultsOf = pageRunner();
const folder = scratchFolder();

/** Each block is what follows its opening fence. */
const pageOf = (...blocks: string[]) =>
  parsePage("faulty.md", blocks.map((block) => `\`\`\`${block}\n\`\`\``).join("\n"));
const matching = (...patterns: RegExp[]) => patterns.map((pattern) => expect.stringMatching(pattern));

test("finds a type error on its line, with each version of a file and in React code", async () => {
  const page = pageOf(
    "ts\n// count.ts\nexport const count = 1;",
    'ts\nimport { count } from "./count.ts";\ncount.toFixed();',
    'ts\n// count.ts\nexport const count = "one";',
    'ts\nimport { count } from "./count.ts";\ncount.toFixed();',
    "tsx\nexport const title = <p>{document.title}</p>;\nexport const link = <a href={1} />;",
    "ts\ndocument.title;",
    "ts\nconst = 1;",
  );
  expect(await typeErrors(folder, [page])).toEqual(
    matching(
      /^faulty\.md:24: [^]*identifier/,
      /^faulty\.md:15: .*toFixed/,
      /^faulty\.md:22: .*document/,
      /^faulty\.md:19: .*number/,
    ),
  );
});

test("finds a block that throws, and a file that throws though nothing imports it", async () => {
  const page = pageOf('ts\nthrow new Error("no");', 'ts\n// unused.ts\nthrow new Error("no");');
  expect(await faultsOf(page)).toEqual(
    matching(
      /^faulty\.md:1: the block exited with 1[^]*faulty\.md:2/,
      /^faulty\.md:4: the block exited with 1[^]*unused\.ts:6/,
    ),
  );
});

test("finds a block that does not exit", async () => {
  const faults = await faultsOf(pageOf("ts\nsetInterval(() => {}, 1_000);"), { timeoutMs: 200 });
  expect(faults).toEqual(matching(/did not exit by itself/));
});

test("runs commands in order among the page's files, each file only when asked", async () => {
  const page = pageOf(
    'ts\n// main.ts\nimport { appendFileSync } from "node:fs";\nappendFileSync("log", process.argv[2]!.trim());',
    "json file=data.json\n[1]",
    "sh run\nnpx tsx main.ts first",
    "sh run\ncat data.json log",
    "text output\n[1]\nfirst",
    "sh run exit=2\nnpx pawl absent",
    "text output\n…unknown command…\n…",
    "tsx\nimport { renderToString } from 'react-dom/server';\nconsole.log(renderToString(<p>Hi</p>));",
    "text output\n<p>Hi</p>",
  );
  expect([...page.faults, ...(await faultsOf(page))]).toEqual([]);
});

test("finds a command that fails on any line, one that should have failed, and other output", async () => {
  const page = pageOf("sh run\nfalse | cat\necho on", "sh run exit=7\ntrue", "sh run\necho one", "text output\ntwo");
  expect(await faultsOf(page)).toEqual(
    matching(/block exited with 1/, /exited with 0, not 7/, /printed something else.\none/),
  );
});

test.each([
  ["run … ended", "run  a1 ended \n", true],
  ["a\n…\nd", "a\nb\nc\nd", true],
  ["a\n…", "a", true],
  ["a…d", "a\nd", false],
  ["a", "a\nb", false],
  ["b", "a\nb", false],
  ["1.5", "125", false],
])("the output %j fits %j: %s", (expected, printed, fits) => {
  expect(isOutput(expected, printed)).toBe(fits);
});

test("answers the provider packages, whole and in a stream", async () => {
  const code = `ts
    import { anthropic } from "@ai-sdk/anthropic";
    import { openai } from "@ai-sdk/openai";
    import { generateText, Output, streamText } from "ai";
    import { z } from "zod";
    const output = Output.object({ schema: z.object({ team: z.enum(["billing", "bugs"]) }) });
    for (const model of [openai("gpt-5"), openai.chat("gpt-4o"), anthropic("claude-sonnet-4-5")])
      console.log((await generateText({ model, prompt: "Hi", output })).text, await streamText({ model, prompt: "Hi" }).text);`;
  expect(await faultsOf(pageOf(code, `text output\n${'{"team":"billing"} Hello.\n'.repeat(3)}`))).toEqual([]);
});

test("lets a block reach a server of its own, and stops it before any other", async () => {
  const other = await startProviderServer(() => ({}));
  onTestFinished(other.stop);
  const own = `ts
    import { createServer } from "node:http";
    const server = createServer((_, response) => response.end()).listen(0, "127.0.0.1", async () => {
      await fetch("http://127.0.0.1:" + server.address().port);
      process.exit();
    });`;
  const page = pageOf(own, `ts\nawait fetch("${other.baseURL}").catch(() => {});`);
  expect(await faultsOf(page)).toEqual(matching(/^faulty\.md:8: [^]*may not connect to 127\.0\.0\.1/));
  expect(other.requests).toEqual([]);
});

test.each(["ts no-run", "ts next", "sh rnu", "js", "jsx", "text output"])("refuses a block marked %s", (info) => {
  expect(pageOf(`${info}\n1`).faults).toEqual(matching(/^faulty\.md:1: /));
});

test("finds a link to a missing page or heading", () => {
  const text = "[a](stores.md#sqlite) [b](https://example.com)\n[c](absent.md)\n[d](stores.md#absent)";
  expect(brokenLinks("docs/reference/faulty.md", text)).toEqual([
    "docs/reference/faulty.md:2: absent.md leads nowhere",
    "docs/reference/faulty.md:3: stores.md#absent leads nowhere",
  ]);
});
