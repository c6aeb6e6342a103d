import { createHarness, memoryStore } from "pawl";
import { reply, scriptedModel } from "pawl/testing";
import { expect, test } from "vitest";
import { windowIn } from "../../transport/failures/size-complaints.ts";
import { asPrompt, callsOf } from "../conversation/setup.ts";
import { rig, ruling } from "../loop/rig.ts";
import { eachStore } from "../support/stores.ts";
import { agent, byTurn, isSummary, pageOf, reader, till } from "./setup.ts";
import { windowed } from "./windowed.ts";

const LONG = { budget: { modelCalls: 300, toolCalls: 300, tokens: 20_000_000 } };
const knowing = (window: number) => Object.assign(() => 0, { contextWindow: () => window });
const TOO_LARGE = reply.httpError(413);

test.each([
  ["is known", {}, knowing(32_000), 0],
  ["is known, and tokens are short", { bytesPerToken: 3 }, knowing(32_000), 0],
  ["is named in a refusal", {}, undefined, 1],
  ["is never named", { isTelling: false }, undefined, 1],
  ["is never named, and tokens are short", { isTelling: false, bytesPerToken: 3 }, undefined, 1],
])("150 turns of 8 KB fit a window of 32,000 tokens that %s", async (_, options, price, overflows) => {
  let turn = 0;
  const { model, seen } = await windowed(() => {
    if (++turn === 3 || turn === 140) return { name: "refund", input: { order: "A-17" } };
    return turn > 150 ? "Done." : { name: "read", input: { n: turn } };
  }, options);
  const { refund, paid } = till();
  const flow = agent("long", model, { read: reader(), refund }, LONG);
  const repeats: unknown[] = [];
  const approver = ({ duplicateOf }: any) => (duplicateOf ? (repeats.push(duplicateOf), "deny") : "approve");
  const result = await createHarness({ workflows: [flow], store: memoryStore(), approver, price }).run(
    flow,
    "The task.",
  );

  expect([result.status, result.usage.modelCalls, seen.faults]).toEqual(["accepted", seen.requests, []]);
  expect([seen.overflows, paid, repeats]).toEqual([overflows, ["A-17"], ["c3"]]);
  expect(seen.summaries).toBeGreaterThan(0);
  expect(seen.breaks * 6).toBeLessThanOrEqual(seen.requests);
  for (const kept of ["The task.", "Refund 1 made.", pageOf(150, 8_192)]) expect(seen.last).toContain(kept);
  expect(JSON.stringify(result.messages)).toContain(pageOf(1, 8_192));
});

test.each([
  ["known", knowing(32_000), {}, 400_000],
  ["unknown", undefined, { isTelling: false }, 400_000],
  ["unknown, and so is the budget", undefined, {}, 4_000_000],
])(
  "one result that is larger than the window (%s) is cut, and can be read to its end",
  async (_, price, options, bytes) => {
    const { model, seen } = await windowed((request) => {
      const [, id] = /with the id \\"([\w-]+)/.exec(request) ?? [];
      if (request.includes("end of 1.")) return "Done.";
      return id ? { name: "pawl_recall", input: { id, offset: bytes - 100 } } : { name: "read", input: { n: 1 } };
    }, options);
    const flow = agent("long", model, { read: reader(bytes) });
    const harness = createHarness({ workflows: [flow], store: memoryStore(), price });
    const { status, runId } = await harness.run(flow, "Read.");
    expect([status, seen.faults]).toEqual(["accepted", []]);
    expect(seen.overflows).toBeLessThanOrEqual(price ? 0 : 2);
    expect(JSON.stringify(await harness.history(runId))).not.toContain("lorem");
  },
);

/** Reads so many pages, and then answers. */
function loop(pages: number, more: object = {}, summary = () => "A summary.", bytes = 2_000) {
  let turn = 0;
  const model = scriptedModel((call) =>
    isSummary(call) ? summary() : ++turn > pages ? "Done." : reply.call("read", { n: turn }),
  );
  return { model, flow: agent("long", model, { read: reader(bytes) }, { ...LONG, ...more }) };
}

