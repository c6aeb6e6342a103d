import { afterAll, beforeAll, expect, test } from "vitest";
import { systemClock } from "../../base/clock.ts";
import { textOf, toolCallsOf } from "../../base/model.ts";
import { callModel } from "../../transport/transport.ts";
import { startProviderServer } from "../support/provider-server.ts";
import { modelFor, readRecording, recordings } from "./providers-recordings.ts";

/** Recordings with status 200 that no provider package can turn into a reply, by line. */
const UNREADABLE_RESPONSES = {
  367: { code: "provider_unavailable", why: "not a model's reply" },
  430: { code: "reply_malformed", why: "a tool call with no arguments field" },
};
const UNFINISHED = { length: "reply_cut_off", queued: "reply_interrupted" };

/** Model-labelled from each body. Every other recorded error is a mistake in the request: `provider_rejected`. */
const ERROR_CLASSES = { 10: "reply_malformed", 11: "tool_choice_ignored", 23: "rate_limited" };

let current;
let server;
beforeAll(async () => {
  server = await startProviderServer(() => current);
});
afterAll(() => server.stop());

function replay(recording, onText?) {
  current = recording;
  const request = { messages: [{ role: "user" as const, content: "Hello" }] };
  return callModel(modelFor(recording, server.baseURL), request, {
    clock: systemClock,
    timeoutMs: 30_000,
    attempts: 1,
    onText,
  });
}

async function account(name: string, check: (recording) => Promise<string>) {
  const all = recordings(name);
  const counts: Record<string, number> = {};
  for (const recording of all) {
    const verdict = await check(recording);
    counts[verdict] = (counts[verdict] ?? 0) + 1;
  }
  const lines = Object.entries(counts).map(([verdict, count]) => `${String(count).padStart(5)}  ${verdict}`);
  process.stdout.write(`providers/${name}: ${all.length} recordings\n${lines.join("\n")}\n`);
  return all.length;
}

function checkReply(recording, outcome): string {
  const where = `line ${recording.line}, ${recording.host}`;
  const { finish, text, calls, inputTokens, outputTokens } = readRecording(recording);
  const usage = inputTokens
    ? { inputTokens, outputTokens, estimated: false }
    : { outputTokens: outputTokens ?? 0, estimated: true };
  expect.soft(outcome.usage, where).toMatchObject(usage);
  if (finish in UNFINISHED) {
    expect.soft(outcome.failure?.code, where).toBe(UNFINISHED[finish]);
    return `${UNFINISHED[finish]}: ${finish}`;
  }
  expect(outcome.failure, where).toBeUndefined();
  const given = toolCallsOf(outcome.reply);
  expect.soft(textOf(outcome.reply), where).toBe(text);
  expect
    .soft(
      given.map(({ toolName, input }) => ({ name: toolName, input: JSON.parse(input as string) })),
      where,
    )
    .toEqual(calls);
  expect.soft(text.length + calls.length, where).toBeGreaterThan(0);
  expect.soft(new Set(given.map(({ toolCallId }) => toolCallId).filter(Boolean)).size, where).toBe(calls.length);
  expect.soft(JSON.parse(JSON.stringify(outcome.reply)), where).toStrictEqual(outcome.reply);
  return `complete, with ${calls.length > 0 ? "calls" : "text"}${usage.estimated ? ", input tokens estimated" : ""}`;
}

test("every recorded response gives its text or calls and its usage, or says why not", async () => {
  const total = await account("responses", async (recording) => {
    const outcome = await replay(recording);
    const unreadable = UNREADABLE_RESPONSES[recording.line];
    if (!unreadable) return checkReply(recording, outcome);
    expect.soft(outcome).toMatchObject({ failure: { code: unreadable.code } });
    return `${unreadable.code}: ${unreadable.why}`;
  });
  expect(total).toBe(500);
});

test("every recorded stream does too, and shows the very text that it ends with", async () => {
  const total = await account("streams", async (recording) => {
    let shown = "";
    const outcome = await replay(recording, (delta) => (shown += delta));
    expect.soft(shown, `line ${recording.line}`).toBe(readRecording(recording).text);
    return checkReply(recording, outcome);
  });
  expect(total).toBe(54);
});

test("every recorded error gets its class, streamed or not", async () => {
  const total = await account("errors", async (recording) => {
    const code = ERROR_CLASSES[recording.line] ?? "provider_rejected";
    const modelWorked = code === "reply_malformed" || code === "tool_choice_ignored";
    const usage = modelWorked ? { estimated: true } : { inputTokens: 0, outputTokens: 0, estimated: false };
    const expected = { failure: { code, message: expect.stringMatching(`^The .*HTTP ${recording.status}`) }, usage };
    expect.soft(await replay(recording), `line ${recording.line}`).toMatchObject(expected);
    expect.soft(await replay(recording, () => {}), `line ${recording.line}`).toMatchObject(expected);
    return code;
  });
  expect(total).toBe(23);
});
