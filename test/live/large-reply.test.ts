import { createHarness, tool, workflow } from "pawl";
import { reply, scriptedModel } from "pawl/testing";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { times } from "../../integrations/testing/store-conformance/fixtures.ts";
import { serverWith, storeOn } from "../persistence/redis-setup.ts";

const MB = 1024 * 1024;

test("nineteen reads of 30 MB in one reply are stored on Redis", { timeout: 600_000 }, async () => {
  const store = storeOn((await serverWith()).url);
  const read = tool({
    input: z.object({ page: z.int() }),
    risk: "read",
    timeoutMs: 600_000,
    run: ({ page }) => `Page ${page} `.padEnd(30 * MB, "word "),
  });
  const study = workflow({ id: "study", input: z.string(), prompt: String, tools: { read } });
  const errors: Error[] = [];
  const harness = createHarness({
    workflows: [study],
    model: scriptedModel([reply.calls(...times(19, (page): [string, unknown] => ["read", { page }])), "Read."], {
      record: false,
    }),
    store,
    onError: (error) => errors.push(error),
  });
  onTestFinished(() => harness.close());
  const result = await harness.run(study, "Read it all");
  // No model could read that much, so it is sent the start of each, and the store has them whole.
  expect(result).toMatchObject({ status: "accepted", value: "Read.", usage: { toolCalls: 19 } });
  expect(errors).toEqual([]);
  expect(Object.values(await store.payloads(result.runId)).filter((text) => text.length >= 30 * MB)).toHaveLength(19);
});
