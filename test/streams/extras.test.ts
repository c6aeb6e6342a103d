import { tool as sdkTool } from "ai";
import { createHarness, type LanguageModel, memoryStore, type Store, tool, workflow } from "pawl";
import { mcpTools } from "pawl/mcp";
import { reply, scriptedModel } from "pawl/testing";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { connect, definition, said, VERSIONS } from "../mcp/setup.ts";
import { eachStore } from "../support/stores.ts";
import { pacedModel } from "./paced-model.ts";

const include = ["reasoning", "source", "progress"] as const;

async function started(store: Store, model: LanguageModel, options: object = {}) {
  const talk = workflow({ id: "talk", input: z.string(), prompt: (text) => text, stream: true, ...options });
  const harness = createHarness({ workflows: [talk], model, store });
  onTestFinished(() => harness.close());
  const { runId } = await harness.start(talk, "Hello");
  return { harness, runId, stream: harness.stream(runId, { include }) };
}

/** Reads up to and including the first item that is wanted, or to the end. */
async function read(stream: AsyncIterator<any>, isWanted?: (item: any) => boolean) {
  const items: any[] = [];
  for (let next = await stream.next(); !next.done; next = await stream.next()) {
    if (items.push(next.value) && isWanted?.(next.value)) break;
  }
  return items;
}

const next = async (stream: AsyncIterator<any>, wanted: string) =>
  (await read(stream, ({ type }) => type === wanted)).at(-1);
const ofType = (items: any[], wanted: string) => items.filter(({ type }) => type === wanted);
const thought = (delta: string, id = "r") => ({ type: "reasoning-delta", id, delta });
const scanning = () => scriptedModel([reply.call("scan"), "Scanned."]);

function gate() {
  let open!: () => void;
  return { opened: new Promise<void>((resolve) => (open = resolve)), open };
}

eachStore((open) => {
  test("reasoning arrives as it is written, and whole for a reader who comes later", async () => {
    const { model, call } = pacedModel();
    const { harness, runId, stream } = await started(open(), model);
    const { send, say, finish } = await call();
    send(thought("First."));
    const first = await next(stream, "reasoning");
    expect(first).toMatchObject({ text: "First.", offset: 0, provisional: true });
    send(thought("Second.", "r2"));
    expect(await next(stream, "reasoning")).toMatchObject({ text: "\n\nSecond.", offset: 6 });
    say("Hi");
    finish();
    expect(ofType(await read(stream), "reasoning")).toEqual([]);

    const resumed = await read(harness.stream(runId, { include, after: first.cursor }));
    expect(resumed.slice(0, 2)).toMatchObject([{ text: "First.\n\nSecond.", offset: 0 }, { text: "Hi" }]);
    const plain = await read(harness.stream(runId));
    expect(new Set(plain.map(({ type }) => type))).toEqual(new Set(["event", "text", "result"]));
  });

  test("progress is redacted as the audit is, never reaches the model, and is gone once the run has ended", async () => {
    const { opened, open: finish } = gate();
    const scan = tool({
      input: z.object({}),
      risk: "read",
      run: (_, { progress }) => (progress({ to: "ann@example.com", shelf: "seventh" }), opened),
    });
    const hide = (entry: any) => ({ ...entry, output: entry.output && { ...entry.output, shelf: "[hidden]" } });
    const [store, model] = [open(), scanning()];
    const { harness, runId, stream } = await started(store, model, {
      tools: { scan },
      guardrails: { after: { hide } },
    });
    const { value, ...item } = await next(stream, "progress");
    expect([item, value.shelf]).toMatchObject([{ callId: "c1", tool: "scan", provisional: true }, "[hidden]"]);
    expect(await store.text(runId, 0)).toEqual([expect.not.stringMatching(/ann@|seventh/)]);
    finish();
    await read(stream);
    expect(await store.text(runId, 0)).toEqual([]);
    expect(JSON.stringify([await store.payloads(runId), model.calls])).not.toMatch(/ann@|seventh/);
    expect(ofType(await read(harness.stream(runId, { include })), "progress")).toEqual([]);
  });
});

