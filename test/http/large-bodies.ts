// Posts the worst bodies that the limits admit to every endpoint that takes one, and prints a line of JSON for each.
// A test runs it under a small heap, and bench/bodies.ts shows its times.
import { createHarness, memoryStore, type Schema, type Store, tool, workflow } from "pawl";
import { chatInput, createHandler } from "pawl/http";
import { reply, scriptedModel } from "pawl/testing";
import { z } from "zod";
import { startStudio } from "../../visualizer/server.ts";

export interface Posted {
  name: string;
  wanted: number;
  status: number;
  /** The size of the response. */
  bytes: number;
  /** The size of the longest text that the request had stored, apart from copies of the body. */
  storedBytes: number;
  /** CPU time, for `JSON.parse` alone and for the request with all that it set going. */
  parseMs: number;
  answerMs: number;
}

const ROOM = 2 ** 20 - 1_000;

const listOf = (item: string): string => `[${`${item},`.repeat(ROOM / (item.length + 1) - 1)}${item}]`;

function keysTo(value: string): string {
  const count = Math.floor(ROOM / (value.length + 8));
  return `{${Array.from({ length: count }, (_, at) => `"${at.toString(36).padStart(4, "k")}":${value}`).join(",")}}`;
}

function treeOf(depth: number, leaf: string, join: (child: string) => string): string {
  return depth === 0 ? leaf : join(treeOf(depth - 1, leaf, join));
}

const row = z.object({ a: z.string(), b: z.string(), c: z.string(), d: z.string() });
const kinds = z.union(["a", "b", "c", "d", "e", "f"].map((name) => z.object({ [name]: z.string(), rest: row })));
const nested: z.ZodType = z.lazy(() => z.union([z.string(), z.array(nested)]));
const branch: z.ZodType = z.lazy(() => row.extend({ l: branch.optional(), r: branch.optional() }));
const twin: z.ZodType = z.lazy(() => z.union([z.object({ n: twin, a: row }), z.object({ n: twin, b: row })]));

/** A schema, and the worst value for it. */
const MISFITS: Record<string, [z.ZodType, () => string]> = {
  "empty rows": [z.array(row), () => listOf("{}")],
  "failed bounds": [z.array(z.number().min(5).multipleOf(2).gt(3)), () => listOf("1")],
  "failed refinements": [z.array(z.number().refine(() => false)), () => listOf("1")],
  "failed async refinements": [z.array(z.number().refine(async () => false)), () => listOf("1")],
  "many short lists of those": [z.array(z.array(z.number().refine(async () => false))), () => listOf("[1,1,1,1,1,1]")],
  unions: [z.array(kinds), () => listOf("{}")],
  "a tuple's rest": [z.tuple([z.string()], row), () => listOf("{}")],
  "a record's values": [z.record(z.string(), row), () => keysTo("{}")],
  "a record's keys": [z.record(z.email(), z.number()), () => keysTo("1")],
  "unknown keys": [z.strictObject({}), () => keysTo("1")],
  "a catch-all": [z.object({}).catchall(row), () => keysTo("{}")],
  "one long key": [z.record(z.string(), z.array(row)), () => `{"${"k".repeat(ROOM - 999)}":[${"{},".repeat(300)}{}]}`],
  "a tree of unions": [nested, () => treeOf(6, "1", (child) => `[${Array(8).fill(child).join(",")}]`)],
  "a tree of objects": [branch, () => treeOf(16, "{}", (child) => `{"l":${child},"r":${child}}`)],
  "unions 90 deep": [twin, () => treeOf(90, "{}", (child) => `{"n":${child}}`)],
  "a pipe": [z.preprocess((value) => value, z.array(row).optional()), () => listOf("{}")],
};

/** What no endpoint takes, whatever its schema. */
const MALFORMED: Record<string, () => string> = {
  "a list": () => listOf("{}"),
  "many keys": () => keysTo("1"),
  "deep lists": () => "[".repeat(ROOM / 2) + "]".repeat(ROOM / 2),
  "deep objects": () => `${'{"a":'.repeat(ROOM / 6)}1${"}".repeat(ROOM / 6)}`,
  "a long number": () => `{"a":${"1".repeat(ROOM)}}`,
  "many long numbers": () => listOf("1.000000000000001e300"),
  "a long key": () => `{"${"k".repeat(ROOM)}":1}`,
};

const jsonRow = { type: "object", required: ["a", "b", "c", "d"] };
const inField = (value: object): Record<string, unknown> => ({ type: "object", properties: { value } });
const gated = (input: Schema | Record<string, unknown>) => tool({ input, risk: "write", run: () => "done" });
const rows = z.object({ value: z.array(row).optional() });

/** A tool, and the worst arguments for it. */
const REVISED = {
  zod: [gated(rows), () => listOf("{}")],
  sdk: [{ inputSchema: rows, execute: () => "done" }, () => listOf("{}")],
  jsonItems: [gated(inField({ items: { anyOf: [jsonRow, jsonRow, jsonRow] } })), () => listOf("{}")],
  jsonKeys: [gated(inField({ additionalProperties: jsonRow })), () => keysTo("{}")],
  jsonNoKeys: [gated(inField({ additionalProperties: false })), () => keysTo("1")],
} as const;

let storedBytes = 0;
const memory = memoryStore();
const store: Store = {
  ...memory,
  commit(commit) {
    const texts = [commit.record, commit.events, ...commit.payloads.map(([, text]) => text)];
    for (const { length } of texts) if (length < ROOM * 0.7) storedBytes = Math.max(storedBytes, length);
    return memory.commit(commit);
  },
};