test("stubs come before any summary, and each request reads back as it was sent", async () => {
  const { flow, model } = loop(60, { compaction: { atTokens: 4_000 } });
  const { run, harness, path } = rig(flow);
  const result = await run();
  const edges = (await path(result)).filter((edge) => ["compact", "consultSummariser"].includes(edge));
  expect(edges[0]).toBe("compact");
  expect(edges).toContain("consultSummariser");
  const stored = await callsOf(harness, result.runId);
  expect(JSON.stringify(stored.map(({ messages }) => asPrompt(messages)))).toBe(
    JSON.stringify(model.calls.map(({ prompt }) => prompt)),
  );
  expect(stored.filter((call) => call.break?.includes("compaction"))).toHaveLength(edges.length);
  expect(Math.max(...model.calls.map((call) => (isSummary(call) ? 0 : call.text.length)))).toBeLessThan(16_000);
});

test("it starts at an eighth of the `tokens` budget, and `false` turns it off", async () => {
  const longest = async (more: object) => {
    const { flow, model } = loop(12, { budget: { tokens: 40_000 }, ...more });
    await rig(flow).run();
    return Math.max(...model.calls.map(({ text }) => text.length));
  };
  expect(await longest({})).toBeLessThan(20_000);
  expect(await longest({ compaction: false })).toBeGreaterThan(20_000);
});

test("one that would free little is not made", async () => {
  const { flow } = loop(10, { compaction: { atTokens: 1_000 }, instructions: "Be thorough. ".repeat(8_000) });
  const { run, path } = rig(flow);
  expect((await path(await run())).join()).not.toMatch(/compact|Summariser/);
});

test("with nothing to compact, a request that is too large is prepared again, or fails", async () => {
  const context = (_: string, { reason }: any) => ({ id: reason ? "small" : "large", data: reason?.code });
  const prompt = (_: string, scope: any) => `Go, ${scope.context}.`;
  const prepared = rig(agent("a", scriptedModel([TOO_LARGE, "Done."]), undefined, { context, prompt }));
  expect(await prepared.path(await prepared.run())).toContain("reprepare");
  const plain = await rig(agent("b", byTurn(reply.call("read", { n: 1 }), TOO_LARGE), { read: reader(50) })).run();
  expect(plain).toMatchObject({ reason: { code: "request_too_large" }, usage: { modelCalls: 2 } });
});

test("a spent `compactions` line ends a run only when its request can't be sent", async () => {
  const budget = { ...LONG.budget, compactions: 1 };
  expect((await rig(loop(30, { budget, compaction: { atTokens: 3_000 } }).flow).run()).status).toBe("accepted");
  const { reason } = (await rig(loop(30, { budget }).flow, [], { price: knowing(4_000) }).run()) as any;
  expect(reason).toMatchObject({ exhausted: "compactions", message: expect.stringContaining("`budget.compactions`") });
});

test.each([
  ["nothing", () => ""],
  ["a refusal", reply.refusal],
  ["far too much", () => "Words. ".repeat(20_000)],
  [
    "that its request is too large, once",
    (
      (count) => () =>
        count++ ? "A summary." : TOO_LARGE
    )(0),
  ],
  [
    "an outage, once",
    (
      (count) => () =>
        count++ ? "A summary." : reply.httpError(503)
    )(0),
  ],
])("a run goes on when its summariser gives %s", async (_, summary: any) => {
  const { flow, model } = loop(60, { compaction: { atTokens: 4_000 } }, summary);
  const { run, skipAhead } = rig(flow);
  expect((await skipAhead(run())).status).toBe("accepted");
  expect(model.calls.at(-1)!.text).toContain("Earlier messages were left out");
  expect(model.calls.at(-1)!.text.length).toBeLessThan(16_000);
});

