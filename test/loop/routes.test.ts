import { reply, scriptedModel } from "pawl/testing";
import { describe, expect, test } from "vitest";
import { type CountingOptions, counting, counts, isEven, rig } from "./rig.ts";

const routes: CountingOptions["routes"] = {
  vip: { when: (_, { roles }) => roles.includes("vip"), description: "For members", prompt: () => "via vip" },
  flock: { description: "Sheep and goats", prompt: () => "via flock" },
  herd: { description: "Cattle", prompt: () => "via herd" },
};
const pick = (route: string) => reply.json({ route });

describe("without a router", () => {
  test("the first eligible route is taken", async () => {
    const { run, model } = rig(counting({ routes }), counts(2, 2));
    await run();
    await run("sheep", { roles: ["vip"] });
    expect(model.calls.map(({ text }) => text.split("\n").at(-1))).toEqual(["via flock", "via vip"]);
  });

  test("a route brings its own model, instructions and settings", async () => {
    const own = scriptedModel(counts(2));
    const flow = counting({
      settings: { temperature: 1, topP: 0.5 },
      routes: { only: { model: own, instructions: "Be brief.", settings: { temperature: 0 } } },
    });
    expect((await rig(flow).run()).status).toBe("accepted");
    expect(own.calls[0]).toMatchObject({
      text: expect.stringMatching(/^Be brief\./),
      options: { temperature: 0, topP: 0.5 },
    });
  });

  test("with no eligible route the run is rejected, or goes to the owner", async () => {
    const closed = { routes: { only: { when: () => "yes" as never } } };
    const reason = { code: "no_eligible_route" };
    expect(await rig(counting(closed)).run()).toMatchObject({ status: "rejected", reason });
    expect(await rig(counting({ ...closed, transfer: { owner: "desk" } })).run()).toMatchObject({
      status: "transferred",
      owner: "desk",
      reason,
    });
  });

  test("a route for people transfers the run, with no model call", async () => {
    expect(await rig(counting({ routes: { legal: { owner: "counsel" } } })).run()).toMatchObject({
      status: "transferred",
      owner: "counsel",
      reason: { code: "human_route" },
      usage: { modelCalls: 0 },
    });
  });
});

describe("a router", () => {
  test("is shown only the eligible routes, and its call is counted", async () => {
    const { run, model } = rig(counting({ routes, router: true }), [pick("herd"), ...counts(2)]);
    expect(await run()).toMatchObject({ status: "accepted", usage: { modelCalls: 2 } });
    expect(model.calls[0]?.text).toContain("herd: Cattle");
    expect(JSON.stringify(model.calls[0]?.options)).not.toContain("vip");
    expect(model.calls[1]?.text).toContain("via herd");
  });

  test("is not asked when the facts leave one route", async () => {
    const flow = counting({ routes: { vip: routes.vip!, herd: routes.herd! }, router: true });
    expect((await rig(flow, counts(2)).run()).usage.modelCalls).toBe(1);
  });

  test("has its own model, and sees only what it is shown", async () => {
    const own = scriptedModel([pick("herd")]);
    await rig(counting({ routes, router: { model: own, show: (text) => text.length } }), counts(2)).run();
    expect(own.calls[0]?.text).toContain('{"request":5}');
  });

  test.each([
    ["an ineligible route", pick("vip")],
    ["no route", pick("constructor")],
    ["prose", "The herd, I think."],
  ])("that gives %s leads to the safe route", async (_, said) => {
    const { run, model, path } = rig(counting({ routes, router: true, safeRoute: "herd" }), [said, ...counts(2)]);
    expect(await path(await run())).toContain("takeSafeRoute");
    expect(model.calls[1]?.text).toContain("via herd");
  });

  test.each([[undefined], ["vip"]])("that can't tell, with safe route %s, asks the requester", async (safeRoute) => {
    const { run, harness, model } = rig(counting({ routes, router: true, safeRoute }), [
      pick("(unclear)"),
      ...counts(2),
    ]);
    const waiting = await run();
    expect(waiting).toMatchObject({ on: "clarification", options: ["flock", "herd"] });
    await harness.answer(waiting.runId, "Herd");
    expect((await harness.wait(waiting.runId)).status).toBe("accepted");
    expect(model.calls[1]?.text).toContain("via herd");
  });

  test("is given an answer that names no route", async () => {
    const { run, harness, model } = rig(counting({ routes, router: true }), [
      pick("(unclear)"),
      pick("herd"),
      ...counts(2),
    ]);
    const { runId } = await run();
    await harness.answer(runId, "They say moo");
    expect((await harness.wait(runId)).status).toBe("accepted");
    expect(model.calls[1]?.text).toContain("They say moo");
  });
});

describe("rerouting", () => {
  const checks: CountingOptions["checks"] = (check) => [check.constraint("odd", isEven, { onFail: "reroute" })];

  test("never returns to a route that was tried", async () => {
    const { run, model } = rig(counting({ routes, checks, budget: { reroutes: 9 } }), counts(1, 3, 5));
    expect(await run()).toMatchObject({ status: "failed", reason: { code: "odd" } });
    expect(model.calls.map(({ text }) => text.split("\n").at(-1))).toEqual(["via flock", "via herd"]);
  });

  test("follows a code in rerouteOn once its replays are spent", async () => {
    const down = scriptedModel([reply.httpError(503)], { repeatLast: true, modelId: "down" });
    const flow = counting({ routes: { main: { model: down }, spare: {} }, rerouteOn: ["provider_unavailable"] });
    const { run, skipAhead } = rig(flow, counts(2));
    expect((await skipAhead(run())).status).toBe("accepted");
    expect(down.calls).toHaveLength(3);
  });

  test("reaches the same model in another region", async () => {
    const down = scriptedModel([reply.httpError(401)]);
    const flow = counting({
      routes: { east: { model: down }, west: { model: scriptedModel(counts(2)) } },
      rerouteOn: ["provider_unauthorized"],
    });
    expect(await rig(flow).run()).toMatchObject({ status: "accepted" });
  });

  test("reaches a route that differs only in its settings", async () => {
    const flow = counting({
      routes: { short: { settings: { maxOutputTokens: 100 } }, long: { settings: { maxOutputTokens: 4_000 } } },
      rerouteOn: ["reply_cut_off"],
      budget: { regenerations: 0 },
    });
    expect(await rig(flow, [reply.cutOff("{"), ...counts(2)]).run()).toMatchObject({ status: "accepted" });
  });
});
