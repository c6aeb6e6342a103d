import { randomUUID } from "node:crypto";
import { asTool, memoryStore, tool, workflow } from "pawl";
import { replay, replayAll } from "pawl/replay";
import { reply } from "pawl/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { eachStore } from "../support/stores.ts";
import { clerk, desk, echo, shop, speaker } from "./setup.ts";

const upTo = (most: number, onFail = "reject") =>
  speaker({
    checks: (check) => [check.policy("too_long", (text) => text.length <= most || `Over ${most}.`, { onFail })],
  });

eachStore((open) => {
  test("a stricter hard check reports exactly the runs that break it, and calls no model", async () => {
    const { harness, model, writes } = desk([upTo(20)], echo, { store: open() });
    const lengths = new Map<string, number>();
    for (let length = 1; length <= 24; length++)
      lengths.set((await harness.run("speaker", "x".repeat(length))).runId, length);
    const [calls, written] = [model.calls.length, writes.length];

    const summary = await replayAll(harness, {}, { workflow: upTo(15) });
    expect(summary.differing.map(({ runId }) => lengths.get(runId)!).sort((a, b) => a - b)).toEqual([
      16, 17, 18, 19, 20,
    ]);
    expect(summary).toMatchObject({
      verdicts: { same: 19, changed: 5, diverged: 0, skipped: 0 },
      outcomes: { before: { accepted: 20, rejected: 4 }, after: { accepted: 15, rejected: 9 } },
      newlyFailing: { too_long: 5 },
      live: { modelCalls: 0 },
    });
    expect(summary.differing[0]).toMatchObject({
      after: { status: "rejected", reason: "too_long" },
      difference: { kind: "path", state: "validating", path: "status", before: "accepted", after: "rejected" },
      newlyFailing: [{ code: "too_long", message: "Over 15." }],
    });
    expect([model.calls.length, writes.length]).toEqual([calls, written]);
  });
});

describe("a changed check", () => {
  test("that asks for a repair diverges at the repair, and names the check", async () => {
    const { harness } = desk([upTo(20, "repair")], echo);
    const { runId } = await harness.run("speaker", "rather long");
    expect(await replay(harness, runId, { workflow: upTo(5, "repair") })).toMatchObject({
      verdict: "diverged",
      difference: { kind: "request", message: expect.stringContaining("repair") },
      newlyFailing: [{ code: "too_long" }],
      modelCalls: [{ source: "recording" }, { source: "none" }],
    });
  });

  test("that is looser saves the repair", async () => {
    const { harness } = desk([upTo(5, "repair")], echo, { price: () => 7 });
    const { runId } = await harness.run("speaker", "rather long");
    expect(await replay(harness, runId, { workflow: upTo(20, "repair") })).toMatchObject({
      verdict: "changed",
      before: { value: "short", usage: { modelCalls: 2, cost: 14 } },
      after: { value: "rather long", usage: { modelCalls: 1, cost: 7 } },
      newlyFailing: [],
    });
  });

  test("that asks for a review gets no decision that nobody made", async () => {
    const { harness } = desk([speaker()], echo, { approver: () => "approve" });
    const { runId } = await harness.run("speaker", "rather long");
    const report = await replay(harness, runId, { workflow: upTo(5, "review") });
    expect(report).toMatchObject({ verdict: "diverged", difference: { kind: "approval" } });
  });

  test("in a child is found in that child", async () => {
    const lead = (child) =>
      workflow({ id: "lead", input: z.string(), prompt: (text) => text, tools: { ask: asTool(child) } });
    const child = (most: number) =>
      workflow({
        id: "child",
        input: z.object({ say: z.string() }),
        prompt: ({ say }) => say,
        checks: (check) => [check.policy("too_long", (text) => text.length <= most)],
      });
    const { harness } = desk([lead(child(20))], [reply.call("ask", { say: "hello" }), "hello", "Done."]);
    const { runId } = await harness.run("lead", "Go");
    const [{ runId: childId }] = (await harness.tree(runId)).children as [any];

    const report = await replay(harness, runId, { workflow: lead(child(3)) });
    expect(report).toMatchObject({ verdict: "diverged", newlyFailing: [{ code: "too_long", runId: childId }] });
    expect((await report.replayed.tree(runId)).children).toMatchObject([{ runId: childId, status: "rejected" }]);
    await expect(replay(harness, runId, { workflow: child(3) })).rejects.toThrow(/is a child of "lead"/);
    expect(await replay(harness, childId)).toMatchObject({ verdict: "same" });
    expect((await replayAll(harness)).verdicts.same).toBe(1);
    expect((await replayAll(harness, {}, { workflow: child(3) })).differing).toMatchObject([
      { runId: childId, verdict: "changed" },
    ]);
  });
});

