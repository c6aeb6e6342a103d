import { tool, workflow } from "pawl";
import { reply, scriptedModel } from "pawl/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { rig } from "../rig.ts";

const refusing = (status = 401) => scriptedModel(() => reply.httpError(status));
const routed = (options: object = {}) =>
  workflow({
    id: "routed",
    input: z.string(),
    prompt: (text) => text,
    routes: { first: {}, second: {} },
    rerouteOn: ["provider_unauthorized", "provider_unavailable", "quota_exhausted"],
    budget: { replays: 0, reroutes: 2 },
    ...options,
  });

test.each([
  [401, "provider_unauthorized"],
  [402, "quota_exhausted"],
  [503, "provider_unavailable"],
])("after a %i, a route with the same model and request sends nothing", async (status, cause) => {
  const model = refusing(status);
  const routes = { first: { model: refusing() }, second: { model: refusing() } };
  const result = await rig(routed({ routes }), [], { resolve: () => ({ model }) }).run();
  expect(result).toMatchObject({ status: "failed", reason: { code: "no_progress", cause }, usage: { modelCalls: 1 } });
  expect(model.calls).toHaveLength(1);
});

test.each([
  ["the harness's model", {}],
  ["a model that `resolve` makes anew each time", { resolve: () => ({ model: refusing() }) }],
  ["one credential", { resolve: () => ({ model: refusing(), credential: "key" }) }],
])("two routes with %s are one", async (_, options) => {
  expect((await rig(routed(), () => reply.httpError(401), options).run()).usage.modelCalls).toBe(1);
});

test("a check's reroute sends nothing where only the route's name differs", async () => {
  const checks = (check) => [check.constraint("poor", () => false, { onFail: "reroute" })];
  const result = await rig(routed({ checks, rerouteOn: [] }), () => "Poor").run();
  expect(result).toMatchObject({ reason: { code: "no_progress", cause: "poor" }, usage: { modelCalls: 1 } });
});

test("the same goes after a tool turn", async () => {
  const tools = { look: tool({ input: z.object({}), risk: "read", run: () => "Seen" }) };
  const result = await rig(routed({ tools }), [reply.call("look"), reply.httpError(401), "Done"]).run();
  expect(result).toMatchObject({ status: "failed", usage: { modelCalls: 2 } });
});

const keys = { first: refusing(), second: refusing() };

test.each([
  ["prompt", { second: { prompt: () => "Other" } }, undefined],
  ["instructions", { second: { instructions: "Be brief." } }, undefined],
  ["settings", { second: { settings: { temperature: 1 } } }, undefined],
  ["model object", { second: { model: refusing() } }, undefined],
  ["model object from `resolve`", {}, ({ route }) => ({ model: keys[route] })],
  ["credential", {}, ({ route }) => ({ model: refusing(), credential: route })],
  ["key, the tenant's", {}, ({ route }) => (route === "second" ? { model: refusing() } : {})],
])("a route with another %s is tried", async (_, routes, resolve) => {
  const flow = routed({ routes: { first: {}, second: {}, ...routes } });
  const result = await rig(flow, () => reply.httpError(401), { resolve }).run();
  expect(result).toMatchObject({ reason: { code: "provider_unauthorized" }, usage: { modelCalls: 2 } });
});

test("a route that would repeat the request is passed over for one that differs", async () => {
  const routes = { first: {}, second: {}, third: { model: scriptedModel(["Done"]) } };
  const result = await rig(routed({ routes }), () => reply.httpError(401)).run();
  expect(result).toMatchObject({ value: "Done", usage: { modelCalls: 2 } });
});

test("a fallback for the first failure still applies", async () => {
  const fallback = { label: "stock", lost: [], notice: "Stock.", on: ["provider_unauthorized"], run: () => "Sorry" };
  const result = await rig(routed({ fallback }), () => reply.httpError(401)).run();
  expect(result).toMatchObject({ status: "degraded", usage: { modelCalls: 1 } });
});
