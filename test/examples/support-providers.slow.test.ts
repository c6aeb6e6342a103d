import { expect, onTestFinished, test } from "vitest";
import { startProviderServer } from "../support/provider-server.ts";
import { runScript, scratchFile } from "./support-processes.ts";

// The provider packages are real. The server behind them replays these turns in each provider's format.
const CALLS = [
  { name: "lookUpOrder", input: { orderId: "A-2001" } },
  { name: "refund", input: { orderId: "A-2001", cents: 64_000 } },
  { name: "notifyTeam", input: { text: "Refunded A-2001." } },
];
const USAGE = { input_tokens: 100, output_tokens: 10 };

/** Runs the example in two processes, one on each side of the approval, and gives the last request on the wire. */
async function acrossRestart(provider: string, bodyOf: (turn: number) => object) {
  const server = await startProviderServer((_, turn) => ({ body: bodyOf(turn) }));
  onTestFinished(server.stop);
  const args = [provider, server.baseURL, scratchFile("support.db")];
  const step = async () => JSON.parse(await runScript("test/examples/support-step.ts", args));

  expect(await step()).toMatchObject({ status: "waiting", payments: [], posts: [] });
  expect(server.requests.length).toBe(2);
  expect(await step()).toMatchObject({
    status: "accepted",
    value: "Refunded.",
    usage: { modelCalls: 4, toolCalls: 3, inputTokens: 400, outputTokens: 40, estimated: false },
    payments: [CALLS[1].input],
    posts: [CALLS[2].input.text],
  });
  const { body } = server.requests[3];
  expect(body.tools.map(({ name }) => name)).toEqual(CALLS.map(({ name }) => name));
  return body;
}

test("OpenAI's encrypted reasoning goes back with each call, after a restart too", async () => {
  const reasoning = (turn) => ({
    type: "reasoning",
    id: `rs_${turn}`,
    encrypted_content: `gAAAA+/${turn}==`,
    summary: turn === 1 ? [] : [{ type: "summary_text", text: `Step ${turn}` }],
  });
  const call = (turn) => ({
    type: "function_call",
    call_id: `call_${turn}`,
    name: CALLS[turn].name,
    arguments: JSON.stringify(CALLS[turn].input),
  });
  const answer = {
    type: "message",
    role: "assistant",
    content: [{ type: "output_text", text: "Refunded.", annotations: [] }],
  };
  const body = await acrossRestart("openai", (turn) => ({
    id: `resp_${turn}`,
    created_at: 1,
    model: "gpt-5",
    status: "completed",
    output: [reasoning(turn), { id: `item_${turn}`, status: "completed", ...(CALLS[turn] ? call(turn) : answer) }],
    usage: USAGE,
  }));

  expect(body).toMatchObject({ store: false, include: ["reasoning.encrypted_content"] });
  expect(body.input.slice(2)).toMatchObject(
    CALLS.flatMap((_, turn) => [
      reasoning(turn),
      call(turn),
      { type: "function_call_output", call_id: `call_${turn}` },
    ]),
  );
});

test("Anthropic's signed and redacted thinking goes back unchanged, after a restart too", async () => {
  const blocks = (turn) => [
    {
      type: "thinking",
      thinking: turn === 1 ? "" : ` Step ${turn}, für customer@example.com\n`,
      signature: `Eq+/${turn}==`,
    },
    { type: "redacted_thinking", data: `Em+/${turn}==` },
    CALLS[turn] ? { type: "tool_use", id: `toolu_${turn}`, ...CALLS[turn] } : { type: "text", text: "Refunded." },
  ];
  const body = await acrossRestart("anthropic", (turn) => ({
    type: "message",
    id: `msg_${turn}`,
    model: "claude-sonnet-4-5",
    content: blocks(turn),
    stop_reason: CALLS[turn] ? "tool_use" : "end_turn",
    usage: USAGE,
  }));

  expect(body.messages.slice(1)).toEqual(
    CALLS.flatMap((_, turn) => [
      { role: "assistant", content: blocks(turn) },
      { role: "user", content: [expect.objectContaining({ type: "tool_result", tool_use_id: `toolu_${turn}` })] },
    ]),
  );
});
