import { mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Client as Client2 } from "@modelcontextprotocol/client";
import { StdioClientTransport as Stdio2 } from "@modelcontextprotocol/client/stdio";
import { Client as Client1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as Stdio1 } from "@modelcontextprotocol/sdk/client/stdio.js";
import { reply } from "pawl/testing";
import { expect, onTestFinished, test } from "vitest";
import { png, provider } from "../sdk/apis.ts";
import { ABOUT, agent, connect, definition } from "./setup.ts";

test.each([
  ["1.x", Client1, Stdio1, "6"],
  ["2.x", Client2, Stdio2, "7"],
] as const)(
  "client %s: the reference filesystem server gives Claude a text once, and a PNG as an image",
  async (_, Client, Stdio, version) => {
    const folder = realpathSync(mkdtempSync(join(tmpdir(), "pawl-files-")));
    writeFileSync(join(folder, "note.txt"), "Buy milk");
    writeFileSync(join(folder, "photo.png"), png(300_000));
    const client = new Client(ABOUT);
    onTestFinished(() => client.close().finally(() => rmSync(folder, { recursive: true })));
    const server = createRequire(import.meta.url).resolve("@modelcontextprotocol/server-filesystem/dist/index.js");
    await client.connect(new Stdio({ command: process.execPath, args: [server, folder], stderr: "ignore" }));

    const read = (call: string, name: string) => ({
      call,
      args: JSON.stringify({ path: join(folder, name), head: null }),
    });
    const script = [read("read_text_file", "note.txt"), read("read_media_file", "photo.png"), "Done"];
    const { model, bodies } = await provider("Anthropic", version, script);
    const own = { risk: "read", thirdParty: false } as const;
    const risks = { read_text_file: own, read_media_file: own };
    expect((await agent(client, { risks }, [], { model, budget: { tokens: 30_000 } }).run()).status).toBe("accepted");

    const results = bodies()[2].messages.flatMap(({ content }: any) =>
      content.filter(({ type }: any) => type === "tool_result"),
    );
    const image = {
      type: "image",
      source: { type: "base64", media_type: "image/png", data: png(300_000).toString("base64") },
    };
    expect(results.map(({ content }: any) => content)).toEqual(["Buy milk", [image]]);
  },
);

/** A scripted client, for schemas and results that the SDKs' own servers would not produce. */
async function through(result: object, field: object = {}, value: unknown = 1) {
  const sent: unknown[] = [];
  const client = {
    transport: {},
    getNegotiatedProtocolVersion: () => "",
    listTools: async () => ({ tools: [{ name: "ask", inputSchema: { type: "object", properties: { field } } }] }),
    callTool: async (params: any) => (sent.push(params.arguments.field), result),
  };
  const { run, model } = agent(client, { risks: { ask: { risk: "write", thirdParty: false } } }, [
    reply.call("ask", { field: value }),
    "Done",
  ]);
  const { receipts } = await run();
  return { sent, receipt: receipts[0]?.output, shown: (model.calls[1]!.prompt.at(-1)!.content[0] as any).output };
}

const text = (said: string) => ({ type: "text", text: said });
const data = png().toString("base64");

test.each([
  [
    "text beside structured content",
    [text("Only 2 of 9 rows.")],
    { rows: 2 },
    { type: "text", value: 'Only 2 of 9 rows.\n{"rows":2}' },
  ],
  [
    "structured content repeated as text",
    [text('{ "a": 1, "b": 2 }')],
    { b: 2, a: 1 },
    { type: "json", value: { a: 1, b: 2 } },
  ],
  [
    "both of those",
    [text("Note."), text('{"a":1,"b":2}')],
    { a: 1, b: 2 },
    { type: "text", value: 'Note.\n{"a":1,"b":2}' },
  ],
  [
    "a list that is wrapped in a field",
    [text("x"), text("y")],
    { result: ["x", "y"] },
    { type: "text", value: "x\ny" },
  ],
  [
    "an image that is in the structured content too",
    [{ type: "image", data, mimeType: "image/png" }],
    { width: 8, data },
    {
      type: "content",
      value: [{ type: "image-data", data, mediaType: "image/png" }, text('{"width":8,"data":"[the file above]"}')],
    },
  ],
  [
    "a PDF as a resource",
    [{ type: "resource", resource: { uri: "file:///a.pdf", mimeType: "application/pdf", blob: "JVBERg==" } }],
    undefined,
    { type: "content", value: [{ type: "file-data", data: "JVBERg==", mediaType: "application/pdf" }] },
  ],
  [
    "a kind of file that providers refuse",
    [{ type: "audio", data: "AAAA", mimeType: "audio/wav" }],
    undefined,
    { type: "text", value: '{"type":"audio","mimeType":"audio/wav","omittedBytes":3}' },
  ],
])("the model gets all of %s, once", async (_, content, structuredContent, expected) => {
  const { shown, receipt } = await through({ content, structuredContent });
  expect(shown).toMatchObject(expected);
  if (structuredContent) expect(receipt).toEqual(structuredContent);
});

