import { reply, scriptedModel } from "pawl/testing";
import { expect, test } from "vitest";
import { counting, counts, guess, isEven, rig } from "../rig.ts";

const flow = counting({ budget: { replays: 0 } });
const breaker = { failures: 2, coolDownMs: 10_000 };
const down = reply.httpError(503);
const turnedAway = { status: "failed", reason: { code: "breaker_open" }, usage: { modelCalls: 0 } };

async function tripped(...then: ReturnType<typeof counts>) {
  const parts = rig(flow, [down, down, ...then], { breaker });
  await parts.run();
  await parts.run();
  return parts;
}

test("an open breaker sends nothing, until a probe succeeds", async () => {
  const { run, clock, harness } = await tripped(down, ...counts(2));
  expect(await run()).toMatchObject(turnedAway);
  await clock.advance(10_000);
  expect(await run()).toMatchObject({ reason: { code: "provider_unavailable" } });
  expect(await run()).toMatchObject(turnedAway);
  await clock.advance(10_000);
  expect((await run()).status).toBe("accepted");
  expect(harness.breakers.list()).toEqual([]);
});

test("an operator can reset a breaker", async () => {
  const { run, harness } = await tripped(...counts(2));
  expect(harness.breakers.list()).toMatchObject([{ state: "open", lastFailure: "provider_unavailable" }]);
  harness.breakers.reset();
  expect((await run()).status).toBe("accepted");
});

test("an open breaker leads to the fallback", async () => {
  const { run, skipAhead } = rig(counting({ fallback: guess }), [down, down], { breaker });
  expect(await skipAhead(run())).toMatchObject({
    status: "degraded",
    reason: { code: "breaker_open" },
    usage: { modelCalls: 2 },
  });
});

test("failed checks don't trip it", async () => {
  const even = counting({ checks: (check) => [check.constraint("odd", isEven)] });
  expect((await rig(even, counts(1, 3, 2), { breaker }).run()).status).toBe("accepted");
});

test("one tenant's key does not trip it for the rest", async () => {
  const { run } = rig(flow, [], {
    breaker: { failures: 1 },
    resolve: ({ tenant }) => ({
      byok: true,
      model: scriptedModel(tenant === "lapsed" ? [reply.httpError(401)] : counts(2)),
    }),
  });
  await run("sheep", { tenant: "lapsed" });
  expect(await run("sheep", { tenant: "lapsed" })).toMatchObject(turnedAway);
  expect((await run("sheep", { tenant: "acme" })).status).toBe("accepted");
});
