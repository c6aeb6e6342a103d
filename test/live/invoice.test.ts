import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { createHarness, workflow } from "pawl";
import { sqliteStore } from "pawl/sqlite";
import { afterAll, beforeAll, expect, test } from "vitest";
import { z } from "zod";
import { inRepo, project } from "../cli/project.ts";
import { startLlama } from "../support/llama.ts";

let llama;
beforeAll(async () => {
  llama = await startLlama();
});
afterAll(() => llama?.stop());

test("the invoice example runs on a real server, and accepts none of its noise", { timeout: 600_000 }, async () => {
  const env = { PAWL_BASE_URL: llama.baseURL, PAWL_API_KEY: llama.apiKey, PAWL_MODEL: "noise" };
  const { node, pawl } = project({ config: inRepo("examples/invoice/pawl.config.ts"), env });
  const { code, stdout } = await node([inRepo("examples/invoice/main.ts")]).ended;
  console.log(stdout);
  expect([code, stdout]).toEqual([0, expect.stringMatching(/^Model: noise, at 127\.0\.0\.1/)]);
  const outcomes = [...stdout.matchAll(/^ {2}degraded {2}(.*)/gm)].map(([, summary]) => summary);
  expect(outcomes).toEqual(["QR-20418: 435.90", "ILP-7731: 1,356.30", "CS-2026-0092: 22,310.00", "TF-55120: 646.15"]);

  // A server that was never reached would lead to the fallback too.
  const { events, result } = (await pawl("explain", /run_\w+/.exec(stdout)[0], "--json")).json;
  expect(events.map(({ transition }) => transition)).toEqual(expect.arrayContaining(["receiveReply", "repair"]));
  expect(result.usage.estimated).toBe(false);
});

const RUNS = 200;
const MODEL_CALLS = 3;

test("200 runs on noise end within budget, and none is accepted with a failed check", {
  timeout: 900_000,
}, async () => {
  // The replies are read off the wire, so that the verdict owes nothing to Pawl's own account.
  const replies = new Map<number, string[]>();
  const tapped: typeof fetch = async (url, init) => {
    const response = await fetch(url, init);
    const number = Number(/Invoice #(\d+)/.exec(init.body as string)[1]);
    const { choices } = await response.clone().json();
    replies.set(number, [...(replies.get(number) ?? []), choices?.[0].message.content]);
    return response;
  };
  const { baseURL, apiKey } = llama;
  const server = createOpenAICompatible({
    name: "llama",
    baseURL,
    apiKey,
    fetch: tapped,
    supportsStructuredOutputs: true,
  });
  const digit = z.literal([0, 1, 2, 3, 4, 5, 6, 7, 8, 9]);
  const amounts = workflow({
    id: "amounts",
    input: z.int(),
    output: z.object({ tax: digit, net: digit }),
    prompt: (number) => `Invoice #${number}: give the tax and the net amount.`,
    checks: (check) => [
      check.constraint("tax_too_high", ({ tax, net }) => tax < net || "The tax must be below the net."),
    ],
    budget: { modelCalls: MODEL_CALLS },
  });
  const harness = createHarness({
    workflows: [amounts],
    model: server("noise"),
    store: sqliteStore(project().path("pawl.db")),
  });

  function isSound(text: string) {
    const { tax, net } = JSON.parse(text);
    return Number.isInteger(tax) && Number.isInteger(net) && tax >= 0 && tax < net && net <= 9;
  }

  const counts: Record<string, number> = {};
  for (let number = 0; number < RUNS; number++) {
    const result = await harness.run(amounts, number);
    const sent = replies.get(number);
    expect(sent.length).toBe(result.usage.modelCalls);
    expect(sent.length).toBeLessThanOrEqual(MODEL_CALLS);
    expect(sent.slice(0, -1).filter(isSound)).toEqual([]);
    expect(result.status).toBe(isSound(sent.at(-1)) ? "accepted" : "failed");
    if (result.status === "accepted") expect(result.value).toEqual(JSON.parse(sent.at(-1)));

    const isRepaired = (await harness.history(result.runId)).some(({ transition }) => transition === "repair");
    const how = isRepaired ? "after a repair" : sent.length === 1 ? "at once" : "after a replay";
    const kind = result.status === "accepted" ? `accepted ${how}` : `failed: ${result.reason.code}`;
    counts[kind] = (counts[kind] ?? 0) + 1;
  }
  await harness.close();

  console.log(`${RUNS} runs, ${[...replies.values()].flat().length} model calls:`, counts);
  expect(counts["accepted at once"]).toBeGreaterThan(0);
  expect(counts["accepted after a repair"]).toBeGreaterThan(0);
});
