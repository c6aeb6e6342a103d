import { tool as sdkTool } from "ai";
import { type Result, ToolFailure, tool } from "pawl";
import { faultyStore, reply } from "pawl/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { latch, rig, ruling } from "../loop/rig.ts";
import { eachStore } from "../support/stores.ts";
import { agent, byTurn, till } from "./setup.ts";

const HOUR = 3_600_000;
const DONE = { output: { url: "https://example.com/1.png" } };
const echo = ({ text }: { text: string }) => text;

function farm(policy: object = {}, options: object = {}, first = reply.call("render", { scene: "sea" }), tools = {}) {
  const tokens: string[] = [];
  const { run = () => {}, ...rest } = policy as any;
  const render = tool({
    input: z.object({ scene: z.string() }),
    output: z.object({ url: z.url() }),
    risk: "write",
    deferred: { expiresInMs: HOUR },
    run: (_, info) => (tokens.push(info.token), run(info)),
    ...(rest as object),
  });
  const flow = agent("studio", byTurn(first, echo), { render, ...tools });
  return { ...rig(flow, [], { approver: () => "approve", ...options }), flow, tokens };
}

const valueOf = (result: Result) => (result.status === "accepted" ? result.value : result.status);

eachStore((open) => {
  test("a run waits on its call with no lease, and another process completes it", async () => {
    const { run, tokens, flow, store, clock } = farm({}, { store: open() });
    const waiting = await run();
    expect(waiting).toMatchObject({ status: "waiting", on: "completion", pending: [{ tool: "render" }], receipts: [] });
    expect((await store.load(waiting.runId))?.lease).toBeNull();
    await clock.advance(HOUR - 1);

    const { harness } = rig(flow, [], { store, clock });
    const answers = await Promise.all([1, 2, 3].map(() => harness.complete(tokens[0]!, DONE)));
    expect(answers.toSorted()).toEqual(["already_completed", "already_completed", "recorded"]);
    const result = await harness.wait(waiting.runId);
    expect(result).toMatchObject({ receipts: [{ output: DONE.output }], usage: { toolCalls: 1, activeMs: 0 } });
    expect(valueOf(result)).toContain("1.png");
    expect(await harness.complete(tokens[0]!, { error: "No." })).toBe("already_completed");
  });
});

test("a token that comes back before `run` has returned counts, whatever `run` then does", async () => {
  const answers: string[] = [];
  const made = farm({
    async run({ token }: any) {
      answers.push(await made.harness.complete(token, DONE));
      throw new ToolFailure("The farm hung up.");
    },
  });
  expect(await made.run()).toMatchObject({ status: "accepted", receipts: [{ output: DONE.output }] });
  expect(answers).toEqual(["recorded"]);
});

test("an early completion is not undone when the reads beside it end", async () => {
  const slow = latch();
  const look = tool({ input: z.object({}), risk: "read", run: slow.wait });
  const { start, harness, tokens } = farm({ risk: "read" }, {}, reply.calls(["render", { scene: "a" }], ["look", {}]), {
    look,
  });
  const runId = await start();
  await slow.entered;
  expect(await harness.complete(tokens[0]!, DONE)).toBe("recorded");
  slow.release(true);
  expect(valueOf(await harness.wait(runId))).toContain("1.png");
});

test.each([
  [{ output: { url: 4 } }, /url/],
  [{}, /either/],
  [null, /either/],
  ["done", /either/],
  [{ ...DONE, error: "Both." }, /either/],
  [{ ...DONE, status: "ok" }, /either/],
  [{ error: 500 }, /text/],
])("the malformed completion %j changes nothing, and the token still works", async (given: any, why) => {
  const { run, harness, tokens, commits } = farm();
  await run();
  const before = commits.length;
  expect(await harness.complete(tokens[0]!, given)).toBe("invalid");
  expect(await harness.defectInCompletion(tokens[0]!, given)).toMatch(why);
  expect(commits).toHaveLength(before);
  expect(await harness.complete(tokens[0]!, DONE)).toBe("recorded");
});