eachStore((open) => {
  test("another process goes on from a compacted conversation, with its steering message word for word", async () => {
    let turn = 0;
    const model = scriptedModel((call) => {
      if (isSummary(call)) return "A summary.";
      if (++turn === 2 || turn === 50) return reply.call("refund", { order: `A${turn}` });
      return turn > 50 ? "Done." : reply.call("read", { n: turn });
    });
    const flow = agent(
      "long",
      model,
      { read: reader(2_000), refund: till().refund },
      { ...LONG, compaction: { atTokens: 4_000 } },
    );
    const first = rig(flow, [], { store: open() });
    const { runId } = await first.run();
    await first.harness.steer(runId, "Leave the tests alone.");
    await first.harness.wait(runId);
    const before = model.calls.at(-1)!.text;
    const { harness, request } = rig(flow, [], { store: first.store });
    await harness.approvals.decide((await request()).id, ruling(await request()));
    expect((await harness.wait(runId)).status).toBe("accepted");
    expect(model.calls.at(-1)!.text.startsWith(before)).toBe(true);
    expect(before).toMatch(/A summary\.[^]*Leave the tests alone\./);
  });

  test("erasing a turn removes each summary that covers it, from the store too", async () => {
    const model = scriptedModel((call) =>
      isSummary(call) ? `They said ${/PIN \d+/.exec(call.text)?.[0]}.` : "Noted.",
    );
    const { run, harness, store } = rig(agent("chat", model, undefined, { compaction: { atTokens: 1_500 } }), [], {
      store: open(),
    });
    const ids: string[] = [];
    const say = async (text: string) => ids.push((await run(text.padEnd(600, " and so on"), { thread: "t" })).runId);
    await say("My PIN 4711");
    for (let turn = 0; turn < 24; turn++) await say(`Turn ${turn}`);
    expect(model.calls.at(-1)!.text).toContain("They said PIN 4711.");
    await harness.erase(ids[0]!);
    const sent = model.calls.length;
    await say("Go on");
    const stored = await Promise.all(ids.map((runId) => store.payloads(runId)));
    expect(JSON.stringify([stored, model.calls.slice(sent).map(({ text }) => text)])).not.toContain("4711");
    expect(model.calls.at(-1)!.text).toMatch(/They said undefined[^]*Turn 23/);
    expect(await harness.threads.messages("t")).toHaveLength(50);
  });
});

test.each([knowing(8_000), undefined])(
  "a long chat is compacted rarely, across turns and processes (%#)",
  async (price) => {
    let next: any;
    const { model, seen } = await windowed(() => [next ?? "Answered. ".repeat(30), (next = undefined)][0], {
      window: 8_000,
    });
    const { refund, paid } = till();
    const flow = agent("chat", model, { read: reader(2_000), refund });
    const store = memoryStore();
    const harnesses = [0, 1].map(() => createHarness({ workflows: [flow], store, price, approver: () => "approve" }));
    for (let turn = 1; turn <= 80; turn++) {
      next = [2, 78].includes(turn)
        ? { name: "refund", input: { order: "A" } }
        : turn % 2
          ? { name: "read", input: { n: turn } }
          : undefined;
      expect((await harnesses[turn % 2]!.run(flow, `Question ${turn}?`, { thread: "t" })).status).toBe("accepted");
    }
    expect([seen.faults, paid]).toEqual([[], ["A"]]);
    expect(seen.summaries).toBeGreaterThan(1);
    expect(seen.breaks * 6).toBeLessThanOrEqual(seen.requests);
    for (const kept of ["Refund 1 made.", "Question 79?"]) expect(seen.last).toContain(kept);
  },
);

test("a later turn reads again what an earlier one left out", async () => {
  let turn = 0;
  const model = scriptedModel(({ text, prompt }) => {
    if (!text.includes("And page 1?")) return ++turn > 8 ? "Done." : reply.call("read", { n: turn });
    const [, id] = /Page 1:[^[]*\[Cut[^"]*"([\w-]+)"/.exec(text) ?? [];
    return prompt.at(-1)!.role === "tool" ? text.slice(-40) : reply.call("pawl_recall", { id });
  });
  const { run } = rig(agent("chat", model, { read: reader(2_000) }, { compaction: { atTokens: 4_000 } }));
  await run("Read.", { thread: "t" });
  expect(await run("And page 1?", { thread: "t" })).toMatchObject({ value: expect.stringContaining("end of 1.") });
});

test.each([
  ["prompt is too long: 210,000 tokens > 200,000 maximum", 200_000],
  ["This model's maximum context length is 32768 tokens. However, you requested 40192 tokens.", 32_768],
  ["The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).", 1_048_576],
  ["request (9000 tokens) exceeds the available context size (8192 tokens)", 8_192],
  ["Input length 5000 exceeds the maximum input length of 4096", 4_096],
  ["Your input exceeds the context window of this model.", undefined],
])("the window in %j", (words, window) => expect(windowIn(words)).toBe(window));
