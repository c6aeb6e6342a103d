import { asTool, memoryStore, tool, workflow } from "pawl";
import { chatInput } from "pawl/http";
import { exportRun, replay, replayAll, replayFile } from "pawl/replay";
import { reply, scriptedModel } from "pawl/testing";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { clerk, desk, echo, shop, speaker } from "./setup.ts";

const { fetched } = vi.hoisted(() => ({ fetched: vi.fn(async () => new Blob(["png"], { type: "image/png" })) }));
vi.mock("@ai-sdk/provider-utils", async (original) => ({ ...(await original<object>()), downloadBlob: fetched }));

/** From the store, and from a file with nothing but the workflow. */
async function expectSame(harness, runId: string, workflow = harness.workflows[0], options = {}) {
  const file = JSON.parse(JSON.stringify(await exportRun(harness, runId)));
  const reports = [await replay(harness, runId), await replayFile(file, { workflow, ...options })];
  for (const { difference, before, after } of reports) {
    expect(difference).toBeUndefined();
    expect({ ...after.usage, activeMs: 0 }).toEqual({ ...before.usage, activeMs: 0 });
  }
  return reports[0]!;
}

test("each context package comes from the recording, also one that a re-prepare replaced", async () => {
  let loads = 0;
  const stale = speaker({
    context: () => ({ id: `v${++loads}`, data: `edition ${loads}` }),
    prompt: (_, { context }) => context,
    checks: (check) => [check.referential("stale", (text) => text !== "edition 1", { onFail: "reprepare" })],
  });
  const { harness } = desk([stale], echo);
  const { runId } = await harness.run("speaker", "go");
  expect((await expectSame(harness, runId)).after).toMatchObject({ value: "edition 2" });
  expect(loads).toBe(2);
});

test("a context that the run never loaded is not loaded now", async () => {
  const { harness } = desk([speaker()], echo);
  const { runId } = await harness.run("speaker", "go");
  const context = vi.fn(() => ({ id: "new", data: 1 }));
  expect((await replay(harness, runId, { workflow: speaker({ context }) })).difference).toMatchObject({
    kind: "context",
  });
  expect(context).not.toHaveBeenCalled();
});

test("failures and their waits replay at once, on the recording's clock", async () => {
  const script = [
    reply.httpError(429, { headers: { "retry-after": "50" } }),
    reply.httpError(503),
    reply.cutOff("hel"),
    "hello",
  ];
  const { harness, clock } = desk([speaker()], script);
  const running = harness.run("speaker", "hello");
  await clock.advance({ minutes: 5 });
  const { runId, status } = await running;
  const { replayed } = await expectSame(harness, runId);
  const told = (events) => events.map(({ transition, reason, at }) => [transition, reason, at]);
  expect([status, told(await replayed.history(runId))]).toEqual(["accepted", told(await harness.history(runId))]);
});

test("an answer is given again only to the same question, and a run that waits is left waiting", async () => {
  const asking = (question: string) =>
    speaker({ requires: { which: (_, { answers }) => answers.length > 0 || question } });
  const { harness } = desk([asking("Which?")], echo);
  const { runId } = await harness.run("speaker", "one");
  expect((await expectSame(harness, runId)).after).toMatchObject({ status: "waiting", question: "Which?" });
  await harness.answer(runId, "the red one");
  await harness.wait(runId);
  await expectSame(harness, runId);
  expect((await replay(harness, runId, { workflow: asking("Why?") })).difference).toMatchObject({
    kind: "answer",
    after: "Why?",
  });
});

test("a file that was fetched for the model is not fetched again", async () => {
  const image = (url: string) => [{ role: "user", content: [{ type: "image", image: new URL(url) }] }];
  const shown = () => ({ type: "content", value: [{ type: "image-url", url: "https://files.invalid/b.png" }] });
  const look = { inputSchema: z.object({}), execute: () => "seen", toModelOutput: shown };
  const seeing = speaker({ prompt: image, tools: { look }, risks: { look: "read" } });
  const model = { ...scriptedModel([reply.call("look"), "Two pictures."]), supportedUrls: {} };
  const { harness } = desk([seeing], [], { model });
  const { runId } = await harness.run("speaker", "https://files.invalid/a.png");
  expect(fetched).toHaveBeenCalledTimes(2);
  await expectSame(harness, runId);
  expect(fetched).toHaveBeenCalledTimes(2);
});

