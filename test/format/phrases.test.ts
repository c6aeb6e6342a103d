import fc from "fast-check";
import { createHarness, memoryStore, tool, workflow } from "pawl";
import { manualClock, reply, scriptedModel } from "pawl/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { sha256 } from "../../base/digest.ts";
import { lengthen, shorten } from "../../run/stored/phrases.ts";

const CODES = Array.from({ length: 92 }, (_, at) => `\`${String.fromCharCode(35 + at)}`);
const PHRASES = CODES.map((code) => lengthen(`^${code}`)).filter((phrase, at) => phrase !== CODES[at]);

test("any text comes back exactly, also one that is made of phrases, codes and marks", () => {
  const piece = fc.oneof(fc.constantFrom(...PHRASES, ...CODES, "^", "`", "\n", "$&"), fc.string({ unit: "binary" }));
  const text = fc.array(piece).map((pieces) => pieces.join(""));
  fc.assert(
    fc.property(text, (given) => lengthen(shorten(given)) === given),
    { seed: 1, numRuns: 2_000 },
  );
});

test("the phrases are those that stored runs were written with", () => {
  expect(sha256(JSON.stringify(PHRASES))).toBe("ObSaaPc6BQpIjXqe-FDhnuuRHu3quso4GkAYW6xIb28");
});

async function bytesStoredBy(turns: number): Promise<number> {
  const lookup = tool({
    input: z.object({ page: z.int() }),
    risk: "read",
    run: ({ page }) => `${page}`.padEnd(200, "x"),
  });
  const budget = { modelCalls: 50, toolCalls: 50 };
  const agent = workflow({ id: "agent", input: z.string(), prompt: (text) => text, tools: { lookup }, budget });
  const model = scriptedModel([...Array.from({ length: turns }, (_, page) => reply.call("lookup", { page })), "Done."]);
  const store = memoryStore();
  const { runId } = await createHarness({ workflows: [agent], model, store, clock: manualClock() }).run(agent, "Go");
  const texts = [await store.events(runId, 0), Object.entries(await store.payloads(runId)).flat()].flat();
  return Buffer.byteLength(texts.join(""));
}

test("a turn with a result of 200 bytes stores under 1,500, so the phrases still fit what the chart writes", async () => {
  expect(((await bytesStoredBy(40)) - (await bytesStoredBy(20))) / 20).toBeLessThan(1_500);
});
