import { type Hold, tool } from "pawl";
import { reply, scriptedModel } from "pawl/testing";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { agent, decide } from "../conversation/setup.ts";
import { startProviderServer } from "../support/provider-server.ts";
import { EVERY_API, png, provider } from "./apis.ts";

const SCREEN = png(1_600_000).toString("base64");

const screenshot = (more: object = {}) =>
  tool({
    input: z.object({ n: z.int().optional() }),
    risk: "read",
    run: () => ({ width: 800 }),
    toModelOutput: () => ({ type: "content", value: [{ type: "image-data", data: SCREEN, mediaType: "image/png" }] }),
    ...more,
  });

/** The path to each string in a body that holds the screenshot. */
function placesOfScreen(value: unknown, path = ""): string[] {
  if (typeof value === "string") return value.includes(SCREEN) ? [path] : [];
  return Object.entries(value ?? {}).flatMap(([key, member]) => placesOfScreen(member, `${path}.${key}`));
}

test.each(EVERY_API)("a tool's screenshot arrives, and is held for, as an image on %s, ai %s", async (api, version) => {
  const { model, bodies } = await provider(api, version, [{ call: "screenshot", args: "{}" }, "Done"]);
  const holds: Hold[] = [];
  const meter = {
    reserve: async (hold: Hold) => holds.push(hold) > 0,
    settle: async () => {},
    release: async () => {},
  };
  const { run } = agent({ model, tools: { screenshot: screenshot() }, budget: { tokens: 20_000 } }, { meter });
  expect((await run()).status).toBe("accepted");
  expect(placesOfScreen(bodies()[1])).toEqual([expect.stringMatching(/image_url|source\.(data|bytes)|inlineData/)]);
  expect(holds[1]!.usage.inputTokens - holds[0]!.usage.inputTokens).toSatisfy(
    (more: number) => more > 50_000 && more < 52_000,
  );
  if (api === "Mistral")
    expect(bodies()[1].messages.map(({ role }: any) => role)).toEqual([
      "user",
      "assistant",
      "tool",
      "assistant",
      "user",
    ]);
});

test("the receipt keeps the output, and a reviewer's change is told beside the image", async () => {
  const model = scriptedModel([reply.call("screenshot"), "Done"]);
  const { harness, run } = agent({ model, tools: { screenshot: screenshot({ risk: "write" }) } });
  const { runId } = await run();
  await decide(harness, runId, { decision: "revise", args: { n: 2 } });
  const { receipts, usage } = await decide(harness, runId);
  expect(receipts).toMatchObject([{ output: { width: 800 } }]);
  expect(model.calls[1]!.text).toMatch(/\[image\/png\]\n.*A reviewer changed the arguments/);
  expect(usage.inputTokens).toBeLessThan(1_000);
});

test.each([
  ["a bare string", "Here it is"],
  ["content that is no list", { type: "content", value: "Here it is" }],
  ["an item of no known kind", { type: "content", value: [{ type: "picture" }] }],
])("a toModelOutput that gives %s spoils no request", async (_, shown) => {
  const model = scriptedModel([reply.call("screenshot"), "Done"]);
  const { run } = agent({ model, tools: { screenshot: screenshot({ toModelOutput: () => shown }) } });
  expect((await run()).status).toBe("accepted");
  expect(model.calls[1]!.text).toContain("could not be shown");
});

test("a file at a private address is not fetched for a provider that wants bytes", async () => {
  const files = await startProviderServer(() => ({ body: "secret" }));
  onTestFinished(files.stop);
  const url = `${files.baseURL}/photo`;
  const { model, bodies } = await provider("Bedrock", "6", [{ call: "screenshot", args: "{}" }, "Done"]);
  const linked = screenshot({ toModelOutput: () => ({ type: "content", value: [{ type: "image-url", url }] }) });
  const { run } = agent({ model, tools: { screenshot: linked }, budget: { replays: 0 } });

  expect(await run([{ role: "user", content: [{ type: "image", image: url }] }])).toMatchObject({
    status: "failed",
    reason: {
      code: "config_unavailable",
      message: expect.stringContaining("A file in the prompt could not be fetched"),
    },
  });
  expect((await run()).status).toBe("accepted");
  expect(JSON.stringify(bodies()[1])).toContain("A file could not be fetched");
  expect(files.requests).toEqual([]);
});