test("a forged token finds nothing and leaves no trace", async () => {
  const { run, harness, tokens } = farm();
  const [{ runId }, other] = [await run("x", { tenant: "acme" }), await run()];
  const history = await harness.history(runId);
  const [token = ""] = tokens;
  const forged = [
    token.slice(0, -1) + (token.endsWith("0") ? "1" : "0"),
    token.replace("_c1_", "_c2_"),
    token.replace(runId, other.runId),
    `${token}0`,
    runId,
    "",
    undefined,
  ];
  for (const each of forged) expect(await harness.complete(each!, DONE)).toBe("not_found");
  expect(await harness.as({ tenant: "rival" }).complete(token, DONE)).toBe("not_found");
  expect(await harness.history(runId)).toEqual(history);
});

test("a token is in no event, audit copy or result, even where the tool and the webhook repeat it", async () => {
  const events: unknown[] = [];
  const { run, harness, tokens } = farm(
    { run: ({ token }: any) => ({ token }) },
    { onEvent: (e: unknown) => events.push(e) },
  );
  const waiting = await run();
  await harness.complete(tokens[0]!, { output: { url: `https://example.com/?callback=${tokens[0]}` } });
  await harness.wait(waiting.runId);
  const told = JSON.stringify([waiting, events, await harness.history(waiting.runId)]);
  expect(told).toContain("example.com");
  expect(told).not.toContain(tokens[0]!.slice(-32));
});

test("an error says that nothing happened, and stops the writes after it", async () => {
  const { refund, paid } = till();
  const calls = reply.calls(["render", { scene: "a" }], ["refund", { order: "A" }]);
  const { run, harness, tokens } = farm({}, {}, calls, { refund });
  const { runId } = await run();
  expect(await harness.complete(tokens[0]!, { error: "Out of paint." })).toBe("recorded");
  const result = await harness.wait(runId);
  expect(result).toMatchObject({ receipts: [], unknownWrites: [], denials: [{ code: "earlier_call_failed" }] });
  expect(valueOf(result)).toContain("Out of paint.");
  expect(paid).toEqual([]);
});

test("a write that is approved while an earlier one is pending runs only after it", async () => {
  const { refund, paid } = till();
  const calls = reply.calls(["render", { scene: "a" }], ["refund", { order: "A" }]);
  const approver = ({ tool: name }: any) => (name === "render" ? "approve" : "pending");
  const { run, harness, tokens, request } = farm({}, { approver }, calls, { refund });
  const { runId, ...waiting } = await run();
  expect(waiting).toMatchObject({ on: "approval", pending: [{ tool: "render" }] });
  await harness.approvals.decide((await request()).id, ruling(await request()));
  expect([await harness.wait(runId), paid]).toMatchObject([{ on: "completion" }, []]);
  await harness.complete(tokens[0]!, DONE);
  expect([(await harness.wait(runId)).status, paid]).toEqual(["accepted", ["A"]]);
});

test.each([true, false])(
  "a read that expires has failed, whether or not a worker saw it first (%s)",
  async (isSeen) => {
    const { run, harness, tokens, clock } = farm({ risk: "read" });
    const { runId } = await run();
    await clock.advance(HOUR);
    if (isSeen) await harness.work({ once: true });
    expect(await harness.complete(tokens[0]!, DONE)).toBe("expired");
    expect(valueOf(await harness.wait(runId))).toContain("did not answer");
    expect(await harness.complete(tokens[0]!, DONE)).toBe("expired");
  },
);

test("a write that expires is unknown and is not repeated, and a late completion settles it", async () => {
  const { run, harness, tokens, clock } = farm({ idempotent: true });
  const { runId } = await run();
  await clock.advance(HOUR);
  expect(await harness.wait(runId)).toMatchObject({ on: "reconciliation", unknownWrites: [{ tool: "render" }] });
  expect(await harness.complete(tokens[0]!, DONE)).toBe("recorded");
  expect(await harness.wait(runId)).toMatchObject({ status: "accepted", unknownWrites: [], receipts: [{}] });
  expect(tokens).toHaveLength(1);
});

