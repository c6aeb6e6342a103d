import { memoryStore, workflow } from "pawl";
import { faultyStore, reply } from "pawl/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { eventually, latch } from "../loop/rig.ts";
import { eachStore } from "../support/stores.ts";
import { CHAT, CUSTOMER, desk, obedient } from "./setup.ts";

/** A model that answers "slow" only once the test lets it. */
function slowly() {
  const gate = latch();
  const script = async (call: any) => (call.text.endsWith("slow") && (await gate.wait()), (obedient as any)(call));
  return { gate, script };
}

eachStore((open) => {
  test("turns that are sent at once from several processes each see all before them", async () => {
    const first = desk({ store: open() });
    const desks = [first, first.another(), first.another()];
    const results = await Promise.all(Array.from({ length: 12 }, (_, at) => desks[at % 3]!.send(`Turn ${at}`)));
    await eventually(async () => expect(await first.harness.runs.list({ status: "accepted" })).toHaveLength(12));
    const sizes = desks.flatMap(({ model }) => model.calls.map(({ prompt }) => prompt.length));
    expect(sizes.sort((a, b) => a - b)).toEqual(results.map((_, at) => 2 * at + 1));
    await first.say("Last");
    const told = (await first.harness.threads.messages("c42", CUSTOMER)).filter(({ role }) => role === "user");
    expect(first.lines().filter((line) => line.startsWith("user"))).toEqual(
      told.map(({ content }) => `user: ${content as string}`),
    );
  });
});

test("one process keeps the order of its calls, and needs no timer for it", async () => {
  const { say, lines, errors } = desk();
  const texts = Array.from({ length: 20 }, (_, at) => `Turn ${at}`);
  await Promise.all(texts.map((text) => say(text)));
  expect([lines().filter((line) => line.startsWith("user")), errors]).toEqual([
    texts.map((text) => `user: ${text}`),
    [],
  ]);
});

test("a run in line holds no room, can be cancelled, and writes nothing while it waits", async () => {
  const { gate, script } = slowly();
  const { send, harness, lines, clock, commits } = desk({ script, concurrency: 2 });
  await send("slow");
  await gate.entered;
  const [second, third] = [await send("Two"), await send("Three")];
  const elsewhere = await send("Hi", { thread: "other" });
  await eventually(async () => expect((await harness.get(elsewhere)).status).toBe("accepted"));
  const before = commits.length;
  await clock.advance(60_000);
  expect([commits.length, (await harness.get(third)).status]).toEqual([before, "running"]);
  await harness.cancel(second);
  gate.release(true);
  await harness.wait(third);
  expect(lines()).toEqual(["user: slow", "assistant: Re: slow", "user: Three"]);
});

test("a run in line ends with its lifetime", async () => {
  const { gate, script } = slowly();
  const first = desk({ script });
  await first.send("slow");
  await gate.entered;
  const { say, skipAhead } = first.another({ flow: { budget: { lifetimeMs: 20_000 } } });
  expect(await skipAhead(say("Two"))).toMatchObject({ status: "failed", reason: { code: "lifetime_exceeded" } });
  gate.release(true);
});

test("a run that resumes gets in line again, and sees what was said meanwhile", async () => {
  const { gate, script } = slowly();
  const { say, send, decide, harness, paid, lines, clock } = desk({ script });
  const { runId } = await say("refund A");
  await send("slow");
  await gate.entered;
  await decide(runId);
  await clock.advance(0);
  expect(paid).toEqual([]);
  gate.release(true);
  expect((await harness.wait(runId)).status).toBe("accepted");
  expect(lines().slice(-3)).toEqual(["user: slow", "assistant: Re: slow", expect.stringContaining("Paid A.")]);
});

test("a backoff keeps the turn", async () => {
  const { say, skipAhead, lines } = desk({ script: [reply.httpError(500), "First", "Second"] });
  await skipAhead(Promise.all([say("One"), say("Two")]));
  expect(lines()).toEqual(["user: One", "assistant: First", "user: Two"]);
});

/** Leaves a turn in mid-call, by a process that is never heard of again. */
async function orphan() {
  const store = memoryStore();
  let isDead = false;
  const mortal = {
    ...store,
    swapLease: (...given: [any, any, any]) => (isDead ? Promise.resolve(true) : store.swapLease(...given)),
  };
  const { gate, script } = slowly();
  const dead = desk({ store: mortal, script });
  const runId = await dead.send("slow");
  await gate.entered;
  isDead = true;
  return { runId, store, gate, next: (options = {}) => dead.another({ store, script: obedient, ...options }) };
}

test("the next turn takes over one whose process has died, with no worker", async () => {
  const { next, gate } = await orphan();
  const { say, skipAhead, lines } = next();
  await skipAhead(say("Two"));
  expect(lines()).toEqual(["user: slow", "assistant: Re: slow", "user: Two"]);
  gate.release(true);
});

test("a parked run lets the thread go on, and has its turn when its workflow is back", async () => {
  const { next, gate, runId } = await orphan();
  const other = workflow({ id: "other", input: z.string(), prompt: (text) => text });
  const without = next({ workflows: [other] });
  expect((await without.skipAhead(without.harness.run(other, "Two", CHAT))).status).toBe("accepted");
  const { harness, skipAhead, lines } = next();
  expect((await skipAhead(harness.wait(runId))).status).toBe("accepted");
  expect(lines()).toEqual(["user: Two", "assistant: Re: Two", "user: slow"]);
  gate.release(true);
});

test("a run that can't be read lets the thread go on, and can be erased with it", async () => {
  const { next, gate, runId, store } = await orphan();
  const load = async (id: string) => {
    const stored = await store.load(id);
    return stored && id === runId ? { ...stored, record: "{" } : stored;
  };
  const { say, skipAhead, harness } = next({ store: { ...store, load } });
  expect((await skipAhead(say("Two"))).status).toBe("accepted");
  await harness.erase(runId);
  expect(await harness.threads.erase("c42", CUSTOMER)).toEqual({ erased: 1, live: [] });
  expect(await harness.threads.list()).toEqual([]);
  gate.release(true);
});

test("a turn whose payloads are damaged is left out of later ones", async () => {
  const first = desk();
  const { runId } = await first.say("One");
  await first.say("Two");
  const payloads = async (id: string, refs?: string[]) => (id === runId ? {} : first.store.payloads(id, refs));
  const { say, lines } = first.another({ store: { ...first.store, payloads } });
  await say("Three");
  expect(lines()).toEqual(["user: Two", "assistant: Re: Two", "user: Three"]);
});

test.each([2, 3])("a commit whose reply is lost changes the thread once (commit %i)", async (number) => {
  const inner = memoryStore();
  let count = 0;
  const commit = async (given: any) => {
    const answer = await inner.commit(given);
    return ++count === number ? Promise.reject(new Error("Connection reset")) : answer;
  };
  const { say, skipAhead, lines } = desk({ store: faultyStore({ ...inner, commit }) });
  await skipAhead(say("One"));
  await say("Two");
  expect(lines()).toEqual(["user: One", "assistant: Re: One", "user: Two"]);
});

test("a line that is full refuses the next turn, and keeps the others", async () => {
  const { gate, script } = slowly();
  const { send, harness } = desk({ script });
  await send("slow");
  await gate.entered;
  for (let turn = 1; turn < 500; turn++) await send("More");
  await expect(send("More")).rejects.toMatchObject({ code: "limit_exceeded" });
  expect(await harness.threads.turns("c42", CUSTOMER)).toHaveLength(500);
  const closed = harness.close();
  gate.release(true);
  await closed;
});
