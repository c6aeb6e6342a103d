import { memoryStore } from "pawl";
import { creditLedger } from "pawl/credits";
import { reply, scriptedModel } from "pawl/testing";
import { expect, test } from "vitest";
import { eachSharedStore, eachStore } from "../support/stores.ts";
import { ACME, billing, counting, GRANT, price, RIGHT, using, WRONG } from "./setup.ts";

async function fiveOfTwenty(connect: () => any) {
  const flow = counting({ settings: { maxOutputTokens: 100 } });
  const { worker, model, clock, balance } = await billing(
    connect(),
    () => reply.json({ count: 3 }, using(1, 100)),
    flow,
    500,
  );
  const runs = Array.from({ length: 20 }, () => {
    const store = connect();
    const meter = creditLedger(store, { price: (usage) => usage.outputTokens, clock });
    return worker({ store, meter }).run(flow, "Count", ACME);
  });
  const outcomes = (await Promise.all(runs)).map((result: any): string => result.reason?.code ?? result.status);
  expect(outcomes.sort()).toEqual([...Array(5).fill("accepted"), ...Array(15).fill("credit_refused")]);
  expect([model.calls.length, await balance()]).toEqual([5, { available: 0, held: 0 }]);
}

const TWENTY = "of 20 workers that share credit for five calls, five start";
test(`memory: ${TWENTY}`, () => {
  const store = memoryStore();
  return fiveOfTwenty(() => store);
});
eachSharedStore(({ fresh, open }) => {
  test(TWENTY, () => {
    const shared = fresh();
    return fiveOfTwenty(() => open(shared));
  });
});

/** Writes all that it is allowed to, up to 500 tokens, and is wrong in a new way each time. */
const wordy = ({ options }, index) =>
  reply.json({ count: `${index}` }, using(10, Math.min(500, options.maxOutputTokens)));

eachStore((open) => {
  test("a cost budget shortens the last reply and then ends the run, at the ledger's prices", async () => {
    const flow = counting({ budget: { cost: 5_000, repairs: 10 } });
    const { run, model, balance } = await billing(open(), wordy, flow);
    const { status, reason, usage } = await run();
    expect([status, reason.exhausted]).toEqual(["failed", "cost"]);
    expect(model.calls.length).toBeGreaterThan(1);
    expect(model.calls.at(-1).options.maxOutputTokens).toBeLessThan(500);
    expect(usage.cost).toBeLessThanOrEqual(5_000);
    expect(await balance()).toEqual({ available: GRANT - usage.cost, held: 0 });
  });

  test("a tenant on its own key is not metered", async () => {
    const own = scriptedModel([WRONG, RIGHT]);
    const { run, model, holds, attempts } = await billing(open(), [RIGHT], counting(), 0);
    expect((await run({ resolve: () => ({ model: own, byok: true }) })).status).toBe("accepted");
    expect([own.calls.length, model.calls, holds, await attempts()]).toEqual([2, [], [], []]);
  });
});

test("a cost budget that can't pay for the prompt makes no call and no hold", async () => {
  const { run, model, holds } = await billing(memoryStore(), [RIGHT], counting({ budget: { cost: 5 } }));
  expect((await run()).reason).toMatchObject({ code: "budget_exhausted", exhausted: "cost" });
  expect([model.calls, holds]).toEqual([[], []]);
});

test("a cost budget works on `price` alone", async () => {
  const { run } = await billing(memoryStore(), wordy, counting({ budget: { cost: 5_000, repairs: 10 } }));
  expect((await run({ meter: undefined, price })).reason.exhausted).toBe("cost");
});

test.each([
  ["modelCalls", 2],
  ["cost", 5_000],
])("a tenant on its own key is still bound by the budget for %s", async (line, limit) => {
  const own = scriptedModel(({ options }, index) =>
    wordy({ options: { maxOutputTokens: options.maxOutputTokens ?? 500 } }, index),
  );
  const { run } = await billing(memoryStore(), [], counting({ budget: { repairs: 10, [line]: limit } }));
  const { reason, usage } = await run({ resolve: () => ({ model: own, byok: true }) });
  expect(reason.exhausted).toBe(line);
  expect(usage[line]).toBeLessThanOrEqual(limit);
});

test.each([
  ["is refused", () => ({ model: scriptedModel(() => reply.httpError(401)), byok: true }), "provider_unauthorized"],
  ["is out of quota", () => ({ model: scriptedModel(() => reply.httpError(402)), byok: true }), "quota_exhausted"],
  ["is missing", () => ({ byok: true }), "config_unavailable"],
  ["can't be looked up", () => Promise.reject(new Error("The vault is down")), "config_unavailable"],
])("a tenant whose key %s never falls back to the platform's, on any route", async (_, resolve, code) => {
  const spare = scriptedModel([RIGHT]);
  const flow = counting({
    routes: { main: {}, spare: { model: spare, instructions: "Try harder." } },
    rerouteOn: [code],
  });
  const { run, model, holds } = await billing(memoryStore(), [RIGHT], flow);
  expect(await run({ resolve })).toMatchObject({ status: "failed", reason: { code } });
  expect([model.calls, spare.calls, holds]).toEqual([[], [], []]);
});
