import { readFileSync } from "node:fs";
import { type Store, type StreamItem, tool } from "pawl";
import { manualClock, reply, scriptedModel } from "pawl/testing";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { restoreRedis, restoreSqlite } from "../format/dumps.ts";
import { openSpecimens, WRITTEN_AT_MS } from "../format/specimens.ts";
import { pacedModel } from "../streams/paced-model.ts";
import { eachSharedStore, eachStore } from "../support/stores.ts";
import { agent, attemptsOf, decide } from "./setup.ts";

const everythingOf = async (store: Store, runId: string) =>
  JSON.stringify([
    await store.load(runId),
    await store.events(runId, 0),
    await store.payloads(runId),
    await store.text(runId, 0),
    await store.inbox({ runId }, { limit: 9 }),
  ]);

async function streamedText(stream: AsyncIterable<StreamItem>) {
  let text = "";
  for await (const item of stream) if (item.type === "text") text += item.text;
  return text;
}

eachStore((open) => {
  test("retention leaves none of a run's text, in the store or in its history", async () => {
    const [store, clock] = [open(), manualClock()];
    const chart = tool({ input: z.object({ of: z.string() }), risk: "write", run: () => "Jo Bloggs has gout" });
    const model = scriptedModel([
      reply.calls(["chart", { of: "Bloggs" }], ["chart", { Bloggs: 1 }]),
      "Bloggs has gout.",
    ]);
    const options = { model, tools: { chart }, instructions: "Mind Bloggs.", stream: true };
    const { harness, run } = agent(options, { store, clock, retention: { payloadsMs: 1 } });
    const { runId } = await decide(harness, (await run("What ails Bloggs?")).runId);
    const { call } = (await harness.history(runId)).find(({ reason }) => reason === "call_succeeded")!;
    expect(call).toMatchObject({ args: { of: "Bloggs" }, output: "Jo Bloggs has gout" });

    await clock.advance(2);
    await harness.work({ once: true });
    const history = await harness.history(runId);
    expect(history.map(({ reason }) => reason)).toContain("call_succeeded");
    expect(JSON.stringify(history) + (await everythingOf(store, runId))).not.toMatch(/Bloggs|gout/);
    const [{ id }] = (await attemptsOf(harness, runId)) as [any];
    await expect(harness.modelCall(runId, id)).rejects.toMatchObject({ code: "payload_erased" });
  });

  test("provisional text goes when its attempt is over, and a reader who was behind still gets all of it", async () => {
    const [store, { model, call }] = [open(), pacedModel()];
    const { harness } = agent({ model, stream: true }, { store });
    const { runId } = await harness.start("agent", "Talk");
    const { say, finish } = await call();
    say("First. ");
    let cursor: string | undefined;
    for await (const item of harness.stream(runId)) {
      cursor = item.cursor;
      if (item.type === "text") break;
    }
    expect(await store.text(runId, 0)).toHaveLength(1);
    for (let word = 0; word < 4_000; word++) say("word");
    finish();
    await harness.wait(runId);
    expect(await store.text(runId, 0)).toEqual([]);
    expect(await streamedText(harness.stream(runId, { after: cursor }))).toBe("word".repeat(4_000));
  });

  test("a worker that has not heard of a cancellation leaves no text behind", async () => {
    const [store, { model, call }] = [open(), pacedModel()];
    const options = { store, clock: manualClock() };
    const { harness } = agent({ model, stream: true }, options);
    const { runId } = await harness.start("agent", "Talk");
    const { say, finish } = await call();
    say("Before");
    await expect.poll(() => store.text(runId, 0)).toHaveLength(1);
    await agent({ model }, options).harness.cancel(runId);
    say("After");
    finish();
    await harness.close();
    expect(await store.text(runId, 0)).toEqual([]);
  });
});

test.each([
  ["under an output limit", { maxOutputTokens: 100 }, "reply_cut_off", 20_000],
  ["without one", {}, "reply_malformed", 8 * 2 ** 20 + 100_000],
])("a stream without end is stopped %s, and little of it is ever stored", async (_, settings, code, most) => {
  const delta = "x".repeat("maxOutputTokens" in settings ? 10 : 50_000);
  const pull = (controller: ReadableStreamDefaultController) =>
    controller.enqueue({ type: "text-delta", id: "0", delta });
  const model = { ...scriptedModel([]), doStream: async () => ({ stream: new ReadableStream({ pull }) }) };
  const { store, harness, run } = agent({ model, settings, stream: true, budget: { regenerations: 0 } });
  let stored = 0;
  const { appendText } = store;
  store.appendText = (runId, chunk) => ((stored += JSON.parse(chunk).text.length), appendText(runId, chunk));
  const result = await run();
  expect(result).toMatchObject({ status: "failed", reason: { code } });
  expect(stored).toBeGreaterThan(0);
  expect(stored).toBeLessThan(most);
  expect(await store.text(result.runId, 0)).toEqual([]);
  expect(await streamedText(harness.stream(result.runId))).toBe("");
});

