import { expect, test } from "vitest";
import { breaksOf, callsOf } from "../conversation/setup.ts";
import { eachStore } from "../support/stores.ts";
import { CUSTOMER, desk } from "./setup.ts";

eachStore((open) => {
  test("erasing a run takes its turn out of the thread, also for a process that has read it", async () => {
    const first = desk({ store: open() });
    const { runId } = await first.say("My diagnosis");
    const second = await first.say("Two");
    await first.another().harness.erase(runId);
    const third = await first.say("Three");
    expect(first.lines()).toEqual(["user: Two", "assistant: Re: Two", "user: Three"]);
    expect(await breaksOf(first.harness, third.runId)).toEqual(["thread"]);
    expect(JSON.stringify(await callsOf(first.harness, second.runId))).not.toContain("diagnosis");
  });

  test("erasing a customer removes their runs and threads, and leaves what is live or another's", async () => {
    const { say, harness, lines } = desk({ store: open() });
    await say("One");
    await say("Alone", { thread: undefined });
    await say("Two", { thread: "open" });
    const { runId } = await say("refund A", { thread: "open" });
    await say("Theirs", { actor: "u2" });
    expect(await harness.erase(CUSTOMER)).toEqual({ erased: 3, live: [runId] });
    expect((await harness.threads.list()).map(({ id, actor }) => `${actor} ${id}`).sort()).toEqual([
      "u1 open",
      "u2 c42",
    ]);
    await harness.cancel(runId);
    expect(await harness.erase(CUSTOMER)).toEqual({ erased: 1, live: [] });
    expect([await harness.threads.list(CUSTOMER), await harness.runs.list(CUSTOMER)]).toEqual([[], []]);
    await say("Again");
    expect(lines()).toEqual(["user: Again"]);
  });

  test("retention counts from a thread's last turn, and spares one that waits", async () => {
    const { say, harness, clock, lines, store, request } = desk({
      store: open(),
      retention: { payloadsMs: 1_000, eventsMs: 5_000 },
    });
    const sweep = async (ms: number) => (await clock.advance(ms), harness.work({ once: true }));
    const { runId } = await say("wire A");
    await say("refund B", { thread: "open" });
    await sweep(900);
    await say("Two");
    await sweep(900);
    await say("Three");
    expect(lines()[0]).toBe("user: wire A");

    await sweep(1_000);
    expect([await store.payloads(runId), await harness.threads.messages("c42", CUSTOMER)]).toEqual([{}, []]);
    expect(await harness.threads.list()).toMatchObject([{ id: "open" }]);
    expect(await harness.history(runId)).not.toEqual([]);
    await sweep(4_000);
    expect([await harness.runs.list(), await request()]).toMatchObject([[{ status: "waiting" }], { tool: "refund" }]);
    expect(await store.threads!.list({}, { limit: 9 })).toHaveLength(1);
  });
});

test("a thread whose text has expired starts afresh, and still knows its writes", async () => {
  const { say, harness, clock, lines, request } = desk({ retention: { payloadsMs: 1_000 } });
  await say("wire A");
  await clock.advance(1_000);
  await harness.work({ once: true });
  await say("wire A");
  expect([lines(), (await request()).duplicateOf]).toEqual([["user: wire A"], expect.any(String)]);
  expect(await harness.threads.list()).toHaveLength(1);
});

test("a thread's own head and log hold nothing that was said", async () => {
  const { say, commits, decide, harness } = desk();
  const { runId } = await say("refund SECRET");
  await say("SECRET");
  await decide(runId, "reject", { note: "SECRET" });
  await harness.wait(runId);
  expect(JSON.stringify(commits.map(({ thread }) => thread))).toMatch(/^(?!.*SECRET).*write/);
});

test("an actor that is undefined does not widen an erasure to the tenant", async () => {
  const { say, harness } = desk();
  await say("One");
  for (const target of [{}, { tenant: "acme", actor: undefined }])
    await expect(harness.erase(target)).rejects.toMatchObject({ code: "invalid_argument" });
  expect(await harness.erase({ actor: "u1" })).toEqual({ erased: 0, live: [] });
});
