import { once } from "node:events";
import { IDEMPOTENCY_KEY, mcpTools } from "pawl/mcp";
import { reply } from "pawl/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { agent, connect, definition, said, VERSIONS } from "./setup.ts";

const failure = (text: string) => said(text, { isError: true });
const PAY = reply.call("pay", { text: "invoice" });

describe.each(VERSIONS)("client %s", (version) => {
  async function paying(policy, script = [PAY, "Done"], options = {}) {
    const { client, server } = await connect(version, [definition("pay")]);
    return { client, server, ...agent(client, { risks: { pay: policy }, ...options }, script) };
  }

  test("a write carries its receipt's idempotency key in _meta", async () => {
    const { run, server } = await paying("write");
    const [receipt] = (await run()).receipts;
    expect(receipt.output).toBe("done");
    expect(server.calls).toMatchObject([
      { name: "pay", arguments: { text: "invoice" }, _meta: { [IDEMPOTENCY_KEY]: receipt.idempotencyKey } },
    ]);
  });

  test.each([
    ["arguments that break the server's schema", { text: 7 }, "invalid_call"],
    ["personal data", { text: "ann@example.com" }, "guardrail_blocked"],
  ])("%s never reach it", async (_, args, code) => {
    const { run, server } = await paying("read", [reply.call("pay", args), "Done"]);
    expect((await run()).denials).toMatchObject([{ code }]);
    expect(server.calls).toEqual([]);
  });

  test("a server that is declared your own is sent personal data", async () => {
    const args = { text: "ann@example.com" };
    const { run, server } = await paying({ risk: "read", thirdParty: false }, [reply.call("pay", args), "Done"]);
    await run();
    expect(server.calls).toMatchObject([{ arguments: args }]);
  });

  test("a read's error goes back to the model", async () => {
    const { run, server, model } = await paying("read");
    server.answer = () => failure("No such invoice");
    expect((await run()).status).toBe("accepted");
    expect(model.calls[1].prompt.at(-1).content).toMatchObject([
      { output: { type: "error-text", value: "No such invoice" } },
    ]);
  });

  test.each([
    ["answers isError", () => failure("Paid, but the log is full")],
    ["answers with a protocol error", () => Promise.reject(new Error("Paid, but the log is full"))],
  ])("a write that %s waits for reconciliation, and is not sent again", async (_, answer) => {
    const { run, server } = await paying("write", [PAY, PAY, "Done"]);
    server.answer = answer;
    expect(await run()).toMatchObject({ on: "reconciliation", receipts: [], unknownWrites: [{ tool: "pay" }] });
    expect(server.calls.length).toBe(1);
  });

  test.each([
    ["fits", { structuredContent: { cents: 5 } }, { status: "accepted", receipts: [{ output: { cents: 5 } }] }],
    ["breaks", { structuredContent: { cents: "5" } }, { on: "reconciliation", receipts: [] }],
    ["ignores", {}, { on: "reconciliation", receipts: [] }],
  ])("a write has a receipt only if its result fits the output schema: one that %s it", async (_, more, expected) => {
    const { run, server } = await paying("write");
    const outputSchema = { type: "object", properties: { cents: { type: "integer" } } };
    server.tools = [definition("pay", { outputSchema })];
    server.answer = () => said("paid", more);
    expect(await run()).toMatchObject(expected);
  });

  test("the operator who reconciles is shown the server's error", async () => {
    const { run, server } = await paying("write");
    server.answer = () => failure("Card declined");
    expect((await run()).unknownWrites).toMatchObject([{ error: "Card declined" }]);
  });

  test.each([
    ["Card declined", { status: "accepted", receipts: [], unknownWrites: [] }],
    ["Gateway timeout", { on: "reconciliation" }],
  ])("hadNoEffect settles only the errors that it vouches for: %s", async (text, expected) => {
    const hadNoEffect = (error) => error.tool === "pay" && error.text === "Card declined";
    const { run, server } = await paying("write", undefined, { hadNoEffect });
    server.answer = () => failure(text);
    expect(await run()).toMatchObject(expected);
  });

  test("a write that is declared idempotent is sent again with the same key", async () => {
    const { run, server } = await paying({ risk: "write", idempotent: true });
    server.answer = () => (server.calls.length === 1 ? failure("Try again") : said("paid"));
    const [receipt] = (await run()).receipts;
    expect(server.calls.map(({ _meta }) => _meta[IDEMPOTENCY_KEY])).toEqual(Array(2).fill(receipt.idempotencyKey));
  });

  test("a write's deadline cancels it on the server, and leaves it unknown", async () => {
    const { run, server, clock } = await paying({ risk: "write", timeoutMs: 5_000 });
    let cancelled!: Promise<unknown>;
    server.answer = (_, signal) => (cancelled = once(signal, "abort"));
    const running = run();
    await vi.waitUntil(() => server.calls.length, 60_000);
    await clock.advance(5_000);
    await cancelled;
    expect(await running).toMatchObject({ on: "reconciliation" });
  });

  test("cancelling a run cancels its read on the server", async () => {
    const { harness, flow, server } = await paying("read");
    let cancelled!: Promise<unknown>;
    server.answer = (_, signal) => (cancelled = once(signal, "abort"));
    const { runId } = await harness.start(flow, "Go");
    await vi.waitUntil(() => server.calls.length, 60_000);
    expect((await harness.cancel(runId)).status).toBe("cancelled");
    await cancelled;
  });

  test("the client's own 60 s does not cut a tool that is allowed longer", async () => {
    const { run, server, clock } = await paying({ risk: "write", timeoutMs: 300_000 });
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
    onTestFinished(() => void vi.useRealTimers());
    server.answer = async () => {
      await vi.advanceTimersByTimeAsync(200_000);
      await clock.advance(200_000);
      return said("paid");
    };
    expect(await run()).toMatchObject({ status: "accepted", receipts: [{ output: "paid" }] });
  });

  test("a call on a closed client is known not to have happened", async () => {
    const { client } = await paying("write");
    const { pay } = await mcpTools(client);
    await client.close();
    await expect(pay.run({}, {} as any)).rejects.toMatchObject({ name: "ToolFailure" });
  });

  const text = (value) => ({ type: "text", text: value });
  test.each([
    ["structured content", { content: [text("{}")], structuredContent: { paid: true } }, { paid: true }],
    ["several texts", { content: [text("one"), text("two")] }, "one\ntwo"],
    [
      "binary blocks, less their bytes",
      {
        content: [
          text("chart"),
          { type: "image", mimeType: "image/png", data: "AAAA" },
          { type: "resource", resource: { uri: "file:///a.pdf", blob: "AAAAAAAA" } },
        ],
      },
      [
        text("chart"),
        { type: "image", mimeType: "image/png", omittedBytes: 3 },
        { type: "resource", resource: { uri: "file:///a.pdf", omittedBytes: 6 } },
      ],
    ],
  ])("a result can be %s", async (_, result, output) => {
    const { run, server } = await paying("write");
    server.answer = () => result;
    expect((await run()).receipts[0].output).toEqual(output);
  });
});
