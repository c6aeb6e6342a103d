// For the same messages, tools and settings, Pawl must cause the HTTP bodies that `generateText` causes.

import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { agent } from "../conversation/setup.ts";
import { type Api, EVERY_API, png, provider, type Say, SDKS, type Version } from "./apis.ts";

// The SDK's download refuses loopback, so this is the one part that is a stand-in: every file on the web is this PNG.
vi.mock("@ai-sdk/provider-utils", async (original) => ({
  ...(await original<object>()),
  downloadBlob: async () => new Blob([png()], { type: "image/png" }),
}));
const download = async (files: any[]) =>
  files.map((file) => (file.isUrlSupportedByModel ? null : { data: new Uint8Array(png()), mediaType: "image/png" }));

/**
 * Where Pawl means to differ on these inputs. Each changes the SDK's body into Pawl's. docs/reference/models.md lists them, with
 * those that only input which a provider would refuse brings out.
 */
const INTENDED: Partial<Record<Api, { reason: string; apply(body: any): void }>> = {
  "OpenAI Responses": {
    reason: "Left unsaid, the API makes a schema strict, and so its optional arguments required.",
    apply: (body) => body.tools?.forEach((tool: any) => tool.type === "function" && (tool.strict ??= false)),
  },
  Anthropic: {
    reason: "A request with tools will be extended, so it is cached, unless its author has set a mark.",
    apply: (body) =>
      body.tools && !JSON.stringify(body).includes("cache_control") && (body.cache_control = { type: "ephemeral" }),
  },
};

interface Case {
  messages?: any[];
  tools?: Record<string, any>;
  settings?: object;
  script?: Say[];
}

async function compare(api: Api, version: Version, { messages, tools, settings, script = ["Done"] }: Case) {
  const { generateText, stepCountIs } = SDKS[version].ai;
  const [theirs, ours] = [await provider(api, version, script), await provider(api, version, script)];
  const given = messages ?? [{ role: "user", content: "Help me." }];
  const system = version === "7" ? { instructions: "Be kind." } : { system: "Be kind." };
  const more = { stopWhen: stepCountIs(5), experimental_download: download };
  await generateText({ model: theirs.model, messages: given, tools, ...system, ...settings, ...more });
  const risks = tools && Object.fromEntries(Object.keys(tools).map((name) => [name, "read" as const]));
  const { run } = agent({ model: ours.model, instructions: "Be kind.", prompt: () => given, tools, risks, settings });
  expect(await run()).toMatchObject({ status: "accepted", value: "Done" });

  const expected = theirs.bodies();
  expect(expected).toHaveLength(script.length);
  for (const body of expected) INTENDED[api]?.apply(body);
  expect(ours.bodies()).toEqual(expected);
  return JSON.stringify(expected);
}

describe.each(EVERY_API)("%s on ai %s", (api, version) => {
  const { ai, anthropic, openai, google } = SDKS[version];
  const inputSchema = z.object({ city: z.string().describe("Its English name"), days: z.int().optional() });
  const weather = (more: object = {}) =>
    ai.tool({ description: "Forecast", inputSchema, execute: () => ({ sky: "grey" }), ...more });
  const script = [{ call: "weather", args: '{"city":"Oslo"}' }, "Done"];

  test("a tool loop with settings", async () => {
    const providerOptions = { openai: { store: false }, mistral: { safePrompt: true } };
    const settings = {
      maxOutputTokens: 900,
      temperature: 0.5,
      topP: 0.9,
      seed: 4,
      stopSequences: ["END"],
      providerOptions,
    };
    await compare(api, version, { tools: { weather: weather() }, settings, script });
  });

  test("tools with all that the SDK lets them declare", async () => {
    const tools = {
      weather: weather({ strict: true, inputExamples: [{ input: { city: "Bergen" } }] }),
      cached: weather({ strict: false, providerOptions: { anthropic: { cacheControl: { type: "ephemeral" } } } }),
      described: weather(version === "7" ? { description: () => "Told by a function" } : {}),
      plain: ai.tool({ inputSchema: ai.jsonSchema({ type: "object", properties: {} }), execute: () => "Text" }),
    };
    const sent = await compare(api, version, { tools, script });
    if (api.startsWith("OpenAI")) expect(sent).toContain('"strict":true');
  });

  test("a chat's history from convertToModelMessages, with a file and an approved call", async () => {
    const file = { type: "file", mediaType: "image/png", url: `data:image/png;base64,${png().toString("base64")}` };
    const call = { type: "tool-weather", toolCallId: "abcDEF789", input: { city: "Oslo" }, output: "Rain" };
    const approved = { ...call, state: "output-available", approval: { id: "a1", approved: true } };
    const messages = await ai.convertToModelMessages([
      { role: "user", parts: [{ type: "text", text: "Where is this?" }, file] },
      {
        role: "assistant",
        parts: [{ type: "step-start" }, approved, { type: "step-start" }, { type: "text", text: "Oslo." }],
      },
      { role: "user", parts: [{ type: "text", text: "Thanks." }] },
    ]);
    expect(await compare(api, version, { messages, tools: { weather: weather() } })).toContain(
      png().toString("base64"),
    );
  });

  test("images and files as bytes, under a wrong label, and on the web without a type", async () => {
    const pdf = Buffer.from("%PDF-1.7");
    const content = [
      { type: "text", text: "" },
      { type: "image", image: png() },
      { type: "image", image: png().toString("base64"), mediaType: "image/jpeg" },
      { type: "image", image: new URL("https://files.invalid/photo") },
      {
        type: "file",
        data: version === "7" ? { type: "data", data: pdf } : pdf,
        mediaType: "application/pdf",
        filename: "a.pdf",
      },
    ];
    await compare(api, version, { messages: [{ role: "user", content }] });
  });

  // The other two take only text from a tool, and there Pawl differs: see files.test.ts.
  if (api !== "OpenAI Chat" && api !== "Mistral")
    test("an image in a tool's result", async () => {
      const [data, mediaType] = [png().toString("base64"), "image/png"];
      const value = [
        { type: "text", text: "The sky:" },
        { type: "image-data", data, mediaType },
        version === "7"
          ? { type: "file", data: { type: "data", data }, mediaType }
          : { type: "media", data, mediaType },
      ];
      const tools = { weather: weather({ toModelOutput: () => ({ type: "content", value }) }) };
      expect(await compare(api, version, { tools, script })).toContain(data);
    });

  const own: Partial<Record<Api, () => Case>> = {
    Anthropic: () => ({
      tools: {
        bash: anthropic.anthropic.tools.bash_20250124({ execute: () => "a.txt" }),
        web_search: anthropic.anthropic.tools.webSearch_20250305({ maxUses: 2 }),
      },
      script: [{ call: "bash", args: '{"command":"ls"}' }, "Done"],
    }),
    "OpenAI Responses": () => ({ tools: { search: openai.openai.tools.webSearch({ searchContextSize: "low" }) } }),
    Google: () => ({ tools: { google_search: google.google.tools.googleSearch({}) } }),
  };
  if (own[api]) test("the provider's own tools", () => compare(api, version, own[api]!()));
});
