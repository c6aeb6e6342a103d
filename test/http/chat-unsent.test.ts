import { memoryStore } from "pawl";
import { chatClient } from "pawl/chat";
import { describe, expect, onTestFinished, test } from "vitest";
import { SDKS } from "./chat-client.ts";
import { desk, user } from "./chat-desk.ts";

const PATIENT = { timeout: 60_000 };
const HELLO = "Hello there.";

/** What `localStorage` does, with room for items of `mostChars`. */
function browserStorage(mostChars = Infinity) {
  const items = new Map<string, string>();
  return {
    items,
    get length() {
      return items.size;
    },
    key: (at: number) => [...items.keys()][at] ?? null,
    getItem: (key: string) => items.get(key) ?? null,
    removeItem: (key: string) => void items.delete(key),
    setItem(key: string, value: string) {
      if (value.length > mostChars) throw new DOMException("The storage is full.", "QuotaExceededError");
      items.set(key, value);
    },
  };
}

describe.each(SDKS)("unsent messages on ai $version", ({ Chat }) => {
  async function browser(storage = browserStorage(), options?: Parameters<typeof desk>[0]) {
    const shop = await desk(options);
    const network = { is: "up" as "up" | "down" | "busy" | "silent" | "losing responses" };
    const send: typeof fetch = async (url, init) => {
      if (network.is === "down") throw new TypeError("fetch failed");
      if (network.is === "busy") return new Response("Busy", { status: 503 });
      if (network.is === "silent")
        return new Promise((_, reject) => init?.signal?.addEventListener("abort", () => reject(init.signal?.reason)));
      const response = await shop.handler(new Request(url, init));
      if (network.is === "up") return response;
      await response.text();
      throw new TypeError("fetch failed");
    };
    const tab = (login = "user") => new Chat(shop.url, login, send, { helped: true, unsent: { storage, user: login } });
    /** A new tab that has loaded the chat. */
    async function reopen(login?: string) {
      const opened = tab(login);
      await opened.client.refresh(opened);
      return opened;
    }
    const chat = tab();
    async function sayWhile(fault: typeof network.is, ...texts: string[]) {
      network.is = fault;
      for (const text of texts) await chat.sendMessage({ text });
      network.is = "up";
    }
    return { ...shop, storage, network, tab, reopen, chat, sayWhile };
  }

  test.each(["down", "busy"] as const)("with the server %s, they outlast their tab, and go in order", async (fault) => {
    const { chat, sayWhile, tab, network, storage, model } = await browser();
    await sayWhile("up", "Yes");
    await sayWhile(fault, "Yes", "Three");
    expect(chat.messages.map(chat.client.isUnsent)).toEqual([false, false, true, true]);

    const next = tab();
    expect(next.client.unsentChats()).toEqual(["chat-1"]);
    network.is = fault;
    await expect(next.client.refresh(next)).rejects.toThrow();
    expect([next.said, next.messages.every(next.client.isUnsent)]).toEqual([["Yes", "Three"], true]);
    network.is = "up";
    await next.client.refresh(next);
    expect(next.said).toEqual(["Yes", HELLO, "Yes", HELLO, "Three", HELLO]);
    expect([next.client.unsentChats(), storage.length, model.calls.length]).toEqual([[], 0, 3]);
  });

  test("a message is kept while its request hangs, unless the user stops it", async () => {
    const { chat, network, tab, storage } = await browser();
    network.is = "silent";
    const sent = chat.sendMessage({ text: "One" });
    await expect.poll(() => chat.traffic.requests, PATIENT).toBe(1);
    expect([tab().client.unsentChats(), chat.client.unsentChats()]).toEqual([["chat-1"], []]);
    await chat.stop();
    await sent;
    expect(storage.length).toBe(0);
  });

  test.each([
    ["message", "One", HELLO],
    ["answer to a question", "vague", "Which order?"],
  ])("a %s whose response was lost is shown once, and not sent again", async (_, first, reply) => {
    const { sayWhile, reopen, storage } = await browser();
    await sayWhile("up", first);
    await sayWhile("losing responses", "A1");
    const next = await reopen();
    expect([next.said, next.traffic.posted, storage.length]).toEqual([[first, reply, "A1", HELLO], [], 0]);
  });

  test("two tabs that send the same message make one turn", async () => {
    const { sayWhile, reopen, model } = await browser();
    await sayWhile("down", "One");
    for (const { said } of await Promise.all([reopen(), reopen()])) expect(said).toEqual(["One", HELLO]);
    expect(model.calls).toHaveLength(1);
  });

  test("the next user of the browser neither sees nor sends them", async () => {
    const { sayWhile, reopen, storage } = await browser();
    await sayWhile("down", "One");
    const other = await reopen("admin");
    expect([other.said, other.client.unsentChats(), storage.length]).toEqual([[], [], 1]);
  });

  test("what another device wrote meanwhile is shown before them", async () => {
    const { chat, sayWhile, url } = await browser();
    await sayWhile("up", "One");
    await sayWhile("down", "Three");
    await new Chat(url, "user", fetch, { helped: true }).sendMessage({ text: "Two" });
    await chat.client.refresh(chat);
    expect(chat.said).toEqual(["One", HELLO, "Two", HELLO, "Three", HELLO]);
  });

  test("in a watched chat, a later message does not overtake them", async () => {
    const { chat, sayWhile, model } = await browser();
    await sayWhile("down", "One");
    const stop = chat.client.watch(chat, { everyMs: 10 });
    onTestFinished(stop);
    await chat.sendMessage({ text: "Two" });
    await expect.poll(() => [chat.status, chat.said], PATIENT).toEqual(["ready", ["One", HELLO, "Two", HELLO]]);
    expect(model.calls.map(({ text }) => text)).toEqual(["One", `One\n\n${HELLO}\n\nTwo`]);
  });

  test("without a watch, a later message goes at once, and they are given up", async () => {
    const { chat, sayWhile, reopen } = await browser();
    chat.client.watch(chat)();
    await sayWhile("down", "One");
    await sayWhile("up", "Two");
    expect((await reopen()).said).toEqual(["Two", HELLO]);
  });

  test("editing one keeps the new words, and drops those after it", async () => {
    const { chat, sayWhile, network, reopen } = await browser();
    await sayWhile("down", "One", "Two", "Three");
    network.is = "down";
    await chat.sendMessage({ text: "Zwei", messageId: chat.messages[1]!.id });
    network.is = "up";
    expect((await reopen()).said).toEqual(["One", HELLO, "Zwei", HELLO]);
  });

  test("an edit of a message that the server has is sent only by its own tab", async () => {
    const { chat, sayWhile, network, reopen } = await browser();
    await sayWhile("up", "One", "Two");
    network.is = "down";
    await chat.sendMessage({ text: "Eins", messageId: chat.messages[0]!.id });
    network.is = "up";
    expect((await reopen()).said).toEqual(["One", HELLO, "Two", HELLO]);
    await chat.client.refresh(chat);
    for (const { said } of [chat, await reopen()]) expect(said).toEqual(["Eins", HELLO]);
  });

  test("one that is discarded is never sent, and a sent one can't be discarded", async () => {
    const { chat, sayWhile, reopen } = await browser();
    await sayWhile("up", "One");
    await sayWhile("down", "Two");
    for (const message of chat.messages) chat.client.discard(chat, message);
    expect([chat.status, chat.said, (await reopen()).said]).toEqual(["ready", ["One", HELLO], ["One", HELLO]]);
  });

  test("one that the server refuses is not sent again", async () => {
    const { chat, storage } = await browser();
    await chat.sendMessage({ files: [{ type: "file", mediaType: "image/png", url: "https://files.invalid/a.png" }] });
    expect([chat.status, chat.client.unsentChats(), storage.length]).toEqual(["error", [], 0]);
  });

  test("one that the storage has no room for goes from memory, and a damaged item is passed over", async () => {
    const { chat, sayWhile, storage, reopen } = await browser(browserStorage(1_000));
    const long = "word ".repeat(300);
    await sayWhile("down", "One", "Two", long);
    const [one, two] = storage.items.keys();
    storage.items.set(one!, "{").set(two!, '{"message":{}}');
    expect((await reopen()).said).toEqual([]);
    await chat.client.refresh(chat);
    expect(chat.said).toEqual(["One", HELLO, "Two", HELLO, long, HELLO]);
  });

  test("a store without threads is sent them too", async () => {
    const harness = { store: { ...memoryStore(), threads: undefined } };
    const { chat, sayWhile } = await browser(undefined, { harness });
    await sayWhile("down", "One");
    await expect(chat.client.refresh(chat)).rejects.toThrow("threads_unsupported");
    expect(chat.said).toEqual(["One", HELLO]);
  });
});

test("of two chats that send at once, only the one that met a fault has an unsent message", async () => {
  const { transport, unsentChats } = chatClient({
    api: "/chat",
    fetch: async (_, init) => new Response(null, { status: (init!.body as string).includes("unlucky") ? 503 : 200 }),
  });
  const bodies = ["unlucky", "lucky"].map((id) => {
    const sending = { id, messages: [user(id, "Hi")], trigger: "submit-message", messageId: undefined };
    return transport.prepareSendMessagesRequest({ ...sending, body: {}, requestMetadata: undefined }).body;
  });
  for (const body of bodies) await transport.fetch!("/chat", { method: "POST", body: JSON.stringify(body) });
  expect(unsentChats()).toEqual(["unlucky"]);
});