test("a compacted run replays with its stubs, its summary and what it read again", async () => {
  const page = tool({ input: z.object({ n: z.int() }), risk: "read", run: ({ n }) => `page ${n} `.repeat(300) });
  const reader = speaker({ tools: { page }, compaction: { atTokens: 2_500 }, budget: { modelCalls: 40 } });
  let turns = 0;
  const { harness } = desk([reader], ({ text, tools }) => {
    if (tools.length === 0) return "A summary.";
    const id = /the id \\?"(\w+)/.exec(text)?.[1];
    if (++turns === 14 && id) return reply.call("pawl_recall", { id });
    return turns > 14
      ? "Read."
      : Object.assign(reply.call("page", { n: turns }), { text: "thinking aloud ".repeat(60) });
  });
  const { runId } = await harness.run("speaker", "Read on.");
  const events = await harness.history(runId);
  expect(events.map(({ transition, call }) => call?.tool ?? transition)).toEqual(
    expect.arrayContaining(["hearSummariser", "pawl_recall", "accept"]),
  );
  await expectSame(harness, runId);
});

describe("a turn of a thread", () => {
  const ADA = { thread: "t", tenant: "acme", actor: "ada" };

  test("has the history that it had, also after a wait, an edit and later turns", async () => {
    const { harness, decide } = desk([shop()], clerk);
    const runs = [];
    for (const text of ["Hello", "Refund A1", "Any news?", "Refund A1"])
      runs.push(await harness.run("shop", text, ADA));
    await decide(runs[1]!.runId);
    runs.push(await harness.run("shop", "Refund A1", ADA));
    runs.push(await harness.run("shop", "Never mind", { ...ADA, supersedes: runs[1]!.runId }));
    runs.push(await harness.run("shop", "Bye", ADA));
    expect(runs[3]!.denials).toMatchObject([{ code: "duplicate_call" }]);
    for (const { runId } of runs) await expectSame(harness, runId);
  });

  test("of a chat is given the earlier words as its input, under a tenant's own model", async () => {
    const chat = workflow({
      id: "chat",
      input: chatInput,
      prompt: (messages) => messages,
      tools: shop().definition.options.tools,
    });
    const own = scriptedModel(clerk);
    const resolve = () => ({ model: own, credential: "key-7" });
    const { harness, decide } = desk([chat], [], { resolve });
    const say = (content: string) => harness.run("chat", [{ role: "user", content }], ADA);
    const first = await decide((await say("Refund A1")).runId);
    for (const { runId } of [first, await say("Thanks"), await say("Bye")])
      await expectSame(harness, runId, chat, { resolve });
  });

  test("exports with the turns before it, and without those after", async () => {
    const { harness } = desk([speaker()], echo);
    const runs = [];
    for (const text of ["earlier words", "own words", "later words"])
      runs.push(await harness.run("speaker", text, ADA));
    const file = JSON.stringify(await exportRun(harness, runs[1]!.runId));
    expect([file.includes("earlier words"), file.includes("later words"), file.includes(runs[2]!.runId)]).toEqual([
      true,
      false,
      false,
    ]);
  });

  test("can't be replayed once a turn that it saw is erased, and a later one can", async () => {
    const { harness } = desk([speaker()], echo);
    const [first, second] = [await harness.run("speaker", "secret", ADA), await harness.run("speaker", "two", ADA)];
    await harness.erase(first.runId);
    await expect(replay(harness, second.runId)).rejects.toMatchObject({
      code: "payload_erased",
      message: /an earlier turn/,
    });
    await expectSame(harness, (await harness.run("speaker", "three", ADA)).runId);
  });
});

