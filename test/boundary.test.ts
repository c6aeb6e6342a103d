import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { describe, expect, onTestFinished, test } from "vitest";
import { scanBoundary } from "../checker/boundary.ts";

const ROOT = fileURLToPath(new URL("..", import.meta.url));
const ALLOWED = ["transport/transport.ts", "transport/test-connection.ts"];
// Tests and benchmarks drive models and other libraries on purpose, and neither is shipped.
const NOT_SOURCE = ["test", "bench", "dist"];

function project(files: Record<string, string>) {
  const dir = mkdtempSync(join(tmpdir(), "pawl-boundary-"));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  for (const [name, source] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, name)), { recursive: true });
    writeFileSync(join(dir, name), source);
  }
  return dir;
}

describe("Pawl's own source, examples included", () => {
  test("calls a model only in the transport and the connection test", () => {
    const { files, violations } = scanBoundary(ROOT, { allow: ALLOWED, ignore: NOT_SOURCE });
    expect(violations).toEqual([]);
    expect(files).toBeGreaterThan(20);
  });

  test("fails the same scan once the transport is taken off the allowlist", () => {
    const { violations } = scanBoundary(ROOT, { ignore: NOT_SOURCE });
    expect(violations.map(({ file, what }) => `${file} ${what}`).sort()).toEqual([
      "transport/transport.ts uses a model's doGenerate directly",
      "transport/transport.ts uses a model's doStream directly",
    ]);
  });
});

test.each([
  "await model.doGenerate(options)",
  "model?.doStream?.(options)",
  "model['doGenerate'](options)",
  "model[`do${'Stream'}`](options)",
  "const method = 'do' + 'Generate'; model[method](options)",
  "model[live ? 'doStream' : other](options)",
  "const { doGenerate: go } = model",
  "const go = (model as any).doStream.bind(model)",
  "Reflect.get(model, 'doGenerate')",
  "import { generateText } from 'ai'; generateText({})",
  "import { streamText as talk } from 'ai'; prompts.map(talk)",
  "import * as sdk from 'ai'; sdk.generateObject({})",
  "import * as sdk from 'ai'; sdk[name]({})",
  "import { ToolLoopAgent } from 'ai'; new ToolLoopAgent({})",
  "import sdk = require('ai'); sdk.streamObject({})",
  "const { generateText: go } = require('ai'); go({})",
  "require('ai').generateText({})",
  "(await import('ai')).streamText({})",
  "import('ai').then(({ generateText }) => generateText({}))",
  "export { generateText as ask } from 'ai'",
  "export * from 'ai'",
  "import OpenAI from 'openai'; new OpenAI()",
  "const { Anthropic } = require('@anthropic-ai/sdk'); new Anthropic()",
  "import { GoogleGenAI } from '@google/genai'; new GoogleGenAI({})",
  "client.chat.completions.create(body)",
  "this.client.messages.create({ model, messages })",
  "gemini.models.generateContent(body)",
  "fetch('https://api.openai.com/v1/responses')",
  "const base = 'https://api.anthropic.com'; fetch(new URL('/v1/messages', base))",
  "axios.post(`${process.env.BASE}/chat/completions`, body)",
  "https.request({ hostname: 'generativelanguage.googleapis.com' }, () => {})",
])("finds %s", (source) => {
  const { violations } = scanBoundary(project({ "src/app.ts": `// first line\n${source}` }));
  expect(violations).toEqual([{ file: "src/app.ts", line: 2, what: expect.not.stringContaining("parsed") }]);
});

test.each([
  "// model.doGenerate(options)",
  "log('model.doGenerate() and https://api.openai.com/v1 are off limits')",
  "const model = { doGenerate() {}, doStream: async () => {} }",
  "interface Model { doGenerate(): void }; type Go = Model['doGenerate']",
  "typeof model.doGenerate === 'function'",
  "import { tool, type generateText } from 'ai'; tool({}); let x: typeof generateText",
  "import { generateText } from './lorem.ts'; generateText()",
  "import OpenAI from 'openai'; error instanceof OpenAI.APIError",
  "createOpenAI({ baseURL: 'https://api.openai.com/v1' })",
  "twilio.messages.create({ to, body })",
  "app.post('/v1/chat/completions', (c) => c.json({}))",
  "const middleware = { wrapGenerate: async ({ doGenerate }) => doGenerate() }",
])("passes %s", (source) => {
  expect(scanBoundary(project({ "app.ts": source }))).toEqual({ files: 1, violations: [] });
});

test("reads TSX, CommonJS, decorators, casts, a BOM and CRLF", () => {
  const dir = project({
    "a.tsx": "export const A = () => <b onClick={() => model.doStream()} />",
    "b.cjs": "#!/usr/bin/env node\nif (done) return;\nmodel.doStream()",
    "c.ts": "\uFEFF@Injectable() class C { constructor(@Inject() m: M) {\r\n(<M>m).doStream() } }",
  });
  expect(scanBoundary(dir).violations).toEqual(
    [
      ["a.tsx", 1],
      ["b.cjs", 3],
      ["c.ts", 2],
    ].map(([file, line]) => ({ file, line, what: "uses a model's doStream directly" })),
  );
});

test("reports a file that it can't parse", () => {
  expect(scanBoundary(project({ "broken.ts": "\nconst = ;" })).violations).toEqual([
    { file: "broken.ts", line: 2, what: expect.stringContaining("could not be parsed") },
  ]);
});

test("allows and ignores whole paths only, and survives a circular link", () => {
  const call = "model.doGenerate()";
  const dir = project({
    "llm/a.ts": call,
    "llm-extra/b.ts": call,
    "build/c.js": call,
    "node_modules/d/index.js": call,
  });
  symlinkSync(dir, join(dir, "loop"));
  expect(scanBoundary(dir, { allow: ["./llm/"], ignore: ["build"] })).toMatchObject({
    files: 2,
    violations: [{ file: "llm-extra/b.ts" }],
  });
});

test("a folder that doesn't exist is an error, not a pass", () => {
  expect(() => scanBoundary(join(project({}), "missing"))).toThrow(/is not a folder/);
});
