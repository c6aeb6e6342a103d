import { randomUUID } from "node:crypto";
import { setImmediate } from "node:timers/promises";
import { asTool, type Commit, type Store, tool, workflow } from "pawl";
import { manualClock, reply } from "pawl/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { STATES } from "../../../run/states.ts";
import { readRecord } from "../../../run/stored/format.ts";
import { Payloads } from "../../../run/stored/payloads.ts";
import { eachStore } from "../../support/stores.ts";
import { type CountingOptions, counting, counts, eventually, guess, never, rig, ruling } from "../rig.ts";

const reviewed = counting({ checks: (check) => [check.review()] });
const inFourDays = () => manualClock(manualClock().now() + 4 * 86_400_000);

class Money {
  cents: number;
  constructor(cents: number) {
    this.cents = cents;
  }
}

/** Stores a text in place of a run's record, as a damaged disk or a newer Pawl would. */
async function overwrite(store: Store, last: Commit, record: string) {
  const rewritten = {
    ...last,
    id: randomUUID(),
    expectedVersion: last.expectedVersion + 1,
    record,
    events: "[]",
    opened: [],
  };
  expect(await store.commit(rewritten)).toBe("committed");
}

eachStore((open) => {
  test("a paused run and its open request are both there for a new harness", async () => {
    const first = rig(reviewed, counts(2), { store: open() });
    const waiting = await first.run();
    const { harness, request } = rig(reviewed, [], { store: first.store });
    expect(await harness.get(waiting.runId)).toEqual({ ...waiting, input: expect.anything() });
    expect(await request()).toEqual(await first.request());
  });

  test("a deadline that passed while nothing ran fires, once", async () => {
    const first = rig(reviewed, counts(2), { store: open() });
    const { runId } = await first.run();
    const harnesses = [1, 2, 3].map(() => rig(reviewed, [], { store: first.store, clock: inFourDays() }).harness);
    await Promise.all(harnesses.map((harness) => harness.work({ once: true })));
    expect(await harnesses[0]!.work({ once: true })).toEqual({ woken: 0, skipped: 0 });
    expect((await first.harness.history(runId)).filter(({ trigger }) => trigger === "deadline.passed")).toMatchObject([
      { to: "cancelled", reason: "approval_expired" },
    ]);
  });

  test("in every state that is stored, loading and saving gives the same record", async () => {
    const store = open();
    const slowly =
      <T>(value: T) =>
      async () => (await setImmediate(), await setImmediate(), value);
    const pay = (run: () => unknown) => ({
      tools: { pay: tool({ input: z.object({}), risk: "write", once: () => "A1", run }) },
    });
    const cases: [Partial<CountingOptions>, ReturnType<typeof counts>][] = [
      [{ routes: { a: { when: slowly(true) } } }, counts(2)],
      [{ prompt: slowly("Count") }, counts(2)],
      [{ inputGuards: { unsafe: slowly(false) } }, []],
      [{ checks: (check) => [check.policy("odd", slowly(false), { onFail: "transfer", owner: "desk" })] }, counts(1)],
      [{ fallback: { ...guess, run: slowly({ n: 0 }) } }, [reply.httpError(401)]],
      [{}, [reply.httpError(401)]],
      [{}, [reply.httpError(503)]],
      [{ requires: { vague: () => "Which?" } }, []],
      [
        { tools: { ask: asTool(counting({ id: "child", requires: { vague: () => "Which?" } })) } },
        [reply.call("ask", { value: "x" })],
      ],
      [
        { ...pay(() => Promise.reject(new Error("Lost."))), guardrails: { before: { slow: slowly(true) } } },
        [reply.call("pay")],
      ],
    ];
    const states = new Set<string>();
    for (const [options, script] of cases) {
      const loaded: [string, string][] = [];
      const commit: Store["commit"] = async (write) => {
        const answer = await store.commit(write);
        loaded.push([write.record, (await store.load(write.runId))!.record]);
        return answer;
      };
      const { start, harness, commits } = rig(counting(options), script, {
        store: { ...store, commit },
        approver: () => "approve",
      });
      const runId = await start();
      await eventually(() => expect(commits.at(-1)?.lease).toBeNull());
      await harness.cancel(runId);
      for (const [written, read] of loaded) {
        const { run } = JSON.parse(written).context;
        const payloads = new Payloads(store, run);
        const record = await readRecord(run.id, read, payloads);
        expect(record).toEqual(JSON.parse(written));
        expect(await readRecord(run.id, JSON.stringify(record), payloads)).toEqual(record);
        states.add(record.state);
      }
    }
    expect(STATES.filter((state) => !states.has(state))).toEqual(["received"]);
  });

  test("after 100 turns with large results the record is small, and the inbox loads no payloads", async () => {
    const page = (at: number) => `${at} ${"wool ".repeat(4_000)}`;
    const flow = counting({
      tools: { read: tool({ input: z.object({ at: z.int() }), risk: "read", run: ({ at }) => page(at) }) },
      checks: (check) => [check.review()],
      budget: { modelCalls: 101, toolCalls: 100, tokens: 100_000_000 },
    });
    const { run, commits, store } = rig(
      flow,
      (_, at) => (at < 100 ? reply.call("read", { at }) : reply.json({ n: 2 })),
      { store: open() },
    );
    const { runId, status } = await run();
    expect(status).toBe("waiting");
    expect((await store.load(runId))!.record.length).toBeLessThan(3_000);
    expect(JSON.stringify(commits).length).toBeLessThan(1.5 * 100 * page(0).length);

    const refuse = () => Promise.reject(new Error("The inbox must not need this."));
    const { harness } = rig(flow, [], { store: { ...store, load: refuse, payloads: refuse, events: refuse } });
    expect(await harness.approvals.list()).toMatchObject([{ runId, candidate: { n: 2 } }]);
  });

  test.each([
    [
      "dates, big numbers and maps",
      z
        .object({ n: z.int() })
        .transform(({ n }) => ({ at: new Date(n), big: BigInt(n), map: new Map([[n, undefined]]) })),
    ],
    ["random defaults", z.object({ n: z.int(), id: z.string().default(randomUUID) })],
    ["class instances", z.object({ n: z.int().transform((cents) => new Money(cents)) })],
    [
      "random defaults beside class instances",
      z.object({ n: z.int().transform((cents) => new Money(cents)), id: z.string().default(randomUUID) }),
    ],
    ["a transform that is not idempotent", z.object({ n: z.int().transform((n) => n * 100) })],
  ])("%s are the same for a check, and after a restart", async (_, schema: z.ZodType) => {
    const seen: { input: unknown; value: unknown }[] = [];
    const flow = workflow({
      id: "rich",
      input: schema,
      output: schema,
      prompt: () => "Go",
      checks: (check) => [check.policy("seen", (value, { input }) => seen.push({ input, value }) > 0), check.review()],
    });
    const first = rig(flow, counts(7), { store: open() });
    const { runId } = await first.run({ n: 3 });
    const { harness, request } = rig(flow, [], { store: first.store });
    const asked = await request();
    await harness.approvals.decide(asked.id, ruling(asked));
    expect(seen[1]).toStrictEqual(seen[0]);
    expect(((await first.harness.get(runId)) as { value: unknown }).value).toStrictEqual(seen[0]!.value);
  });

  test.each([
    ["cut short", (record: string) => record.slice(0, 50), "record_corrupt"],
    ["in an unknown state", (record: string) => record.replace('"invoking"', '"dreaming"'), "record_corrupt"],
    ["without its limits", (record: string) => record.replace(/"limits":\{.*?\}/, '"limits":{}'), "record_corrupt"],
    ["of a newer format", (record: string) => JSON.stringify({ ...JSON.parse(record), format: 99 }), "format_too_new"],
  ])("a record that is %s gives a clear error, stays untouched and stops no other run", async (_, damage, code) => {
    const dead = rig(counting(), never, { store: open() });
    const runId = await dead.start();
    await overwrite(dead.store, dead.commits[0]!, damage(dead.commits[0]!.record));
    const damaged = await dead.store.load(runId);
    await dead.clock.advance(1);
    const sound = await dead.start();

    const { harness, errors } = rig(counting(), counts(2), { store: dead.store, clock: inFourDays() });
    const error = { code, message: expect.stringMatching(new RegExp(`${runId}.*unchanged`)) };
    for (const call of ["get", "wait", "cancel"] as const)
      await expect(harness[call](runId)).rejects.toMatchObject(error);
    expect(await harness.work({ once: true })).toEqual({ woken: 1, skipped: 1 });
    expect(errors).toMatchObject([error]);
    expect((await harness.get(sound)).status).toBe("accepted");
    expect(await harness.runs.list()).toHaveLength(2);
    expect(await harness.history(runId)).toHaveLength(4);
    expect(await dead.store.load(runId)).toEqual(damaged);
  });
});