test("a cursor from 0.1.0, which counted chunks, gives no text twice", async () => {
  const { harness, run } = agent({ model: scriptedModel(["Good morning"]), stream: true });
  const { runId } = await run();
  const opened = (await harness.history(runId)).findIndex(({ to }) => to === "invoking") + 1;
  expect(await streamedText(harness.stream(runId, { after: `${opened}-0` }))).toBe("Good morning");
  expect(await streamedText(harness.stream(runId, { after: `${opened}-1` }))).toBe("");
});

eachSharedStore(({ fresh, open }, kind) => {
  const fileOf = (name: string) => readFileSync(new URL(`../fixtures/format-1/${name}`, import.meta.url), "utf8");
  const lines = fileOf(`${kind}.expected.jsonl`).trim().split("\n");
  const runs = Object.fromEntries(lines.map((line) => JSON.parse(line)));

  async function restored() {
    const where = fresh();
    if (where.kind === "sqlite") restoreSqlite(where.path, fileOf("sqlite.sql"));
    if (where.kind === "redis") await restoreRedis(where.url, where.prefix, fileOf("redis.jsonl"));
    const [store, clock] = [open(where), manualClock(WRITTEN_AT_MS + 10)];
    const app = openSpecimens(store, clock, false, { retention: { payloadsMs: 1 } });
    onTestFinished(() => app.harness.close());
    return { ...app, store, clock };
  }

  test("retention clears the audit copies of a format 1 run, also of one that went on in format 2", async () => {
    const { harness, store, clock } = await restored();
    const resumed = runs.unknownWrite;
    await harness.reconcile(resumed.runId, { callId: resumed.view.unknownWrites[0].callId, happened: true });
    await harness.wait(resumed.runId);
    const runIds = [runs.finishedWrite.runId, resumed.runId];
    const before = await Promise.all(runIds.map((runId) => harness.history(runId)));
    expect(JSON.stringify(before)).toMatch(/finishedWrite.*paid.*unknownWrite/);

    await clock.advance(2);
    await harness.work({ once: true });
    for (const [at, runId] of runIds.entries()) {
      expect(await everythingOf(store, runId)).not.toMatch(/finishedWrite|paid|unknownWrite|connection was cut/);
      const bare = before[at]!.map((event) => ({
        ...event,
        call: event.call && { ...event.call, args: undefined, output: undefined },
      }));
      expect(await harness.history(runId)).toEqual(bare);
    }
  });

  test("it also clears those of a run whose payloads 0.1.0 had erased", async () => {
    const { runId } = runs.payloadsErased;
    // That specimen called no tool, so its first event is given the copy that one would have left.
    const { harness, store } = await restored();
    const [first] = await store.events(runId, 0);
    const call = { id: "c1", toolCallId: "1", tool: "pay", status: "succeeded", output: "gout", refs: { args: "a" } };
    await store.rewriteLog!(runId, [[0, first!.replace("[{", `[{"cl":${JSON.stringify(call)},`)]]);
    expect(JSON.stringify(await harness.history(runId))).not.toContain("gout");
    expect(await everythingOf(store, runId)).toContain("gout");
    await harness.work({ once: true });
    expect(await everythingOf(store, runId)).not.toContain("gout");
    expect(await store.ended("payloads", WRITTEN_AT_MS, 99)).toEqual([]);
  });

  test("a format 1 run goes on with its earlier turn after a recorded break, and says which calls it can't show", async () => {
    const { harness, approve } = await restored();
    const { runId } = runs.gatedWrite;
    await approve(runId);
    await harness.wait(runId);
    const [old, next] = (await attemptsOf(harness, runId)) as [any, any];
    await expect(harness.modelCall(runId, old.id)).rejects.toMatchObject({ code: "not_recorded" });
    const call = await harness.modelCall(runId, next.id);
    expect([call.break, call.messages.map(({ role }) => role)]).toEqual([
      ["upgrade"],
      ["system", "user", "assistant", "tool"],
    ]);
  });
});
