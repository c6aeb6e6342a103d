import { reply, scriptedModel } from "pawl/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { desk, offered } from "./setup.ts";

const NO_REPLAYS = { budget: { replays: 0, reprepares: 0 } };
const busy = (_, n) => reply.call("clock", { n });

test("each tenant gets its own model, instructions and settings, and the rest get the workflow's", async () => {
  const own = scriptedModel(["Hallo"]);
  const overrides = { model: own, instructions: "Answer in German.", settings: { temperature: 1 } };
  const resolve = ({ tenant }) => (tenant === "acme" ? overrides : undefined);
  const { run, model } = desk({ resolve }, ["Hello"], { settings: { temperature: 0, seed: 7 } });
  expect((await Promise.all([run("acme"), run("globex")])).map(({ value }) => value)).toEqual(["Hallo", "Hello"]);
  expect(own.calls).toMatchObject([
    { text: "Be brief.\n\nAnswer in German.\n\nGo", options: { temperature: 1, seed: 7 } },
  ]);
  expect(model.calls).toMatchObject([{ text: "Be brief.\n\nGo", options: { temperature: 0 } }]);
});

test("a tenant's model takes the place of the router's, the route's and the judge's", async () => {
  const named = scriptedModel([]);
  const own = scriptedModel([reply.json({ route: "b" }), "Done", reply.json({ reason: "", pass: true })]);
  const purposes: string[] = [];
  const { run } = desk({ resolve: ({ purpose }) => (purposes.push(purpose), { model: own }) }, [], {
    routes: { a: {}, b: { model: named } },
    router: { model: named },
    checks: (check) => [check.judge("polite", { criteria: "It is polite.", model: named })],
  });
  expect((await run()).status).toBe("accepted");
  expect([named.calls, [...new Set(purposes)]]).toEqual([[], ["router", "answer", "judge"]]);
});

test("resolve is asked again for each attempt, and neither its key nor the name of that key is stored", async () => {
  const before = Object.assign(
    scriptedModel(() => ((model = after), reply.call("clock"))),
    { apiKey: "key-one" },
  );
  const after = scriptedModel(["Done"]);
  let model: any = before;
  const { run, store } = desk({ resolve: () => ({ model, credential: "vault-path", instructions: "House style." }) });
  const { runId, status } = await run();
  expect([status, before.calls.length, after.calls.length]).toEqual(["accepted", 1, 1]);
  const stored = JSON.stringify([await store.load(runId), await store.payloads(runId), await store.events(runId, 0)]);
  expect(stored).toContain("Done");
  expect(stored).not.toMatch(/key-one|vault-path/);
});

test.each([
  [{ domains: ["shipping"] }, ["track"]],
  [{ tools: ["clock", "undeclared"] }, ["clock"]],
  [{ tools: ["invoice", "track"], domains: ["billing"] }, ["invoice"]],
  [{ domains: [] }, []],
])("under %j the model is offered %j, and nothing else runs", async (overrides, names) => {
  const all = reply.calls(["invoice", {}], ["track", {}], ["clock", {}], ["undeclared", {}]);
  const { run, model, ran } = desk({ resolve: () => overrides }, [all, "Done"]);
  await run();
  expect([offered(model.calls[0]), ran]).toEqual([names, names]);
});

test("dynamic tools are scoped like the rest", async () => {
  const skill = (domain) => ({ input: z.object({}), domain, run: () => "" });
  const dynamicTools = () => ({ label: skill("shipping"), dun: skill("billing") });
  const { run, model } = desk({ resolve: () => ({ domains: ["shipping"] }) }, ["Done"], { dynamicTools });
  await run();
  expect(offered(model.calls[0])).toEqual(["track", "label"]);
});

test("a tenant can't add to the tools that a stage names", async () => {
  const stages = (chain) => chain.model("look", { prompt: () => "Go", tools: ["track"] });
  const { run, model } = desk({ resolve: () => ({ tools: ["track", "invoice"] }) }, ["Done"], {
    prompt: undefined,
    stages,
  });
  await run();
  expect(offered(model.calls[0])).toEqual(["track"]);
});

test("a tool that is taken from a tenant while its call waits does not run when approved", async () => {
  let overrides = {};
  const { run, harness, ran } = desk({ resolve: () => overrides }, [reply.call("orders.refund"), "Done"]);
  const { runId } = await run();
  const [{ id, digest }] = await harness.approvals.list({ runId });
  overrides = { domains: ["shipping"] };
  const reviewer = harness.as({ tenant: "acme", actor: "u1", roles: ["approver"] });
  expect(await reviewer.approvals.decide(id, { digest, decision: "approve" })).toBe("stale");
  await harness.wait(runId);
  expect(ran).toEqual([]);
});

test.each([
  ["modelCalls", 2, 2],
  ["modelCalls", 100, 4],
  ["toolCalls", 2, 2],
  ["toolCalls", 100, 4],
])("a tenant's %s of %i gives %i where the workflow allows 4", async (line, cap, spent) => {
  const { run } = desk({ resolve: () => ({ budget: { [line]: cap } }) }, busy, { budget: { [line]: 4 } });
  expect(await run()).toMatchObject({ reason: { exhausted: line }, usage: { [line]: spent } });
});

test("a cap that is lifted in mid-run stays for that run", async () => {
  const { run, model } = desk({ resolve: () => ({ budget: { modelCalls: model.calls.length ? 10 : 3 } }) }, busy);
  expect((await run()).usage.modelCalls).toBe(3);
});

test.each([
  [{ domain: ["billing"] }, "domain"],
  [{ tools: "invoice" }, "`tools` must be a list"],
  [{ model: "gpt-5" }, "model"],
  [{ budget: { modelCalls: Infinity } }, "modelCalls"],
])("the overrides %j fail the run by name, and no model is called", async (overrides, word) => {
  const { run, model } = desk({ resolve: () => overrides }, [], NO_REPLAYS);
  expect((await run()).reason).toMatchObject({ code: "config_unavailable", message: expect.stringContaining(word) });
  expect(model.calls).toEqual([]);
});

test("one tenant's broken key opens its own breaker, and no other's", async () => {
  const keyed = (tenant) => scriptedModel([tenant === "acme" ? reply.httpError(401) : "Done"], { modelId: "platform" });
  const resolve = ({ tenant }) => (tenant === "initech" ? {} : { model: keyed(tenant), byok: true });
  const { run, harness } = desk({ resolve, breaker: { failures: 2 } }, undefined, NO_REPLAYS);
  const outcomes = [];
  for (const tenant of ["acme", "acme", "acme", "globex", "initech"]) {
    const { reason, status } = await run(tenant);
    outcomes.push(reason?.code ?? status);
  }
  expect(outcomes).toEqual(["provider_unauthorized", "provider_unauthorized", "breaker_open", "accepted", "accepted"]);
  expect(harness.breakers.list()).toMatchObject([{ credential: "tenant:acme", state: "open" }]);
  harness.breakers.reset({ credential: "tenant:acme" });
  expect((await run("acme")).reason.code).toBe("provider_unauthorized");
});

test("tenants that name one credential share its breaker", async () => {
  const model = scriptedModel(() => reply.httpError(401));
  const { run } = desk({ resolve: () => ({ model, credential: "eu" }), breaker: { failures: 1 } }, [], NO_REPLAYS);
  await run("acme");
  expect((await run("globex")).reason.code).toBe("breaker_open");
});