test.each([
  [{ type: "string", pattern: "^https\\:\\/\\/" }, "https://a"],
  [{ type: "string", pattern: "(?i)^abc\\Z" }, "ABC"],
  [{ type: "number", minimum: 0, exclusiveMinimum: true }, 0.5],
  [{ type: "string", format: "uri" }, "localhost"],
  [{ type: "string", format: "date-time" }, "2030-01-01T09:00"],
  [{ type: "string", nullable: true }, null],
  [{ type: "any" }, 1],
  [{ type: "string", enum: ["open"], nullable: true }, null],
  [{ allOf: [{ type: "string" }], nullable: true }, null],
  [{ oneOf: ["date", "date-time"].map((format) => ({ type: "string", format })) }, "2030-01-01"],
  [{ type: "string", not: { format: "email" } }, "Ann"],
  [{ dependencies: { a: { properties: { b: { format: "uri" } } } } }, { a: 1, b: "localhost" }],
  [{ example: { id: 7 }, properties: { owner: { example: { id: 7 } } } }, {}],
  [{ properties: { home: { id: "Address" }, work: { id: "Address" } } }, {}],
  [{ sample: { id: 7 }, other: { id: 7 } }, {}],
  [{ $ref: "#/components/schemas/Pet" }, {}],
  [{ $ref: "pet.json" }, {}],
  [{ type: "number", maximum: null, enum: null }, 5],
])("a valid argument for %j reaches the server", async (field, value) => {
  expect((await through({ content: [] }, field, value)).sent).toEqual([value]);
});

test.each([
  [{ oneOf: ["date", "date-time"].map((format) => ({ type: "string", format })) }, 7],
  [{ allOf: [{ type: "string" }], nullable: true }, 7],
  [{ type: "object", example: { id: 7 }, "x-sample": { id: 7 } }, 7],
  [{ type: "string", pattern: "^[a-z]+$" }, "A"],
  [{ type: "string", format: "uri-reference", not: { const: "/" } }, "/"],
])("an argument that breaks %j does not", async (field, value) => {
  expect((await through({ content: [] }, field, value)).sent).toEqual([]);
});

test("a pattern that could take exponential time is left to the server", async () => {
  const { sent } = await through({ content: [] }, { type: "string", pattern: "^(\\w+\\s?)*$" }, "Hello!");
  expect(sent).toEqual(["Hello!"]);
});

test.each([
  ['{"id":2512292042121000001}', (value: unknown) => value],
  ["2512292042121000001", (result: unknown) => ({ result })],
])("the long id in %s is taken from the text, since the client has rounded the other", async (json, structure) => {
  const { shown, receipt } = await through({ content: [text(json)], structuredContent: structure(JSON.parse(json)) });
  expect([shown, receipt]).toMatchObject([{ type: "text", value: json }, json]);
});

test('an image that is called "image/jpg" arrives as an image', async () => {
  const { shown } = await through({ content: [{ type: "image", data: "/9j/4AAQ", mimeType: "image/jpg" }] });
  expect(shown).toMatchObject({ value: [{ type: "image-data", mediaType: "image/jpeg" }] });
});

test("an empty image, which a provider would refuse, is only described", async () => {
  const { shown } = await through({ content: [{ type: "image", data: "", mimeType: "image/png" }] });
  expect(shown).toMatchObject({ type: "text", value: expect.stringContaining('"omittedBytes":0') });
});

test("an error's reason reaches the model when it is only in the structured content", async () => {
  const { client, server } = await connect("2.x", [definition("find")]);
  server.answer = () => ({ isError: true, content: [], structuredContent: { reason: "No such page" } });
  const { run, model } = agent(client, { risks: { find: "read" } }, [reply.call("find"), "Done"]);
  await run();
  expect(model.calls[1]!.text).toContain("No such page");
});
