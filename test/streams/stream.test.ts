import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { createHarness, type LanguageModel, type Store, type StreamItem, tool, workflow } from "pawl";
import { reply, scriptedModel } from "pawl/testing";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { eachSharedStore, eachStore } from "../support/stores.ts";
import { pacedModel } from "./paced-model.ts";

async function started(store: Store, model: LanguageModel, options: object = {}, runOptions = {}) {
  const talk = workflow({ id: "talk", input: z.string(), prompt: (text) => text, stream: true, ...options });
  const harness = createHarness({ workflows: [talk], model, store, approver: () => "pending", leaseMs: 6_000 });
  onTestFinished(() => harness.close());
  return { harness, ...(await harness.start(talk, "Hello", runOptions)) };
}

/** Reads up to and including the first item of a type, or to the end. */
async function read(stream: AsyncIterator<StreamItem>, until?: StreamItem["type"]) {
  const items: StreamItem[] = [];
  for (let next = await stream.next(); !next.done; next = await stream.next()) {
    items.push(next.value);
    if (next.value.type === until) break;
  }
  return items;
}

const textOf = (items: StreamItem[]) => items.map((item) => (item.type === "text" ? item.text : "")).join("");
const eventsOf = (items: StreamItem[]) => items.flatMap((item) => (item.type === "event" ? [item.event] : []));

/** What a reader who honours withdrawals has on the screen. */
function standing(items: StreamItem[]) {
  const withdrawn = items.flatMap((item) => (item.type === "withdrawn" ? [item.attempt] : []));
  return textOf(items.filter((item) => item.type === "text" && !withdrawn.includes(item.attempt)));
}

const polite = { checks: (check: any) => [check.constraint("rude", (text: string) => !text.includes("fool"))] };

