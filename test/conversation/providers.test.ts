import { reply, scriptedModel } from "pawl/testing";
import { describe, expect, test } from "vitest";
import { claude, mistral, openai, thinkingIn } from "./providers.ts";
import { agent, breaksOf, callsOf, decide, lookup } from "./setup.ts";

const LOOKUP = { call: "lookup" };
const unless = (word: string, onFail: string) => (check: any) => [
  check.constraint("unfit", (text: string) => text !== word || "Which order?", { onFail }),
];

describe("signed reasoning", () => {
  test("the stand-in refuses a block whose conversation has changed", async () => {
    const { model, statuses } = await claude(["Hello", "Again"]);
    const { run } = agent({ model });
    const { messages } = await run("One");
    expect((await run([{ role: "user", content: "Two" }, ...messages])).status).toBe("failed");
    expect(statuses).toEqual([200, 400]);
  });

  test("goes back whole after a tool call and then a clarification", async () => {
    const { model, bodies } = await claude([LOOKUP, LOOKUP, "Unsure", "Done"]);
    const { harness, run } = agent({ model, checks: unless("Unsure", "clarify") });
    const { runId } = await run();
    await harness.answer(runId, "A-17");
    expect(await harness.wait(runId)).toMatchObject({ status: "accepted", value: "Done" });
    expect(thinkingIn(bodies()[3]).map(({ thinking }: any) => thinking)).toEqual(["Let me see.", ""]);
    expect(bodies()[3].messages.at(-1).content).toEqual([{ type: "text", text: "A-17" }]);
    expect(await breaksOf(harness, runId)).toEqual([undefined, undefined, undefined, undefined]);
  });

  test.each(["repair", "replan"])(
    "goes back whole when a tool call stands between a repair and a %s",
    async (second) => {
      const { model, bodies } = await claude(["Bad", LOOKUP, "Worse", "Done"]);
      const checks = (check: any) => [
        check.constraint("bad", (text: string) => text !== "Bad"),
        check.constraint("worse", (text: string) => text !== "Worse", { onFail: second }),
      ];
      expect((await agent({ model, checks }).run()).status).toBe("accepted");
      expect(thinkingIn(bodies()[3])).toHaveLength(1);
    },
  );

  test.each(["tools", "system"])("is left behind when the %s change while a refund waits", async (what) => {
    const { model, bodies, statuses } = await claude([{ call: "refund" }, LOOKUP, "Done"]);
    let isChanged = false;
    const { harness, run } = agent(
      { model, dynamicTools: () => (isChanged && what === "tools" ? { track: lookup } : {}) as any },
      { resolve: () => (isChanged && what === "system" ? { instructions: "Be brief." } : undefined) },
    );
    const { runId } = await run();
    isChanged = true;
    expect(await decide(harness, runId)).toMatchObject({ status: "accepted", receipts: [{ tool: "refund" }] });
    expect(statuses).toEqual([200, 200, 200]);
    expect(await breaksOf(harness, runId)).toEqual([undefined, what, undefined]);
    // What was signed after the break goes back.
    expect(bodies().map((body) => thinkingIn(body).length)).toEqual([0, 0, 1]);
    expect(JSON.stringify(bodies()[1].messages)).toContain("Refunded.");
  });

  test("is left behind at a re-prepare with other context", async () => {
    const { model, bodies } = await claude([LOOKUP, "Stale", "Done"]);
    const { harness, run } = agent({
      model,
      context: (_, { reason }) => (reason ? { id: "new", data: "New policy" } : { id: "old", data: "Old policy" }),
      prompt: (_, { context }) => String(context),
      checks: unless("Stale", "reprepare"),
    });
    const { runId, status } = await run();
    expect([status, await breaksOf(harness, runId)]).toEqual(["accepted", [undefined, undefined, "prompt"]]);
    expect(JSON.stringify(bodies()[2].messages)).toMatch(/New policy.*tool_use.*tool_result/);
  });

  test("is left behind after a named tool choice, for which the provider package narrows the tools", async () => {
    const { model, bodies } = await claude([LOOKUP, "Done"]);
    const settings = { providerOptions: { anthropic: { thinking: { type: "enabled", budgetTokens: 1_024 } } } };
    expect((await agent({ model, settings, toolChoice: { tool: "lookup" } }).run()).status).toBe("accepted");
    expect(bodies().map(({ tools }) => tools.length)).toEqual([1, 2]);
  });

  test.each([
    ["a plain run, with its reasoning", [LOOKUP, "Done"], 2],
    ["a run with a repair, without it", ["Bad", LOOKUP, "Done"], 0],
  ])("the next run can be given the messages of %s", async (_, script, blocks) => {
    const { model, bodies } = await claude([...script, "Welcome"]);
    const { run } = agent({ model, checks: unless("Bad", "repair") });
    const first = { role: "user", content: "Help me." };
    const { messages } = await run([first]);
    expect((await run([first, ...messages, { role: "user", content: "Thanks" }])).status).toBe("accepted");
    expect(thinkingIn(bodies().at(-1))).toHaveLength(blocks);
  });
});