const wire = tool({ input: z.object({}), risk: "write", run: () => Promise.reject(new Error("Connection reset")) });
const tools = { wire, ...Object.fromEntries(Object.entries(REVISED).map(([name, [each]]) => [name, each])) };
const harness = createHarness({
  workflows: [
    workflow({ id: "chat", input: chatInput, prompt: (messages) => messages }),
    workflow({ id: "call", input: z.string(), prompt: (name) => name, tools, risks: { sdk: "write" } }),
    ...Object.values(MISFITS).map(([input], at) => workflow({ id: `misfit${at}`, input, prompt: () => "Hi" })),
  ],
  model: scriptedModel(({ prompt, text }) => (prompt.at(-1)?.role === "tool" ? "Done." : reply.call(text.trim(), {}))),
  store,
  approver: ({ tool: name }) => (name === "wire" ? "approve" : "pending"),
});
const handler = createHandler(harness, { authenticate: () => ({ actor: "admin", roles: ["admin", "approver"] }) });
const studio = await startStudio(harness);

function send(path: string, body: string): Promise<Response> {
  const { origin, hash } = new URL(studio.url);
  const headers = { "content-type": "application/json", authorization: `Bearer ${hash.slice("#token=".length)}` };
  // The studio is in this process. Its idle timer may be overdue after a long request, and cut a connection that is reused.
  const request = new Request(origin + path, { method: "POST", headers: { ...headers, connection: "close" }, body });
  return path.startsWith("/api/") ? fetch(request) : handler(request);
}

async function cpuMs(work: () => unknown): Promise<number> {
  const before = process.cpuUsage();
  await work();
  const { user, system } = process.cpuUsage(before);
  return Math.round((user + system) / 1_000);
}

async function post(
  name: string,
  path: string,
  body: string,
  wanted: number,
  runId?: string,
  isParsed = true,
): Promise<void> {
  const posted = { name, wanted, status: 0, bytes: 0, parseMs: await cpuMs(() => isParsed && JSON.parse(body)) };
  storedBytes = 0;
  const answerMs = await cpuMs(async () => {
    const response = await send(path, body);
    Object.assign(posted, { status: response.status, bytes: (await response.text()).length });
    if (runId) await harness.wait(runId);
  });
  console.log(JSON.stringify({ ...posted, storedBytes, answerMs } satisfies Posted));
}

const waiting = await harness.run("call", "zod");
const [open] = await harness.approvals.list();
const studioPath = `/api/approvals/${open?.id}`;
const runPaths = ["cancel", "answer", "reconcile"].map((verb) => `/runs/${waiting.runId}/${verb}`);
for (const path of [
  "/once/free",
  "/chat/chat",
  "/workflows/chat/runs",
  `/approvals/${open?.id}/decision`,
  ...runPaths,
  studioPath,
]) {
  for (const [name, make] of Object.entries(MALFORMED))
    await post(`${path.replace(/run_[\w.]+/, "ID")}: ${name}`, path, make(), 400);
}

const chatOf = (messages: string): string => `{"id":"c","messages":${messages}}`;
const partsOf = (part: string): string => chatOf(`[{"id":"m","role":"user","parts":${listOf(part)}}]`);
await post("chat: empty messages", "/chat/chat", chatOf(listOf("{}")), 400);
await post("chat: empty parts", "/chat/chat", partsOf("{}"), 400);
await post("chat: parts of no known type", "/chat/chat", partsOf('{"type":""}'), 422);
await post("chat: files with no media type", "/chat/chat", partsOf('{"type":"file","url":"data:"}'), 422);
const photo = (bytes: number): string => `{"type":"file","url":"data:image/png;base64,${"AB1e23".repeat(bytes / 6)}"}`;
const withPhoto = (rest: string): string => chatOf(`[{"id":"€","role":"user","parts":[${photo(22.9e6)}]},${rest}]`);
await post("chat: a large file, and empty messages", "/chat/chat", withPhoto(listOf("{}").slice(1, -1)), 400);
await post("chat: 23 MB of empty messages", "/chat/chat", chatOf(`[${"{},".repeat(7.6e6)}{}]`), 413, undefined, false);
await post(
  "chat: 23 MB of empty files",
  "/chat/chat",
  chatOf(`[${'{"url":"data:a"},'.repeat(1.35e6)}{}]`),
  413,
  undefined,
  false,
);
await post("chat: the largest file", "/chat/chat", chatOf(`[{"id":"€","role":"user","parts":[${photo(25e6)}]}]`), 200);
// The store is in this heap too.
await harness.threads.erase("c", { actor: "admin" });
await post("answer: a long text", runPaths[1] ?? "", `{"answer":"${"a".repeat(ROOM)}"}`, 400);
await post("answer: a list", runPaths[1] ?? "", `{"answer":${listOf("{}")}}`, 400);
const reviewer = `{"id":"r","roles":${listOf("1")}}`;
await post("studio: roles", studioPath, `{"digest":"d","decision":"approve","reviewer":${reviewer}}`, 400);

for (const [at, [name, [, make]]] of Object.entries(MISFITS).entries())
  await post(`input: ${name}`, `/workflows/misfit${at}/runs`, `{"input":${make()}}`, 422);

for (const [name, [, make]] of Object.entries(REVISED)) {
  const { runId } = await harness.run("call", name);
  const [request] = await harness.approvals.list({ runId });
  const body = `{"digest":"${request?.digest}","decision":"revise","args":{"value":${make()}}}`;
  await post(`revised arguments: ${name}`, `/approvals/${request?.id}/decision`, body, 422, runId);
}

const { runId, unknownWrites } = await harness.run("call", "wire");
const found = `{"callId":"${unknownWrites[0]?.callId}","happened":true,"output":${listOf("{}")}}`;
await post("a reconciliation's output", `/runs/${runId}/reconcile`, found, 200, runId);

await studio.close();
await harness.close();
