import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { tool } from "pawl";
import { expect, test, vi } from "vitest";
import { z } from "zod";
import { agent } from "../conversation/setup.ts";
import { png, provider } from "./apis.ts";

// The SDK's download refuses loopback. In this stand-in, every file on the web is a PNG of 13 MB.
vi.mock("@ai-sdk/provider-utils", async (original) => ({
  ...(await original<object>()),
  async downloadBlob(_url: string, { maxBytes }: { maxBytes: number }) {
    if (maxBytes < 13e6) throw new Error("The file is too large.");
    return new Blob([png(13e6)], { type: "image/png" });
  },
}));

const script = [{ call: "look", args: "{}" }, "Done"];
const showing = (value: any[]) =>
  tool({ input: z.object({}), risk: "read", run: () => "", toModelOutput: () => ({ type: "content", value }) });

test("a result's files share one limit, and the model is told of those beyond it", async () => {
  const look = showing(["a", "b"].map((name) => ({ type: "image-url", url: `https://files.invalid/${name}` })));
  const { model, bodies } = await provider("Bedrock", "6", script);
  expect((await agent({ model, tools: { look } }).run()).status).toBe("accepted");
  const [first, second] = bodies()[1].messages.at(-1).content[0].toolResult.content;
  expect([first.image.format, second.text]).toEqual(["png", expect.stringContaining("could not be fetched")]);
});

test('a Chat Completions server that its user calls "google" gets an image in a message of its own', async () => {
  const look = showing([{ type: "image-data", data: png().toString("base64"), mediaType: "image/png" }]);
  const { baseURL, bodies } = await provider("OpenAI Chat", "6", script);
  await agent({ model: createOpenAICompatible({ name: "google", baseURL })("gemini"), tools: { look } }).run();
  expect(bodies()[1].messages.at(-1)).toMatchObject({ role: "user", content: [{}, { type: "image_url" }] });
});