eachStore((open) => {
  test("text arrives while the model is still speaking, marked provisional", async () => {
    const { model, call } = pacedModel();
    const { harness, runId } = await started(open(), model);
    const stream = harness.stream(runId);
    (await call()).say("Good ");
    const early = await read(stream, "text");
    expect(early.at(-1)).toMatchObject({ text: "Good ", provisional: true });
    expect((await harness.get(runId)).status).toBe("running");

    (await call()).say("morning");
    (await call()).finish();
    const items = [...early, ...(await read(stream))];
    expect(standing(items)).toBe("Good morning");
    expect(eventsOf(items)).toEqual(await harness.history(runId));
    expect(items.at(-1)).toMatchObject({ type: "result", result: { status: "accepted", value: "Good morning" } });
  });

  test.each([
    [undefined, undefined, ""],
    [undefined, true, "Hi"],
    [true, false, ""],
  ])("with stream %s on the workflow and %s on the run, the text is %j", async (stream, ofRun, text) => {
    const { harness, runId } = await started(open(), scriptedModel(["Hi"]), { stream }, { stream: ofRun });
    expect(textOf(await read(harness.stream(runId)))).toBe(text);
  });

  test("a repair withdraws the first attempt before the second speaks", async () => {
    const { harness, runId } = await started(open(), scriptedModel(["You fool", "Dear reader"]), polite);
    const items = await read(harness.stream(runId));
    const withdrawal = items.findIndex(({ type }) => type === "withdrawn");
    expect(textOf(items.slice(0, withdrawal))).toBe("You fool");
    expect(standing(items)).toBe("Dear reader");
  });

  test("a reply that breaks off is withdrawn", async () => {
    const { model, call } = pacedModel();
    const { harness, runId } = await started(open(), model, { budget: { replays: 0, regenerations: 0 } });
    const stream = harness.stream(runId);
    (await call()).say("The total is 10");
    const early = await read(stream, "text");
    (await call()).breakOff();
    const items = [...early, ...(await read(stream))];
    expect(standing(items)).toBe("");
    expect(items.at(-1)).toMatchObject({ result: { status: "failed", reason: { code: "reply_interrupted" } } });
  });

  test.each([
    ["a hard check", { checks: (check: any) => [check.policy("secret", () => false)] }, "rejected"],
    ["a review check", { checks: (check: any) => [check.policy("big", () => false, { onFail: "review" })] }, "waiting"],
    [
      "a possible waiver",
      { checks: (check: any) => [check.constraint("dull", () => false)], waiver: true, budget: { repairs: 0 } },
      "waiting",
    ],
  ])("text is held back under %s", async (_, options, status) => {
    const { harness, runId } = await started(open(), scriptedModel(["Swordfish"]), options);
    const items = await read(harness.stream(runId));
    expect(JSON.stringify(items)).not.toContain("Swordfish");
    expect(items.at(-1)).toMatchObject({ result: { status } });
  });

  test("resuming from any cursor gives the rest, with nothing lost and nothing standing twice", async () => {
    const { harness, runId } = await started(open(), scriptedModel(["You fool", "Dear reader"]), polite);
    const items = await read(harness.stream(runId));
    for (const [index, { cursor }] of items.slice(0, -1).entries()) {
      const joined = [...items.slice(0, index + 1), ...(await read(harness.stream(runId, { after: cursor })))];
      expect(standing(joined)).toBe("Dear reader");
      expect(eventsOf(joined)).toEqual(eventsOf(items));
      expect(joined.at(-1)?.type).toBe("result");
    }
  });

  test("a stream ends at a wait, unless it follows", async () => {
    const pay = tool({ input: z.object({}), risk: "write", run: () => "paid" });
    const { harness, runId } = await started(open(), scriptedModel([reply.call("pay"), "Paid"]), { tools: { pay } });
    expect((await read(harness.stream(runId))).at(-1)).toMatchObject({ result: { status: "waiting" } });
    const following = harness.stream(runId, { follow: true });
    await read(following, "result");
    const [{ id, digest }] = (await harness.approvals.list({ runId })) as [any];
    await harness.approvals.decide(id, { digest, decision: "approve", reviewer: { id: "r", roles: ["approver"] } });
    const rest = await read(following);
    expect(standing(rest)).toBe("Paid");
    expect(rest.at(-1)).toMatchObject({ result: { status: "accepted" } });
  });

  test("leaving a stream leaves the model call alone, and a cancel stops it and ends every reader", async () => {
    const { model, call, callCount } = pacedModel();
    const { harness, runId } = await started(open(), model);
    const { say, signal } = await call();
    say("One ");
    const leave = new AbortController();
    const first = harness.stream(runId, { signal: leave.signal });
    const seen = await read(first, "text");
    leave.abort();
    await read(first);

    say("two");
    const readers = [harness.stream(runId, { after: seen.at(-1)?.cursor }), harness.stream(runId, { follow: true })];
    expect(textOf(await read(readers[0]!, "text"))).toBe("two");
    expect(signal.aborted).toBe(false);
    await harness.cancel(runId);
    for (const reader of readers) {
      const rest = await read(reader);
      expect(rest.map(({ type }) => type)).toContain("withdrawn");
      expect(rest.at(-1)).toMatchObject({ result: { status: "cancelled" } });
    }
    expect([signal.aborted, callCount()]).toEqual([true, 1]);
  });
});

function inOtherProcess(job: object): AsyncGenerator<StreamItem> {
  const script = fileURLToPath(new URL("other-process.ts", import.meta.url));
  const child = spawn(process.execPath, ["--import", "tsx", script, JSON.stringify(job)], {
    stdio: ["ignore", "pipe", "inherit"],
  });
  onTestFinished(() => void child.kill());
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  return (async function* () {
    for await (const line of lines) yield JSON.parse(line);
  })();
}

eachSharedStore(({ fresh, open }) => {
  test("another process resumes by cursor, and a cancel from a third stops the call and ends both readers", async () => {
    const store = fresh();
    const { model, call } = pacedModel();
    const { harness, runId } = await started(open(store), model);
    const { say, signal } = await call();
    say("One ");
    const dropped = harness.stream(runId);
    const after = (await read(dropped, "text")).at(-1)?.cursor;
    await dropped.return();

    say("two");
    const remote = inOtherProcess({ store, runId, after });
    expect(await read(remote, "text")).toMatchObject([{ text: "two" }]);
    expect(signal.aborted).toBe(false);

    const local = read(harness.stream(runId));
    await read(inOtherProcess({ store, runId, action: "cancel" }));
    for (const items of [await local, await read(remote)]) {
      expect(standing(items)).toBe("");
      expect(items.at(-1)).toMatchObject({ result: { status: "cancelled" } });
    }
    await expect.poll(() => signal.aborted, { timeout: 60_000 }).toBe(true);
  });
});