describe("a failover after a tool turn", () => {
  const failover = (first: any, second: any) => ({
    routes: { first: { model: first.model }, second: { model: second.model } },
    rerouteOn: ["provider_unauthorized"],
  });

  test.each([
    ["Mistral", () => mistral("Done")],
    ["another OpenAI account", () => openai("beta", ["Done"])],
    ["Claude", () => claude(["Done"])],
  ])("sends %s nothing of the first account's", async (_, open) => {
    const [first, second] = [await openai("alpha", [LOOKUP, 401]), await open()];
    const { harness, run } = agent(failover(first, second));
    const { runId, status } = await run();
    expect([status, second.statuses]).toEqual(["accepted", [200]]);
    expect(JSON.stringify(first.bodies()[1].input)).toContain("rs_alpha_0");
    const sent = JSON.stringify(second.bodies()[0]);
    expect(sent).not.toContain("alpha");
    expect(sent).toMatch(/One moment.*found/);
    expect((await breaksOf(harness, runId)).at(-1)).toMatch(/^route/);
  });

  test("cleans the earlier runs' messages in the prompt too", async () => {
    const [first, second] = [await openai("alpha", [LOOKUP, "Done", 401]), await mistral("Welcome")];
    const { run } = agent(failover(first, second));
    const { messages } = await run();
    const history = [{ role: "user", content: "Help me." }, ...messages, { role: "user", content: "Thanks" }];
    expect((await run(history)).status).toBe("accepted");
    expect(JSON.stringify(second.bodies())).not.toContain("alpha");
  });

  test("is a break when `resolve` names another key for the same model", async () => {
    const accounts = [await openai("alpha", [{ call: "refund" }]), await openai("beta", ["Done"])];
    let at = 0;
    const { harness, run } = agent({}, { resolve: () => ({ model: accounts[at]!.model, credential: `key ${at}` }) });
    const { runId } = await run();
    at = 1;
    expect((await decide(harness, runId)).status).toBe("accepted");
    expect(await breaksOf(harness, runId)).toEqual([undefined, "account"]);
  });

  test("cleans the prompt when the first route's breaker is open, and it sends nothing", async () => {
    const [first, second] = [await openai("alpha", ["Done", 401]), await openai("beta", ["Welcome", "Again"])];
    const options = { ...failover(first, second), rerouteOn: ["provider_unauthorized", "breaker_open"] };
    const { run } = agent(options, { breaker: { failures: 1 } });
    const history = [{ role: "user", content: "Hi" }, ...(await run()).messages, { role: "user", content: "Thanks" }];
    await run(history);
    const { status, messages } = await run(history);
    expect([status, first.statuses, second.statuses]).toEqual(["accepted", [200, 401], [200, 200]]);
    expect(JSON.stringify(messages)).not.toContain("beta");
  });

  test.each([
    ["keeps unsigned reasoning for the same model under another key", "m", 1],
    ["drops it for another model", "other", 0],
  ])("%s", async (_, modelId, kept) => {
    const scripted = scriptedModel([reply.call("refund")]);
    const doGenerate = async (options: never) => {
      const result: any = await scripted.doGenerate(options);
      return { ...result, content: [{ type: "reasoning", text: "Hm." }, ...result.content] };
    };
    const next = scriptedModel(["Done"], { modelId });
    let overrides: any = { model: { ...scripted, modelId: "m", doGenerate }, credential: "old" };
    const { harness, run } = agent({}, { resolve: () => overrides });
    const { runId } = await run();
    overrides = { model: next, credential: "new" };
    await decide(harness, runId);
    expect((next.calls[0]!.prompt[1]!.content as any[]).filter(({ type }) => type === "reasoning")).toHaveLength(kept);
  });
});

describe("Anthropic's prompt cache", () => {
  const own = { anthropic: { cacheControl: { type: "ephemeral", ttl: "1h" } } };

  test("is on for each request of a tool loop, and moves no mark through its messages", async () => {
    const { model, bodies } = await claude([LOOKUP, "Done"]);
    const { harness, run } = agent({ model });
    const { runId } = await run();
    expect(bodies().map(({ cache_control }) => cache_control)).toEqual([{ type: "ephemeral" }, { type: "ephemeral" }]);
    expect(bodies()[1].messages.slice(0, 1)).toEqual(bodies()[0].messages);
    const [call] = await callsOf(harness, runId);
    expect(call!.settings.providerOptions).toEqual({ anthropic: { cacheControl: { type: "ephemeral" } } });
  });

  test("is left to a tool once its result has a mark", async () => {
    const { model, bodies } = await claude([LOOKUP, "Done"]);
    const marked = { ...lookup, toModelOutput: () => ({ type: "text", value: "Found.", providerOptions: own }) };
    await agent({ model, tools: { lookup: marked as any } }).run();
    expect(bodies().map((body) => JSON.stringify(body).match(/cache_control/g)?.length)).toEqual([1, 1]);
  });

  test.each([
    ["without tools", { tools: undefined }, "Hi", undefined],
    ["when it is turned off", { settings: { promptCache: false } }, "Hi", undefined],
    ["when a message has a mark", {}, [{ role: "user", content: "Hi", providerOptions: own }], undefined],
    ["when the settings have one", { settings: { providerOptions: own } }, "Hi", own.anthropic.cacheControl],
  ])("is left alone %s", async (_, options, prompt, mark) => {
    const { model, bodies } = await claude(["Done"]);
    expect((await agent({ model, ...options }).run(prompt)).status).toBe("accepted");
    expect(bodies()[0].cache_control).toEqual(mark);
  });
});
