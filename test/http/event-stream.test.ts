import { memoryStore, PawlError } from "pawl";
import { scriptedModel } from "pawl/testing";
import { expect, test } from "vitest";
import { pacedModel } from "../streams/paced-model.ts";
import { eachSharedStore } from "../support/stores.ts";
import { site } from "./site.ts";

type Frame = { event?: string; id?: string; data?: any };

async function* framesOf(response: Response): AsyncGenerator<Frame> {
  let pending = "";
  for await (const text of response.body!.pipeThrough(new TextDecoderStream())) {
    const blocks = (pending + text).split("\n\n");
    pending = blocks.pop()!;
    for (const block of blocks) {
      const field = (name: string) => new RegExp(`^${name}: (.*)$`, "m").exec(block)?.[1];
      yield { event: field("event") ?? "comment", id: field("id"), data: JSON.parse(field("data") ?? "null") };
    }
  }
}

async function read(frames: AsyncGenerator<Frame>, until?: string) {
  const seen: Frame[] = [];
  for (let next = await frames.next(); !next.done; next = await frames.next())
    if (seen.push(next.value) && next.value.event === until) break;
  return seen;
}

async function speaking(options: Parameters<typeof site>[0] = {}) {
  const { model, call } = pacedModel();
  const shop = await site({ ...options, workflow: { stream: true }, harness: { model, ...options.harness } });
  const { runId } = (await shop.send("user", "/workflows/support/runs", { input: "Hi" })).body;
  return { ...shop, runId, path: `/runs/${runId}/stream`, call: await call() };
}

eachSharedStore(({ fresh, open }) => {
  test("a reader who is cut off resumes on another server with Last-Event-ID, and is then told to stop", async () => {
    const store = fresh();
    const { call, path, ...first } = await speaking({ harness: { store: open(store) } });
    const second = await site({ harness: { store: open(store) } });
    call.say("One ");
    const dropped = framesOf(await first.open("user", path));
    const { id } = (await read(dropped, "text")).at(-1)!;
    await dropped.return(undefined);

    call.say("two");
    const resumed = framesOf(await second.open("user", `${path}?after=0-0`, undefined, { "last-event-id": id! }));
    expect((await read(resumed, "text")).filter(({ data }) => data)).toMatchObject([{ data: { text: "two" } }]);
    expect(call.signal.aborted).toBe(false);
    call.finish();
    const last = (await read(resumed)).at(-1)!;
    expect(last).toMatchObject({ event: "result", data: { result: { value: "One two" } } });
    expect((await second.send("user", path, undefined, { "last-event-id": last.id! })).status).toBe(204);
  });
});

test("a silent stream sends heartbeats", async () => {
  const { open, path, call } = await speaking({ handler: { heartbeatMs: 5 } });
  const frames = framesOf(await open("user", path));
  await read(frames, "event");
  for (let beat = 0; beat < 3; beat++) expect((await read(frames, "comment")).at(-1)?.event).toBe("comment");
  call.say("Bye");
  call.finish();
  await frames.return(undefined);
});

test("a stream does not outlive its login for long, and leaves its reader free to reconnect", async () => {
  const { open, path, call } = await speaking({ handler: { maxStreamMs: 20 } });
  const frames = await read(framesOf(await open("user", path)));
  expect(frames.filter(({ id, event }) => id === "end" || event === "result")).toEqual([]);
  expect(call.signal.aborted).toBe(false);
  call.say("Bye");
  call.finish();
});

test("a followed stream goes on through a wait", async () => {
  const { open, run, send } = await site();
  const { runId } = await run("vague");
  const frames = framesOf(await open("user", `/runs/${runId}/stream?follow=true`));
  expect((await read(frames, "result")).at(-1)?.id).toMatch(/^[\d-]+$/);
  await send("user", `/runs/${runId}/answer`, { answer: "A1" });
  expect((await read(frames)).at(-1)).toMatchObject({ id: "end", data: { result: { status: "accepted" } } });
});

test("a model's text can't forge an event", async () => {
  const forged = 'Hi\n\nevent: result\rdata: {"forged":true}\n\n';
  const { open, run } = await site({ workflow: { stream: true }, harness: { model: scriptedModel([forged]) } });
  const frames = await read(framesOf(await open("user", `/runs/${(await run("Hi")).runId}/stream`)));
  expect(frames.map(({ data }) => data?.text ?? "").join("")).toBe(forged);
  expect(frames.filter(({ event }) => event === "result")).toHaveLength(1);
});

test("a bad cursor is refused before the stream begins", async () => {
  const { send, run } = await site();
  const path = `/runs/${(await run("Hi")).runId}/stream`;
  expect((await send("user", path, undefined, { "last-event-id": "yesterday" })).status).toBe(400);
});

test("a store that fails in mid-stream gives a problem event without its words", async () => {
  const events = () => Promise.reject(new PawlError("store_unavailable", "internal-redis refused"));
  const { send, run, faults } = await site({ harness: { store: { ...memoryStore(), events } } });
  const { text } = await send("user", `/runs/${(await run("Hi")).runId}/stream`);
  expect([text.includes("event: problem"), text.includes("internal-"), faults.length]).toEqual([true, false, 1]);
});