test("a changed prompt diverges at its first difference, and the replay's request can be read", async () => {
  const { harness } = desk([speaker()], echo);
  const { runId } = await harness.run("speaker", "hello");
  const report = await replay(harness, runId, { workflow: speaker({ instructions: "Say it again." }) });
  expect(report.difference).toMatchObject({
    kind: "request",
    path: "messages.0.content",
    before: "Repeat it.",
    after: "Say it again.",
  });
  const [{ attemptId, recordedAs }] = report.modelCalls as [any];
  expect((await report.replayed.modelCall(runId, attemptId)).messages[0]!.content).toBe("Say it again.");
  expect((await harness.modelCall(runId, recordedAs.attemptId)).messages[0]!.content).toBe("Repeat it.");
  expect(JSON.parse(JSON.stringify(report))).not.toHaveProperty("replayed");
});

test("a changed setting is another request, and a renamed route is not", async () => {
  const { harness } = desk([speaker({ routes: { one: {} } })], echo);
  const { runId } = await harness.run("speaker", "hello");
  expect((await replay(harness, runId, { workflow: speaker({ routes: { two: {} } }) })).verdict).toBe("same");
  const warmer = await replay(harness, runId, {
    workflow: speaker({ routes: { one: {} }, settings: { temperature: 1 } }),
  });
  expect(warmer.difference).toMatchObject({ path: "settings.temperature", after: 1 });
});

describe("a decision counts again", () => {
  test.each([
    ["another role", { approval: { role: "director" } }, { path: "reviewer", before: "manager", after: "director" }],
    ["a larger quorum", { approval: { role: "manager", quorum: 2 } }, { message: expect.stringContaining("too few") }],
  ])("not under %s", async (_, refund, difference) => {
    const { harness, decide } = desk([shop()], clerk);
    const { runId } = await decide((await harness.run("shop", "Refund A1")).runId);
    expect((await replay(harness, runId)).verdict).toBe("same");
    expect(await replay(harness, runId, { workflow: shop(refund) })).toMatchObject({
      verdict: "diverged",
      difference: { kind: "approval", ...difference },
      after: { receipts: [] },
    });
  });

  test("not after a shorter expiry", async () => {
    const { harness, clock, decide } = desk([shop()], clerk);
    const { runId } = await harness.run("shop", "Refund A1");
    await clock.advance({ hours: 2 });
    await decide(runId);
    const { after } = await replay(harness, runId, {
      workflow: shop({ approval: { role: "manager", expiresInMs: 60_000 } }),
    });
    expect(after).toMatchObject({ receipts: [], denials: [{ code: "approval_expired" }] });
  });

  test("with the arguments that a reviewer revised, and the value that one corrected", async () => {
    const reviewed = shop({}, { checks: (check) => [check.review()], approval: { role: "manager" } });
    const { harness, decide } = desk([reviewed], clerk);
    const { runId } = await harness.run("shop", "Refund A1");
    await decide(runId, { decision: "revise", args: { order: "A1", cents: 40 } });
    await decide(runId);
    await decide(runId, { value: "Corrected." });
    expect(await replay(harness, runId)).toMatchObject({
      verdict: "same",
      after: { value: "Corrected.", receipts: [{ args: { cents: 40 }, reviewer: "grace" }] },
    });
  });
});

