import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { tool, workflow } from "pawl";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { chatReply, startProviderServer } from "../../support/provider-server.ts";
import { eachStore } from "../../support/stores.ts";
import { harnessOf, openPage } from "./page.ts";

const lookUp = tool({
  description: "Look up an order",
  input: z.object({ order: z.string() }),
  risk: "read",
  run: ({ order }) => (order === "A-1" ? { order, cents: 4900 } : `No order "${order}".\nTry another.`),
});

const desk = workflow({
  id: "desk",
  input: z.string(),
  prompt: (message) => message,
  routes: {
    orders: { description: "An order", instructions: "Look the order up.", settings: { temperature: 0.25 } },
    howTo: { description: "Using the product" },
  },
  router: true,
  tools: { lookUp },
  checks: (check) => [
    check.constraint("no_amount", (answer) => answer.includes("$") || "Give the amount in dollars."),
    check.judge("polite", { criteria: "It is polite." }),
  ],
});

const calling = (id: string, order: string) => ({
  tool_calls: [{ id, type: "function", function: { name: "lookUp", arguments: JSON.stringify({ order }) } }],
});

/** Each call's title, what the provider replies, and which of its messages are new. */
const CALLS: [string, any, string[]][] = [
  ["Call 1 · router", { content: '{"route":"orders"}' }, []],
  ["Call 2", { content: "Let me look.", ...calling("first", "B-2") }, []],
  ["Call 3", calling("second", "A-1"), ["assistant", "tool"]],
  ["Call 4", { content: 'It cost "4900" <b>cents</b>.\nGoodbye.' }, ["assistant", "tool"]],
  ["Call 5 · repair", { content: "It cost $49.00. Thank you!" }, ["assistant", "user"]],
  ["Call 6 · judge polite", { content: '{"reason":"It thanks them.","pass":true}' }, []],
];

/** Reads the messages off the page, in the form that they have on the wire. */
const wireFormOf = (articles: any[]) =>
  articles.map((article) => {
    const result = article.querySelector(".block-result");
    const calls = [...article.querySelectorAll(".tool-call")].map((call) => ({
      id: call.title,
      type: "function",
      function: { name: call.querySelector("b").textContent, arguments: call.querySelector("pre").textContent },
    }));
    return {
      role: article.dataset.role,
      content: article.querySelector(".blocks > pre")?.textContent ?? null,
      ...(result && { tool_call_id: result.title }),
      ...(calls.length > 0 && { tool_calls: calls }),
    };
  });

eachStore(
  (open) =>
    test("the request shown for each call is the one that the provider's package sent", async () => {
      const provider = await startProviderServer((_, at) =>
        chatReply(CALLS[at]![1], CALLS[at]![1].tool_calls ? "tool_calls" : "stop"),
      );
      onTestFinished(provider.stop);
      const model = createOpenAICompatible({
        name: "local",
        baseURL: provider.baseURL,
        supportsStructuredOutputs: true,
      })("small");
      const harness = harnessOf([desk], { model, store: open() });
      const { runId, status } = await harness.run(desk, 'What did "A-1" cost?\n  Grüße');
      expect([status, provider.requests.length]).toEqual(["accepted", CALLS.length]);

      const { page, errors, click, sees, region, openRun } = await openPage({ harness });
      await openRun(runId);
      await click("link", "What was sent");
      const dialog = page.getByRole("dialog");
      async function unfolded(name: string) {
        const fold = dialog.locator("summary", { hasText: new RegExp(`^(\\d+ )?${name}`) });
        if ((await fold.count()) === 0) return undefined;
        await fold.click();
        return JSON.parse((await dialog.getByRole("figure", { name }).locator("pre").textContent())!);
      }
      for (const [at, [title, replied, fresh]] of CALLS.entries()) {
        const { body } = provider.requests[at]!;
        await dialog.getByRole("heading", { name: title, exact: true }).waitFor();
        await sees(`local.chat/${body.model}`, dialog);
        const messages = region("Messages");
        for (const fold of await messages.locator("summary").all()) await fold.click();
        await expect.poll(() => messages.locator("article").evaluateAll(wireFormOf)).toEqual(body.messages);
        expect(await messages.locator(".is-new").evaluateAll((all) => all.map((one) => one.dataset.role))).toEqual(
          fresh,
        );
        expect(await region("Reply").locator("article").evaluateAll(wireFormOf)).toEqual([
          { role: "assistant", content: null, ...replied },
        ]);

        const tools = await unfolded("tool");
        expect(tools?.map(({ inputSchema, ...named }) => ({ ...named, parameters: inputSchema }))).toEqual(
          body.tools?.map((sent) => sent.function),
        );
        const { temperature, maxOutputTokens, responseSchema } = (await unfolded("Settings")) ?? {};
        expect([temperature, maxOutputTokens, responseSchema]).toEqual([
          body.temperature,
          body.max_tokens,
          body.response_format?.json_schema.schema,
        ]);
        if (at < CALLS.length - 1) await click("button", "Next", dialog);
      }

      // The timeline shows the same call, and not the run's first prompt.
      const repair = (await harness.history(runId)).findIndex(
        ({ attempt }) => attempt?.entry && attempt.type === "repair",
      );
      await openRun(runId, `?tab=chart&event=${repair + 1}`);
      await sees("Give the amount in dollars.", region("Event").locator(".is-new"));
      await sees("It cost $49.00. Thank you!", region("Reply"));
      expect(errors).toEqual([]);
    }),
  ["sqlite", "redis"],
);
