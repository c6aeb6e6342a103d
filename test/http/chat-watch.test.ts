import { isToolUIPart } from "ai";
import { manualClock } from "pawl/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { pacedModel } from "../streams/paced-model.ts";
import { SDKS } from "./chat-client.ts";
import { desk } from "./chat-desk.ts";
import { holdTimers } from "./site.ts";

const PATIENT = { timeout: 60_000 };
const done = expect.stringContaining("All done.");

describe.each(SDKS)("pawl/chat on ai $version", ({ Chat }) => {
  async function chatting(options?: Parameters<typeof desk>[0]) {
    const shop = await desk(options);
    const network = { isDown: false };
    const send: typeof fetch = (...request) =>
      network.isDown ? Promise.reject(new TypeError("fetch failed")) : shop.handler(new Request(...request));
    const open = () => new Chat(shop.url, "user", send, { helped: true });
    return { ...shop, network, open, chat: open() };
  }

  test("sends only the new message", async () => {
    const { chat } = await chatting();
    for (const text of ["One", "Two"]) await chat.sendMessage({ text });
    const [one, answer, two] = chat.messages;
    expect(chat.traffic.posted[1]).toEqual({
      id: "chat-1",
      trigger: "submit-message",
      message: two,
      previousIds: [one!.id, answer!.id],
    });
  });

  const notes = {
    type: "file" as const,
    mediaType: "text/plain",
    filename: "a.txt",
    url: "data:text/plain;base64,aGk=",
  };
  test.each([
    ["Where is it?", { text: " Where\n is it?", files: [notes] }],
    ["a.txt", { files: [notes] }],
    [`${"🙂".repeat(79)}…`, { text: "🙂".repeat(500) }],
  ])("a chat's title comes from its first message, and only its owner gets it (%#)", async (title, first) => {
    const { chat, send } = await chatting();
    expect(await chat.client.titleOf(chat.id)).toBeUndefined();
    for (const message of [first, { text: "Two" }]) await chat.sendMessage(message);
    expect(await chat.client.titleOf(chat.id)).toBe(title);
    const path = "/chat/chat/chat-1?limit=0&title=true";
    expect((await send("user", path)).body).toEqual({ messages: [], title });
    expect((await send("admin", path)).body).toEqual({ messages: [] });
  });

  test("an older card that is approved while an answer streams is sent once, after it", async () => {
    const { chat, effects, harness } = await chatting();
    await chat.sendMessage({ text: "please close" });
    const { runId } = chat.run!;
    const { id } = chat.messages[1]!.parts.find(isToolUIPart)!.approval!;
    const sent = chat.sendMessage({ parts: [{ type: "text", text: "How long?" }] });
    await chat.addToolApprovalResponse({ id, approved: true });
    await sent;
    await harness.wait(runId);
    await chat.client.refresh(chat);
    expect([chat.said, effects]).toEqual([["please close", done, "How long?", "Hello there."], ["close"]]);
    expect(chat.traffic.posted.filter(({ responses }) => responses)).toHaveLength(1);
  });

  test("six waiting turns cost one request at a time, and none once they are decided", async () => {
    holdTimers();
    const { chat, managerApproves } = await chatting({ harness: { clock: manualClock() } });
    for (let order = 1; order <= 6; order++) await chat.sendMessage({ text: `please refund A${order}` });
    const before = chat.traffic.requests;
    // No other timer has this length.
    const everyMs = 1_234;
    const timers = vi.spyOn(globalThis, "setTimeout");
    onTestFinished(() => timers.mockRestore());
    /** Until the watch has set its next timer. */
    async function rest() {
      while (!timers.mock.calls.some(([, ms]) => ms === everyMs)) await new Promise(setImmediate);
      timers.mockClear();
    }
    const tick = () => (vi.advanceTimersByTime(everyMs), rest());
    onTestFinished(chat.client.watch(chat, { everyMs }));
    await rest();
    await managerApproves();
    await tick();
    expect(chat.said.filter((words) => words.includes("All done."))).toHaveLength(1);
    for (let order = 2; order <= 6; order++) await managerApproves();
    for (let round = 0; round < 5; round++) await tick();
    expect(chat.said.filter((words) => words.includes("All done."))).toHaveLength(6);
    expect([chat.messages.length, chat.traffic.requests - before]).toEqual([12, 3]);
  });

  test("a page follows what another device writes, answers and edits", async () => {
    const { chat, open } = await chatting();
    const other = open();
    for (const text of ["One", "vague", "A1", "Two"]) {
      await chat.sendMessage({ text });
      await other.client.refresh(other);
      expect(other.said).toEqual(chat.said);
    }
    await chat.sendMessage({ text: "Eins", messageId: chat.messages[0]!.id });
    await other.client.refresh(other);
    expect(other.said).toEqual(["Eins", "Hello there."]);
  });

  test("what was written offline is sent later, in order and once", async () => {
    const { chat, network, model } = await chatting();
    await chat.sendMessage({ text: "One" });
    network.isDown = true;
    for (const text of ["Two", "Three"]) await chat.sendMessage({ text });
    await expect(chat.client.refresh(chat)).rejects.toThrow("fetch failed");
    expect([chat.status, chat.said.slice(2)]).toEqual(["error", ["Two", "Three"]]);
    network.isDown = false;
    for (const _ of [1, 2]) await chat.client.refresh(chat);
    expect(chat.said.slice(2)).toEqual(["Two", "Hello there.", "Three", "Hello there."]);
    expect([chat.status, model.calls.length]).toEqual(["ready", 3]);
  });

  test("an approval that was given offline is sent later", async () => {
    const { chat, network, effects } = await chatting();
    await chat.sendMessage({ text: "please close" });
    network.isDown = true;
    await chat.respond(true);
    network.isDown = false;
    await chat.client.refresh(chat);
    expect([chat.status, chat.said, effects]).toEqual(["ready", ["please close", done], ["close"]]);
  });

  test("a click on one of two cards is not undone", async () => {
    const { chat, effects } = await chatting();
    await chat.sendMessage({ text: "please close A1 and please close A2" });
    await chat.addToolApprovalResponse({ id: chat.tools[0]!.approval!.id, approved: true });
    await chat.client.refresh(chat);
    expect(chat.tools.map(({ state }) => state)).toEqual(["approval-responded", "approval-requested"]);
    await chat.respond(true);
    expect(effects).toEqual(["close", "close"]);
  });

  test("a page that is opened in mid-answer goes on with the stream", async () => {
    const { model, call } = pacedModel();
    const { chat, open } = await chatting({ harness: { model } });
    const sent = chat.sendMessage({ text: "Hi" });
    (await call()).say("Good ");
    const other = open();
    await other.client.refresh(other);
    (await call()).say("morning");
    (await call()).finish();
    await sent;
    await expect.poll(() => [other.status, other.said], PATIENT).toEqual(["ready", ["Hi", "Good morning"]]);
  });

  test("the error of a stream that broke off clears itself", async () => {
    holdTimers();
    const { model, call } = pacedModel();
    const { chat, harness } = await chatting({
      harness: { model, clock: manualClock() },
      handler: { maxStreamMs: 600_000 },
    });
    const sent = chat.sendMessage({ text: "Hi" });
    (await call()).say("Good ");
    await expect.poll(() => chat.status, PATIENT).toBe("streaming");
    vi.advanceTimersByTime(600_000);
    await sent;
    expect(chat.status).toBe("error");
    (await call()).say("morning");
    (await call()).finish();
    await harness.wait(chat.lastMessage!.id);
    await chat.client.refresh(chat);
    expect([chat.status, chat.said]).toEqual(["ready", ["Hi", "Good morning"]]);
  });
});