test("a write that was refused has no result, so a rule that would approve it diverges", async () => {
  const { harness, decide } = desk([shop()], clerk);
  const { runId } = await decide((await harness.run("shop", "Refund A1")).runId, { decision: "reject" });
  const report = await replay(harness, runId, { workflow: shop({ approval: { auto: { when: () => true } } }) });
  expect(report).toMatchObject({ verdict: "diverged", difference: { kind: "tool", after: { order: "A1" } } });
});

test("`once` and a cap answer as they did, and a lower cap is not guessed at", async () => {
  const ruled = (max: number) =>
    shop({ once: ({ order }) => order, approval: { auto: { when: () => true, cap: { max, windowMs: 60_000 } } } });
  const { harness } = desk([ruled(2)], clerk);
  const runs = [];
  for (const order of ["A1", "A1", "A2", "A3"]) runs.push(await harness.run("shop", `Refund ${order}`));
  expect(runs.map(({ status, receipts }) => [status, receipts.length]).join(" ")).toBe(
    "accepted,1 accepted,0 accepted,1 waiting,0",
  );
  expect((await replayAll(harness)).verdicts).toMatchObject({ same: 4 });
  expect((await replay(harness, runs[2]!.runId, { workflow: ruled(1) })).difference).toMatchObject({
    kind: "reservation",
  });
});

test("a name that was freed between two calls of one reply denies the first and skips the second, as it did", async () => {
  const inner = memoryStore();
  let looksLeft = Infinity;
  const rows = (...args: Parameters<typeof inner.ledger.rows>) =>
    looksLeft-- > 0 ? inner.ledger.rows(...args) : Promise.resolve([]);
  const refund = (cents: number): [string, object] => ["refund", { order: "A1", cents }];
  const { harness } = desk(
    [shop({ once: ({ order }) => order, approval: { auto: { when: () => true } } })],
    [reply.calls(refund(1)), "Done.", reply.calls(refund(2), refund(3)), "Done."],
    { store: { ...inner, ledger: { ...inner.ledger, rows } } as typeof inner },
  );
  await harness.run("shop", "Refund it.");
  looksLeft = 1;
  const { runId, denials } = await harness.run("shop", "Refund it twice more.");
  expect(denials.map(({ code }) => code)).toEqual(["duplicate_call", "earlier_call_failed"]);
  expect(await replay(harness, runId)).toMatchObject({ verdict: "same" });
});

test("a random default is no change, and another fixed default is one", async () => {
  const withId = (shape: object = {}) => z.object({ id: z.string().default(() => randomUUID()), ...shape });
  const made = (input: z.ZodType) =>
    workflow({
      id: "random",
      input,
      output: withId(),
      prompt: (given) => JSON.stringify(given),
      tools: { note: tool({ input: withId(), risk: "write", run: (args) => args }) },
      checks: (check) => [check.review()],
    });
  const fixed = (id: string) => made(z.object({ id: z.string().default(id) }));
  const script = ({ prompt }) => (prompt.at(-1).role === "user" ? reply.call("note") : reply.json({}));
  const random = desk([made(withId())], script, { approver: () => "approve" });
  const result = await random.harness.run("random", {});
  expect(result).toMatchObject({ status: "accepted", receipts: [{ tool: "note" }] });
  expect((await replay(random.harness, result.runId)).difference).toBeUndefined();

  const { harness } = desk([fixed("a")], script, { approver: () => "approve" });
  const { runId } = await harness.run("random", {});
  expect((await replay(harness, runId, { workflow: fixed("b") })).verdict).toBe("diverged");
});

test("the run's own version is replayed, unless the newest is asked for, which gets its migration", async () => {
  const next = workflow({
    id: "speaker",
    version: 2,
    input: z.object({ text: z.string() }),
    instructions: "Repeat it.",
    prompt: ({ text }) => text,
    checks: (check) => [check.policy("never", () => false)],
    migrations: { 1: (text: string) => ({ text }) },
  });
  const first = speaker();
  const { harness } = desk([first, next], echo);
  const { runId } = await harness.run(first, "hello");
  expect((await replay(harness, runId)).verdict).toBe("same");
  expect((await replay(harness, runId, { newest: true })).after).toMatchObject({ reason: { code: "never" } });
});
