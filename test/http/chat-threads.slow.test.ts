import { memoryStore, type Store } from "pawl";
import { chatInput } from "pawl/http";
import { reply, type Script, scriptedModel } from "pawl/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { type Message, SDKS } from "./chat-client.ts";
import { desk, user } from "./chat-desk.ts";

/** Counts the characters that a store is given. */
function weighed() {
  const memory = memoryStore();
  const written = { bytes: 0 };
  const store: Store = {
    ...memory,
    commit(commit) {
      written.bytes += JSON.stringify(commit).length;
      return memory.commit(commit);
    },
  };
  return { store, written };
}

const file = (mediaType: string, bytes: Buffer, filename = "a") => ({
  type: "file" as const,
  mediaType,
  filename,
  url: `data:${mediaType};base64,${bytes.toString("base64")}`,
});
const photo = (size: number) => file("image/jpeg", Buffer.alloc(size, "\xff\xd8\xffphoto", "latin1"));

const PAGES = SDKS.flatMap((sdk) => [true, false].map((helped) => ({ ...sdk, helped })));

describe.each(PAGES)("on ai $version (with pawl/chat: $helped)", ({ Chat, helped, validateUIMessages }) => {
  async function chatting(options?: Parameters<typeof desk>[0], page: { body?: object; messages?: Message[] } = {}) {
    const shop = await desk(options);
    return { ...shop, chat: new Chat(shop.url, "user", fetch, { helped, ...page }) };
  }

  test("asking for news while a refund waits leads to one request and one refund", async () => {
    const forgetful: Script = ({ prompt }) =>
      /Refund A-17|Any news/.test(JSON.stringify(prompt.at(-1))) ? reply.call("refund", { order: "A-17" }) : "Noted.";
    const { chat, harness, managerApproves, effects } = await chatting({
      harness: { model: scriptedModel(forgetful) },
    });
    await chat.sendMessage({ text: "Refund A-17" });
    await chat.sendMessage({ text: "Any news?" });
    expect(chat.run?.denials).toMatchObject([{ code: "duplicate_call" }]);
    expect(await harness.approvals.list()).toHaveLength(1);
    await managerApproves();
    expect([effects, await harness.approvals.list()]).toEqual([["refund"], []]);
  });

  test("the model sees what a tool fetched a turn ago, and the page does not", async () => {
    const { chat, model } = await chatting();
    await chat.sendMessage({ text: "please lookup" });
    await chat.sendMessage({ text: "What was the number?" });
    expect(model.calls.at(-1)?.prompt.map(({ role }) => role)).toEqual([
      "user",
      "assistant",
      "tool",
      "assistant",
      "user",
    ]);
    expect(JSON.stringify(model.calls.at(-1)?.prompt)).toContain("internal-margin");
    expect(JSON.stringify([chat.messages, await chat.client.load(chat.id)])).not.toContain("internal-");
  });

  test("100 turns store about 10 times what 10 do", async () => {
    const { store, written } = weighed();
    const { chat } = await chatting({ harness: { store } });
    const bytes: number[] = [];
    for (let turn = 1; turn <= 100; turn++) {
      await chat.sendMessage({ text: `Message ${turn}. ${"word ".repeat(40)}` });
      bytes[turn] = written.bytes;
    }
    expect([chat.messages.length, chat.status]).toEqual([200, "ready"]);
    expect(bytes[100]! / bytes[10]!).toBeLessThan(11);
  });

  test.each([800_000, 4_000_000])("a photo of %i bytes reaches the model, and is stored once", async (size) => {
    const { store, written } = weighed();
    const { chat, model } = await chatting({ harness: { store } });
    await chat.sendMessage({ text: "See", files: [photo(size)] });
    await chat.sendMessage({ text: "And?" });
    expect(chat.said).toEqual(["See", "Hello there.", "And?", "Hello there."]);
    expect(model.calls[1]?.text).toContain("[image/jpeg]");
    expect(written.bytes / photo(size).url.length).toBeLessThan(1.1);
    const { messages } = await chat.client.load(chat.id);
    expect(
      JSON.stringify(messages[0]?.parts[0]) ===
        JSON.stringify({ type: "file", url: photo(size).url, mediaType: "image/jpeg", filename: "a" }),
    ).toBe(true);
  });

  test("a text file reaches the model as text, and is a file again when the chat is loaded", async () => {
    const { chat, model } = await chatting();
    const notes = file("text/plain", Buffer.from("Größe: 42\n"), "notes.txt");
    await chat.sendMessage({ files: [notes] });
    expect(model.calls[0]?.prompt).toMatchObject([
      { content: [{ type: "text", text: '<file name="notes.txt" type="text/plain">\nGröße: 42\n\n</file>' }] },
    ]);
    expect((await chat.client.load(chat.id)).messages[0]?.parts).toEqual([notes]);
  });

  const BAD = {
    "a link": { files: [{ type: "file" as const, mediaType: "image/png", url: "https://files.invalid/bad.png" }] },
    "a file that the provider refuses": { text: "bad", files: [file("application/zip", Buffer.from("PK"))] },
    "words that a guard refuses": { text: "bad words" },
    "a text file beyond the budget": { files: [file("text/plain", Buffer.alloc(6_000_000, "bad "))] },
  };
  test.each(Object.keys(BAD).flatMap((name) => [0, 1].map((after) => [name as keyof typeof BAD, after] as const)))(
    "%s, after %i turns, does not spoil the chat",
    async (name, after) => {
      const model = scriptedModel(({ text }) => (text.includes("application/zip") ? reply.httpError(400) : "Fine."));
      const admission = { polite: (said: unknown) => !JSON.stringify(said).includes("bad words") || "No." };
      const { chat } = await chatting({ harness: { model }, workflow: { admission } });
      if (after) await chat.sendMessage({ text: "Hi" });
      await chat.sendMessage(BAD[name]);
      expect(chat.status).toBe("error");
      await chat.sendMessage({ text: "Sorry" });
      expect([chat.status, chat.texts]).toEqual(["ready", ["Fine."]]);
      expect(model.calls.at(-1)?.text.includes("bad")).toBe(false);
    },
  );

  test("the workflow reads extra fields and the chat's id, and a wrong field is named", async () => {
    const input = z.object({ messages: chatInput, locale: z.enum(["en", "de"]) });
    const prompt = ({ messages, locale }: z.infer<typeof input>, { thread }: { thread?: string }) => [
      { role: "system", content: `${locale} ${thread} ${messages.length}` },
      ...messages,
    ];
    const workflow = { input, prompt };
    const { chat, model } = await chatting({ workflow }, { body: { locale: "de" } });
    await chat.sendMessage({ text: "Hi" });
    await chat.sendMessage({ text: "Again" }, { body: { locale: "en" } });
    expect(model.calls.map(({ prompt }) => prompt[0]?.content)).toEqual(["de chat-1 1", "en chat-1 3"]);
    await chat.sendMessage({ text: "More" }, { body: { locale: "xx" } });
    expect(JSON.parse(chat.error!.message)).toMatchObject({ status: 422, detail: expect.stringMatching(/^locale: /) });
  });

  test("a photo beside extra fields is stored once, also behind a preamble", async () => {
    const { store, written } = weighed();
    const workflow = {
      input: z.object({ messages: chatInput, locale: z.string() }),
      prompt: ({ messages }: any) => [{ role: "system", content: "Be brief." }, ...messages],
    };
    const { chat } = await chatting({ workflow, harness: { store } }, { body: { locale: "de" } });
    await chat.sendMessage({ text: "See", files: [photo(800_000)] });
    const first = written.bytes;
    await chat.sendMessage({ text: "And?" });
    expect(chat.status).toBe("ready");
    expect(first).toBeLessThan(1_200_000);
    expect(written.bytes - first).toBeLessThan(20_000);
  });

  test("another device loads the chat, and answers its open approval", async () => {
    const { chat, url, effects } = await chatting();
    for (const text of ["vague", "A1", "please close"]) await chat.sendMessage({ text });
    const { messages } = await chat.client.load(chat.id);
    await validateUIMessages({ messages });
    const other = new Chat(url, "user", fetch, { helped, messages });
    expect(other.said).toEqual(["vague", "Which order?", "A1", "Hello there.", "please close", ""]);
    await other.respond(true);
    expect([other.messages.length, other.tools[0]?.state, effects]).toEqual([6, "output-available", ["close"]]);
  });

  test("editing a message drops the later turns, and cancels their requests", async () => {
    const { chat, harness, model } = await chatting();
    for (const text of ["One", "Two", "please refund"]) await chat.sendMessage({ text });
    await chat.sendMessage({ text: "Zwei", messageId: chat.messages[2]!.id });
    expect(model.calls.at(-1)?.text).toBe("One\n\nHello there.\n\nZwei");
    expect(await harness.approvals.list()).toEqual([]);
    expect((await chat.client.load(chat.id)).messages.map(({ id }) => id)).toEqual(chat.messages.map(({ id }) => id));
  });

  test("an edit that keeps the words still drops the later turns", async () => {
    const { chat, harness } = await chatting();
    for (const text of ["One", "please refund"]) await chat.sendMessage({ text });
    await chat.sendMessage({ text: "One", messageId: chat.messages[0]!.id });
    expect([await harness.approvals.list(), (await chat.client.load(chat.id)).messages.length]).toEqual([[], 2]);
  });

  test("the page's history seeds a new thread, and a seeded message can be regenerated", async () => {
    const answer = (id: string, text: string) => ({ ...user(id, text), role: "assistant" as const });
    const messages = [user("a", "One"), answer("b", "Eins"), user("c", "Two"), answer("d", "Zwei")];
    const { chat, model } = await chatting({}, { messages });
    await chat.sendMessage({ text: "Three" });
    chat.messages[1] = answer("b", "forged");
    await chat.sendMessage({ text: "Four" });
    expect(model.calls[1]?.text).toBe("One\n\nEins\n\nTwo\n\nZwei\n\nThree\n\nHello there.\n\nFour");
    await chat.regenerate({ messageId: "d" });
    expect(model.calls[2]?.text).toBe("One\n\nEins\n\nTwo");
    expect((await chat.client.load(chat.id)).messages.map(({ id }) => id)).toEqual(["a", "b", "c", chat.run!.runId]);
  });

  test("editing the answer to a question gives a new run the question and the new answer", async () => {
    const requires = {
      order: (said: unknown, { answers }: any) => /A\d/.test(JSON.stringify([said, answers])) || "Which order?",
    };
    const { chat, model } = await chatting({ workflow: { requires } });
    for (const text of ["Help", "A1", "Thanks"]) await chat.sendMessage({ text });
    await chat.sendMessage({ text: "A2", messageId: chat.messages[2]!.id });
    expect(model.calls.at(-1)?.text).toBe("Help\n\nWhich order?\n\nA2");
    await chat.regenerate();
    expect([model.calls.length, model.calls.at(-1)?.text]).toEqual([4, "Help\n\nWhich order?\n\nA2"]);
    const { messages } = await chat.client.load(chat.id);
    expect(messages.map(({ id }) => id)).toEqual(chat.messages.map(({ id }) => id));
  });

  test("an answer with a photo keeps the photo", async () => {
    const requires = { proof: (said: unknown) => JSON.stringify(said).includes("image/") || "Can you show me?" };
    const { chat, model, harness } = await chatting({ workflow: { requires } });
    await chat.sendMessage({ text: "It broke" });
    await chat.sendMessage({ files: [photo(30)] });
    expect(model.calls.map(({ text }) => text)).toEqual(["It broke\n\nCan you show me?\n\n[image/jpeg]"]);
    expect(await harness.runs.list({ status: "waiting" })).toEqual([]);
  });

  test("a message that never arrived can be regenerated, and edited behind a later one", async () => {
    const { url, model, harness } = await desk();
    let isOffline = false;
    const chat = new Chat(
      url,
      "user",
      (...request) => (isOffline ? Promise.reject(new TypeError("fetch failed")) : fetch(...request)),
      { helped },
    );
    async function lose(text: string) {
      isOffline = true;
      await chat.sendMessage({ text });
      isOffline = false;
    }
    await chat.sendMessage({ text: "One" });
    await lose("Two");
    await chat.regenerate();
    await lose("Three");
    await chat.sendMessage({ text: "please refund" });
    await chat.sendMessage({ text: "Drei", messageId: chat.messages[4]!.id });
    expect(model.calls.at(-1)?.text).toBe("One\n\nHello there.\n\nTwo\n\nHello there.\n\nDrei");
    expect(await harness.approvals.list()).toEqual([]);
  });

  test("on a store without threads, the page's history is the input", async () => {
    const { chat, model, send, effects, faults } = await chatting({
      harness: { store: { ...memoryStore(), threads: undefined } },
    });
    for (const text of ["One", "please close"]) await chat.sendMessage({ text });
    expect(model.calls[1]?.text).toBe("One\n\nHello there.\n\nplease close");
    await chat.respond(true);
    for (const text of ["vague", "A1"]) await chat.sendMessage({ text });
    expect([effects, chat.said.slice(-3)]).toEqual([["close"], ["Which order?", "A1", "Hello there."]]);
    expect((await send("user", "/chat/chat/chat-1")).body).toMatchObject({ status: 501, code: "threads_unsupported" });
    expect([(await send("user", "/chat/chat/chat-1/stream")).status, faults]).toEqual([204, []]);
  });

  test("writing again and then approving the older card runs the tool", async () => {
    const { chat, effects, harness } = await chatting();
    await chat.sendMessage({ text: "please close" });
    const { runId } = chat.run!;
    await chat.sendMessage({ text: "How long does it take?" });
    if (helped) {
      await chat.respond(true, chat.messages[1]);
      expect(chat.said).toEqual([
        "please close",
        expect.stringContaining("All done."),
        "How long does it take?",
        "Hello there.",
      ]);
      expect([chat.status, chat.traffic.requests]).toEqual(["ready", 3]);
    } else {
      // The SDK's own rule looks only at the last message, so the response travels with the next one.
      const [card] = await harness.approvals.list();
      await chat.addToolApprovalResponse({ id: `${card!.id}:${card!.digest}`, approved: true });
      await chat.sendMessage({ text: "Well?" });
      await harness.wait(runId);
    }
    expect(effects).toEqual(["close"]);
  });
});