test("a completion overrules an operator who said that the write did not happen", async () => {
  const { refund } = till({ approval: { role: "manager" } });
  const made = farm();
  const model = byTurn(reply.call("render", { scene: "a" }), reply.call("refund", { order: "A" }), echo);
  const flow = agent("studio", model, { ...made.flow.definition.options.tools, refund });
  const { run, harness, clock } = rig(flow, [], {
    approver: ({ role }) => (role === "manager" ? "pending" : "approve"),
  });
  const { runId } = await run();
  await clock.advance(HOUR);
  await harness.wait(runId);
  await harness.reconcile(runId, { callId: "c1", happened: false });
  await harness.wait(runId);
  expect(await harness.complete(made.tokens[0]!, DONE)).toBe("recorded");
  expect((await harness.get(runId)).receipts).toMatchObject([{ tool: "render", output: DONE.output }]);
  expect(await harness.complete(made.tokens[0]!, DONE)).toBe("already_completed");
});

test("a cancelled run keeps its pending write as unknown, and the late receipt in its history, once", async () => {
  const { run, harness, tokens } = farm();
  const { runId } = await run();
  expect(await harness.cancel(runId)).toMatchObject({ status: "cancelled", unknownWrites: [{ tool: "render" }] });
  expect(await harness.complete(tokens[0]!, DONE)).toBe("expired");
  expect(await harness.complete(tokens[0]!, DONE)).toBe("already_completed");
  const late = (await harness.history(runId)).filter(({ kind }) => kind === "ignored");
  expect(late).toMatchObject([{ call: { status: "succeeded", output: DONE.output } }]);
});

test("a call that is repeated after a crash has the same token", async () => {
  const { flow, tokens, store, clock } = farm({ idempotent: true, run: () => tokens.length === 1 && dying.kill() });
  const dying = faultyStore(store);
  const { runId } = await rig(flow, [], { store: dying, clock, approver: () => "approve" }).harness.start(flow, "x");
  await dying.killed;
  await clock.advance(20_000);
  expect(await rig(flow, [], { store, clock }).harness.wait(runId)).toMatchObject({ on: "completion" });
  expect(tokens).toEqual([tokens[0], tokens[0]]);
});

test("a tool without code gives its token to the requester, and its output meets its schema", async () => {
  const locate = sdkTool({ inputSchema: z.object({}), outputSchema: z.object({ city: z.string() }) });
  const risks = { locate: { risk: "read", deferred: true } };
  const { run, harness } = rig(agent("near", byTurn(reply.call("locate"), echo), { locate }, { risks }));
  const waiting = await run("x", { actor: "ada" });
  const token = (waiting.status === "waiting" && waiting.pending?.[0]?.token) || "";
  const client = harness.as({ actor: "ada" });
  expect(await client.complete(token, { output: "Oslo" })).toBe("invalid");
  expect(await client.complete(token, { output: { city: "Oslo" } })).toBe("recorded");
  expect(valueOf(await harness.wait(waiting.runId))).toContain("Oslo");
});

test("a thread goes on while a call is pending, and hears of its outcome", async () => {
  const made = farm();
  const model = byTurn(reply.call("render", { scene: "a" }), echo);
  const { run, harness } = rig(agent("studio", model, made.flow.definition.options.tools), [], {
    approver: () => "approve",
  });
  const { runId } = await run("Paint.", { thread: "t" });
  expect(valueOf(await run("Any news?", { thread: "t" }))).toContain("has started, and has no result yet");
  await harness.complete(made.tokens[0]!, DONE);
  expect(valueOf(await harness.wait(runId))).toMatch(/Any news\?[^]*Notice[^]*1\.png/);
});

test("a tool that can never run, or has an output schema for nothing, is refused", () => {
  expect(() => tool({ input: z.object({}), risk: "read" } as any)).toThrow("`run` must be a function");
  expect(() => tool({ input: z.object({}), risk: "read", run() {}, output: z.string() } as any)).toThrow("deferred");
  expect(() => farm({ deferred: { expiresInMs: 0 } })).toThrow("expiresInMs");
});