test.each([
  ["a check that repairs", (check: any) => [check.constraint("fine", () => true)]],
  ["a hard check", (check: any) => [check.policy("fine", () => true)]],
])("reasoning is held back under %s", async (_, checks) => {
  const { model, call } = pacedModel();
  const { harness, runId, stream } = await started(memoryStore(), model, { checks });
  const { send, say, finish } = await call();
  send(thought("Swordfish"));
  say("Hi");
  finish();
  for (const items of [await read(stream), await read(harness.stream(runId, { include }))])
    expect([ofType(items, "reasoning"), items.at(-1).result.value]).toEqual([[], "Hi"]);
});

test("a source comes once, and only with a link to the web", async () => {
  const { model, call } = pacedModel();
  const { stream } = await started(memoryStore(), model);
  const { send, say, finish } = await call();
  for (const url of ["https://a.invalid/", "javascript:alert(1)", "https://a.invalid/"])
    send({ type: "source", sourceType: "url", id: "s", url });
  say("Hi");
  finish();
  expect(ofType(await read(stream), "source")).toMatchObject([{ source: { type: "url", url: "https://a.invalid/" } }]);
});

test("a tool that never stops reporting stores a bounded amount, and nothing that it reports fails it", async () => {
  const store = memoryStore();
  let stored = 0;
  const appendText: Store["appendText"] = (runId, chunk) => ((stored += chunk.length), store.appendText(runId, chunk));
  const scan = tool({
    input: z.object({}),
    risk: "read",
    async run(_, { progress }) {
      const circle: any = {};
      circle.self = circle;
      for (const value of [circle, () => {}, undefined, "x".repeat(1e6), ...Array(500).fill("word ".repeat(1_000))]) {
        progress(value);
        await new Promise(setImmediate);
      }
      return "clean";
    },
  });
  const { stream } = await started({ ...store, appendText }, scanning(), { tools: { scan } });
  expect((await read(stream)).findLast(({ event }) => event?.call).event.call.output).toBe("clean");
  expect(stored).toBeGreaterThan(200_000);
  expect(stored).toBeLessThan(280_000);
});

test("an AI SDK tool reports by yielding", async () => {
  const { opened, open } = gate();
  const scan = sdkTool({
    inputSchema: z.object({}),
    async *execute() {
      yield "half";
      await opened;
      yield "whole";
    },
  });
  const { stream } = await started(memoryStore(), scanning(), { tools: { scan }, risks: { scan: "read" } });
  expect(await next(stream, "progress")).toMatchObject({ value: "half" });
  open();
  expect((await read(stream)).find(({ event }) => event?.call).event.call.output).toBe("whole");
});

test.each(VERSIONS)("an MCP tool reports by its progress notifications (%s)", async (version) => {
  const { opened, open } = gate();
  const { client, server } = await connect(version, [definition("scan")]);
  server.answer = async ({ _meta: { progressToken } }) => {
    const params = { progressToken, progress: 1, total: 4, message: "Reading" };
    client.transport!.onmessage!({ jsonrpc: "2.0", method: "notifications/progress", params });
    return opened.then(() => said("done"));
  };
  const tools = await mcpTools(client, { risks: { scan: "read" } });
  const { stream } = await started(memoryStore(), scanning(), { tools });
  expect((await next(stream, "progress")).value).toEqual({ progress: 1, total: 4, message: "Reading" });
  open();
  expect((await read(stream)).at(-1).result.status).toBe("accepted");
});

test("a type of item that does not exist is refused", async () => {
  const { harness, runId } = await started(memoryStore(), scriptedModel(["Hi"]));
  await expect(harness.stream(runId, { include: ["thoughts" as never] }).next()).rejects.toThrow("`include`");
});
