import { isToolUIPart } from "ai";
import { describe, expect, test } from "vitest";
import { EMAIL, HOUR } from "./agency.ts";
import { atRest, finished, longPage, PAGES, partsOf } from "./long-page.ts";

const oslo = { output: { city: "Oslo" } };
const run = (tool: string, { about }: any) => (tool === "locate" ? { city: about } : "signed");

describe.each(PAGES)("a tool that the browser completes, on ai $version (pawl/chat: $helped)", (sdk) => {
  test("gets its true arguments, and the run goes on with its output", async () => {
    const { open, say, reload } = await longPage(sdk);
    const chat = open({ run });
    await say(chat, "do: locate; locate(Rome)");
    expect(chat.traffic.toolCalls).toEqual([
      ["locate", { about: EMAIL }],
      ["locate", { about: "Rome" }],
    ]);
    expect([chat.said[1], chat.texts.length, chat.messages.length, chat.traffic.requests]).toEqual([
      finished("Rome"),
      1,
      2,
      3,
    ]);
    const later = await reload({ run });
    expect(later.traffic.toolCalls).toEqual([]);
    for (const { tools } of [chat, later])
      expect(tools).toMatchObject([{ input: { about: EMAIL }, output: { city: EMAIL } }, { output: { city: "Rome" } }]);
  });

  test("several calls go together, and an error is one's outcome", async () => {
    const { open, say, give } = await longPage(sdk);
    const chat = open();
    await say(chat, "do: locate(a) + locate(b)");
    expect([chat.texts, chat.run?.on]).toEqual([[], "completion"]);
    await give(chat, chat.tools[0]!, oslo);
    expect(chat.traffic.requests).toBe(1);
    await give(chat, chat.tools[1]!, { state: "output-error", errorText: "No signal" });
    expect([chat.texts, chat.traffic.requests]).toEqual([[finished("Oslo.*No signal")], 2]);
    expect(chat.tools[1]).toMatchObject({ state: "output-error", errorText: "No signal" });
  });

  test("is run after a reload, once", async () => {
    const { open, say, reload, catchUp, load } = await longPage(sdk);
    await say(open(), "do: locate(Rome)");
    const card = await reload();
    expect(JSON.parse(JSON.stringify(card.messages))).toEqual(await load());
    if (sdk.helped) await catchUp(card);
    expect(card.traffic.toolCalls).toHaveLength(1);
    const chat = await reload({ run });
    expect([chat.said[1], chat.traffic.toolCalls.length]).toEqual([finished("Rome"), 1]);
  });

  test.each([true, false])("a gated one comes only once it is approved (%s)", async (approved) => {
    const { open, say, decide } = await longPage(sdk);
    const chat = open({ run });
    await say(chat, "do: sign");
    expect([partsOf(chat), chat.traffic.toolCalls]).toEqual([["sign approval-requested"], []]);
    await decide(chat, approved);
    expect(partsOf(chat)).toEqual([approved ? "sign output-available" : "sign output-denied"]);
    expect([chat.traffic.toolCalls.length, chat.run?.receipts.length]).toEqual([Number(approved), Number(approved)]);
    expect(chat.texts).toEqual(approved ? [finished("signed")] : [finished(), expect.stringContaining("Not done")]);
    await sdk.validateUIMessages({ messages: chat.messages });
  });

  test("one that a manager approves comes when the page catches up", async () => {
    const { open, say, managerDecides, catchUp, harness } = await longPage(sdk);
    const chat = open({ run });
    await say(chat, "do: stamp");
    const { runId } = chat.run!;
    if (sdk.helped) await say(chat, "Hello?");
    expect(chat.traffic.toolCalls).toEqual([]);
    await managerDecides();
    await catchUp(chat);
    await harness.wait(runId);
    await catchUp(chat);
    expect([chat.said[1], chat.traffic.toolCalls.length]).toEqual([finished(), 1]);
    expect(chat.messages[1]?.parts.filter(isToolUIPart)).toMatchObject([{ output: "signed" }]);
  });

  test("beside an approval, it runs once and the card stays", async () => {
    const { open, say, decide, effects } = await longPage(sdk);
    const chat = open({ run });
    await say(chat, "do: close + locate");
    expect(partsOf(chat)).toEqual(["close approval-requested", "locate output-available"]);
    await decide(chat, true);
    expect([chat.texts, effects, chat.traffic.toolCalls.length]).toEqual([[finished()], ["close"], 1]);
  });

  test("of two outputs, the first stands in both tabs", async () => {
    const { open, say, reload, give, model } = await longPage(sdk);
    const first = open();
    await say(first, "do: locate");
    const second = await reload();
    await give(first, first.tools[0]!, oslo);
    await give(second, second.tools[0]!, { output: { city: "Rome" } });
    for (const chat of [first, second])
      expect([chat.texts, chat.tools[0]?.output, chat.error]).toEqual([[finished("Oslo")], oslo.output, undefined]);
    expect(model.calls).toHaveLength(2);
  });

  test("an output that does not fit is an error that says why, and can be put right", async () => {
    const { open, say, give, catchUp } = await longPage(sdk);
    const chat = open({ run: () => ({ city: 7 }) });
    await say(chat, "do: locate");
    expect([chat.error?.message, chat.traffic.requests]).toEqual([
      expect.stringMatching(/invalid_completion.*city/),
      2,
    ]);
    if (sdk.helped) await catchUp(chat);
    expect(chat.traffic.toolCalls).toHaveLength(1);
    await give(chat, chat.tools[0]!, oslo);
    expect([chat.texts, chat.error]).toEqual([[finished("Oslo")], undefined]);
  });

  test("a late output shows that the call had failed", async () => {
    const { open, say, give, clock } = await longPage(sdk);
    const chat = open();
    await say(chat, "do: locate");
    await clock.advance(HOUR);
    await give(chat, chat.tools[0]!, oslo);
    expect([partsOf(chat), chat.texts, chat.traffic.requests]).toEqual([["locate output-error"], [finished()], 2]);
    expect(chat.said[1]).not.toContain("Oslo");
  });

  test("an output for an older message counts too", async () => {
    const { open, say, give, harness, load } = await longPage(sdk);
    const chat = open();
    await say(chat, "do: locate");
    const { runId } = chat.run!;
    await say(chat, "do: ");
    await give(chat, chat.messages[1]!.parts.find(isToolUIPart)!, oslo);
    if (!sdk.helped) await say(chat, "do: ");
    await harness.wait(runId);
    expect((await load())[1].parts.find(isToolUIPart)).toMatchObject(oslo);
  });

  test("a call that the server runs is under way, whatever the page writes on it", async () => {
    const { open, say, give, tokens, complete, catchUp, harness } = await longPage(sdk);
    const chat = open();
    await say(chat, "do: render + locate");
    expect(chat.traffic.toolCalls).toEqual([["locate", { about: EMAIL }]]);
    await give(chat, chat.tools[0]!, { output: { url: "forged" } });
    await give(chat, chat.tools[1]!, oslo);
    expect(partsOf(chat)).toEqual(["render input-available", "locate output-available"]);
    expect([chat.texts, chat.traffic.requests]).toEqual([["This is waiting for work that is still under way."], 2]);
    expect(JSON.stringify(chat.messages)).not.toContain(tokens[0]);
    await complete({ token: tokens[0], output: { url: "true" } });
    await harness.wait(chat.run!.runId);
    await catchUp(chat);
    expect([chat.texts, chat.traffic.toolCalls.length]).toEqual([[finished("true")], 1]);
  });

  test.each(["colleague", "admin"])("a %s's page can neither run nor complete the user's call", async (login) => {
    const { open, say, send, harness } = await longPage(sdk);
    const chat = open();
    await say(chat, "do: locate");
    const { runId } = chat.run!;
    const parts = [{ ...chat.tools[0], state: "output-available", ...oslo }];
    const other = open({ run }, login);
    await say(other, "Hi");
    for (const id of [runId, other.run!.runId])
      await send(login, "/chat/chat", { id: "chat-1", message: { id, role: "assistant", parts } });
    const reader = open({ id: runId, run }, login);
    await reader.resumeStream();
    await atRest(reader);
    expect([reader.traffic.toolCalls, await harness.get(runId)]).toMatchObject([[], { on: "completion" }]);
  });
});