test.each([{}, { thread: "t" }])(
  "a fork of a run in %j replays from what it inherited, and so does its origin",
  async (place) => {
    const child = workflow({ id: "child", input: z.object({}), prompt: () => "child" });
    const lead = shop({}, { tools: { ...shop().definition.options.tools, ask: asTool(child) } });
    const refund = reply.call("refund", { order: "A1", cents: 100 });
    const down = reply.httpError(401);
    const script = [refund, reply.call("ask"), "First.", down, refund, reply.call("ask"), "Second.", down, "Done."];
    const { harness, store, decide } = desk([lead], script);
    const origin = await decide((await harness.run("shop", "Refund A1", place)).runId);
    const fork = await harness.wait((await harness.fork(origin.runId)).runId);
    expect(await harness.approvals.list({ runId: fork.runId })).toMatchObject([{ duplicateOf: `${origin.runId}:c1` }]);
    await decide(fork.runId, { decision: "reject" });
    const last = await harness.wait((await harness.fork(fork.runId)).runId);
    expect([origin.status, last.status, last.receipts.length]).toEqual(["failed", "accepted", 1]);
    for (const { runId } of [origin, fork, last]) await expectSame(harness, runId);

    const secrets = (await store.load(last.runId))!.record.match(/(?<="(?:secret|salt)":")\w+/g)!;
    const file = JSON.stringify(await exportRun(harness, last.runId));
    expect([secrets.length, secrets.filter((secret) => file.includes(secret))]).toEqual([4, []]);
  },
);

describe("an exported file", () => {
  const tokens: string[] = [];
  const job = (run?: object) => tool({ input: z.object({}), output: z.string(), risk: "read", deferred: true, ...run });
  const child = workflow({
    id: "child",
    input: z.object({}),
    prompt: () => "child",
    tools: { job: job({ run: (_, { token }) => void tokens.push(token) }) },
  });
  const lead = workflow({
    id: "lead",
    input: z.string(),
    prompt: (text) => text,
    tools: { child: asTool(child), pick: job() },
  });
  const script = ({ text, prompt }) => {
    if (prompt.at(-1).role === "tool" || text.includes("Notice from")) return "Done.";
    return text.endsWith("child") ? reply.call("job") : reply.calls(["child", {}], ["pick", {}]);
  };

  test("gives no token that works: not the run's, a child's, an earlier turn's or one in its text", async () => {
    const { harness, store } = desk([lead], script);
    const earlier = await harness.run("lead", "one", { thread: "t" });
    const waiting = await harness.run("lead", `Quoting ${tokens[0]}`, { thread: "t" });
    const real = [
      ...tokens,
      ...[earlier, waiting].flatMap(({ pending }: any) => pending.flatMap(({ token }) => token ?? [])),
    ];
    const salts = await Promise.all(
      (await harness.runs.list()).map(
        async ({ runId }) => JSON.parse((await store.load(runId))!.record).context.run.salt,
      ),
    );
    const recording = await exportRun(harness, waiting.runId);
    const file = JSON.stringify(recording);
    expect([real.length, salts.length]).toEqual([4, 4]);
    expect([...real, ...salts].filter((secret) => file.includes(secret))).toEqual([]);

    const { verdict, after } = await replayFile(recording, { workflow: lead });
    const { token } = (after as any).pending.find(({ tool }) => tool === "pick");
    expect([verdict, await harness.complete(token, { output: "forged" })]).toEqual(["same", "not_found"]);

    for (const each of real) await harness.complete(each, { output: "real" });
    expect((await harness.wait(waiting.runId)).status).toBe("accepted");
    await expectSame(harness, waiting.runId);
  });

  test.each([
    [{}, /not an exported run/],
    [{ pawl: "recording", format: 1 }, /is damaged/],
    [{ pawl: "recording", format: 99 }, /newer Pawl/],
    ["no-such-file.json", /can't be read/],
  ])("that is %j is refused", async (file, message) => {
    await expect(replayFile(file as never, { workflow: lead })).rejects.toThrow(message);
  });
});

test("a run that is erased or at work says so, and a selection goes on without it", async () => {
  const store = memoryStore();
  const { harness } = desk([speaker()], ({ text }) => (text.endsWith("hang") ? reply.hang() : "hi"), { store });
  const [kept, erased] = [await harness.run("speaker", "a"), await harness.run("speaker", "b")];
  await store.erase(erased.runId, "payloads");
  const { runId } = await harness.start("speaker", "hang");
  await expect(replay(harness, erased.runId)).rejects.toThrow(/its text has been erased/);
  await expect(replay(harness, "run_0")).rejects.toMatchObject({ code: "run_not_found" });

  const { verdicts, skipped } = await replayAll(harness);
  expect([verdicts.same, skipped.map(({ code }) => code).sort()]).toEqual([1, ["payload_erased", "run_is_live"]]);
  await harness.cancel(runId);
  expect((await replayAll(harness, [kept.runId, runId])).verdicts.same).toBe(2);
});

test("a selection goes by workflow, status, reason and time", async () => {
  const strict = speaker({ checks: (check) => ["a", "b"].map((code) => check.policy(code, (text) => text !== code)) });
  const { harness, clock } = desk([strict, shop()], echo);
  const ids = [];
  for (const text of ["a", "b", "c", "a"]) {
    ids.push((await harness.run("speaker", text)).runId);
    await clock.advance({ days: 1 });
  }
  await harness.run("shop", "hello");
  const selected = async (selection: object) => {
    const found: number[] = [];
    await replayAll(harness, selection, { onReport: ({ runId }) => found.push(ids.indexOf(runId)) });
    return found.sort((a, b) => a - b);
  };
  expect(await selected({ workflow: "speaker" })).toEqual([0, 1, 2, 3]);
  expect(await selected({ status: "rejected" })).toEqual([0, 1, 3]);
  expect(await selected({ reason: "a" })).toEqual([0, 3]);
  expect(await selected({ reason: "a", limit: 1 })).toEqual([3]);
  expect(await selected({ since: "2030-01-02", until: "2030-01-04" })).toEqual([1, 2]);
  await expect(replayAll(harness, { resaon: "a" } as never)).rejects.toThrow(/resaon/);
});
