import { type BatchInputs, type BatchOptions, createHarness, memoryStore, PawlError, workflow } from "pawl";
import { reply, scriptedModel } from "pawl/testing";
import { expect, test, vi } from "vitest";
import { z } from "zod";
import { deferred, eventually } from "../tools/desk.ts";

const echo = workflow({ id: "echo", input: z.string(), prompt: String });

function open(answer = async (text: string) => reply.text(text), store = memoryStore()) {
  const model = scriptedModel(({ text }) => answer(text));
  const harness = createHarness({ workflows: [echo], model, store });
  async function batch(inputs: BatchInputs<string>, options: Partial<BatchOptions> = {}) {
    const items = [];
    for await (const item of harness.batch(echo, inputs, { key: "batch", ...options })) items.push(item);
    return items;
  }
  return { harness, batch, asked: () => model.calls.map(({ text }) => text) };
}

test("results come in order, only so many run at once, and a repeat runs only what is new", async () => {
  const slow = deferred();
  const { batch, asked } = open(async (text) => (text === "fast" || (await slow.promise), text));
  const unreadable = new Error("Not JSON.");
  const running = batch(["a", "fast", unreadable, "a", "b"], { concurrency: 2 });
  await eventually(asked).toEqual(["a", "fast", "a"]);
  slow.resolve();
  const accepted = (value: string) => ({ result: { value } });
  expect(await running).toMatchObject([
    accepted("a"),
    accepted("fast"),
    { index: 2, error: unreadable },
    accepted("a"),
    accepted("b"),
  ]);
  await batch(["b", "new", "a"]);
  expect(asked().slice(4)).toEqual(["new"]);
});

test("retryFailed forks each failed run once for each call, and later calls give the latest try", async () => {
  let isDown = true;
  const { batch, asked } = open(async (text) => (isDown && text !== "fine" ? reply.httpError(401) : text));
  const inputs = ["fine", "unlucky"];
  const [, first] = await batch(inputs, { retryFailed: true });
  await batch(inputs);
  const [[, second], [, same]] = await Promise.all(
    [1, 2].map(() => batch(inputs, { retryFailed: true })) as [any, any],
  );
  expect([second.result, same.result.runId]).toMatchObject([
    { status: "failed", forkOf: first!.result!.runId },
    second.result.runId,
  ]);
  isDown = false;
  const [, third] = await batch(inputs, { retryFailed: true });
  expect(third!.result).toMatchObject({ status: "accepted", forkOf: second.result.runId });
  for (const retryFailed of [true, false]) expect((await batch(inputs, { retryFailed }))[1]).toEqual(third);
  expect(asked()).toEqual(["fine", "unlucky", "unlucky", "unlucky"]);
});

test("a signal stops it, even while its source is quiet, and a long source is read only a little ahead", async () => {
  const { harness, batch } = open();
  const stop = new AbortController();
  async function* quiet() {
    yield "a";
    stop.abort();
    await new Promise(() => {});
  }
  expect((await batch(quiet(), { signal: stop.signal })).length).toBeLessThanOrEqual(1);

  let read = 0;
  function* endless() {
    for (;;) yield `input ${read++}`;
  }
  const items = harness.batch(echo, endless(), { key: "endless", concurrency: 1 });
  await items.next();
  await eventually(() => read).toBeGreaterThan(60);
  await items.return();
  await harness.close();
  expect(read).toBeLessThan(100);
});

test("what every input would meet ends the batch, after the results before it", async () => {
  const store = memoryStore();
  const { harness, batch } = open(undefined, store);
  async function* breaking() {
    yield "a";
    throw new Error("The file has gone.");
  }
  const seen: unknown[] = [];
  const reading = async () => {
    for await (const { result } of harness.batch(echo, breaking(), { key: "batch" })) seen.push(result?.status);
  };
  await expect(reading()).rejects.toThrow("The file has gone.");
  expect(seen).toEqual(["accepted"]);

  await expect(batch("abc" as never)).rejects.toThrow("must be a list");
  await expect(batch([], { key: undefined })).rejects.toThrow("key");
  store.load = () => Promise.reject(new PawlError("store_closed", "Closed."));
  await expect(batch(["x", "y"])).rejects.toMatchObject({ code: "store_closed" });
});

test("an input that can't be stored gets an error, and the others still run", async () => {
  class Money {}
  const items = await open().batch(["a", { total: new Money() } as never, "b"]);
  expect(items).toMatchObject([{ result: { value: "a" } }, { error: { code: "invalid_argument" } }, { index: 2 }]);
});

test("a signal that has already aborted ends it without a look at its source", async () => {
  const silent = { [Symbol.asyncIterator]: () => ({ next: () => new Promise<never>(() => {}) }) };
  expect(await open().batch(silent, { signal: AbortSignal.abort() })).toEqual([]);
});

test("a batch loads a run no more often than `run` with a key does, whether it is new or done", async () => {
  const store = memoryStore();
  const { harness, batch } = open(undefined, store);
  const load = vi.spyOn(store, "load");
  async function loadsOf(work: () => Promise<unknown>): Promise<number> {
    load.mockClear();
    await work();
    return load.mock.calls.length;
  }
  const [alone, batched] = [() => harness.run(echo, "a", { key: "alone" }), () => batch(["a"])];
  const expected = [await loadsOf(alone), await loadsOf(alone)];
  expect(expected).not.toContain(0);
  expect([await loadsOf(batched), await loadsOf(batched)]).toEqual(expected);
});
