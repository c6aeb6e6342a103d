import { ToolFailure, tool } from "pawl";
import { reply, scriptedModel } from "pawl/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { type Message, SDKS } from "./chat-client.ts";
import { desk, user } from "./chat-desk.ts";

const DONE_EARLIER = "refund: Done in a reply that was replaced. It has not been undone.";
const idsOf = (messages: Message[]) => messages.map(({ id }) => id);
const writesIn = (message?: Message) => message?.parts.find((part) => part.type === "data-writes")?.data;

describe.each(SDKS)("on ai $version", ({ Chat }) => {
  async function chatting(options?: Parameters<typeof desk>[0], helped = true) {
    const shop = await desk(options);
    const network = { losesResponses: false };
    const send: typeof fetch = async (...request) => {
      const response = await shop.handler(new Request(...request));
      if (!network.losesResponses) return response;
      await response.text();
      throw new TypeError("fetch failed");
    };
    const open = () => new Chat(shop.url, "user", send, { helped });
    return { ...shop, network, open, chat: open() };
  }

  test("a refund that was paid is still told of after its turn is edited away, twice", async () => {
    const { chat, managerApproves, harness, effects } = await chatting();
    for (const text of ["One", "please refund"]) await chat.sendMessage({ text });
    const paid = chat.run!.runId;
    await managerApproves();
    for (const text of ["Eins", "Uno"]) {
      await chat.sendMessage({ text, messageId: chat.messages[0]!.id });
      expect(chat.texts).toEqual(["Hello there.", DONE_EARLIER]);
    }
    const expected = [{ callId: "c1", tool: "refund", status: "done", droppedFrom: paid }];
    const { messages } = await chat.client.load(chat.id);
    expect([writesIn(chat.lastMessage), writesIn(messages.at(-1)), effects]).toEqual([expected, expected, ["refund"]]);
    const stranger = harness.as({ tenant: "other", actor: "user" });
    await expect(stranger.threads.droppedWrites(chat.run!.runId)).rejects.toMatchObject({ code: "run_not_found" });

    await chat.sendMessage({ text: "Thanks" });
    await chat.regenerate();
    expect(chat.texts).toEqual(["Hello there."]);
  });

  test.each([
    ["may have happened", new Error("Cut."), [expect.stringMatching(/^refund: Started in a reply .* not known/)]],
    ["failed", new ToolFailure("Declined."), []],
  ])("an edit tells of a write that %s only as far as it matters", async (_, error, notices) => {
    const refund = tool({
      input: z.object({ order: z.string() }),
      risk: "write",
      approval: { role: "manager" },
      run: () => Promise.reject(error),
    });
    const { chat, managerApproves } = await chatting({ workflow: { tools: { refund } } });
    await chat.sendMessage({ text: "please refund" });
    await managerApproves();
    await chat.sendMessage({ text: "Never mind", messageId: chat.messages[0]!.id });
    expect(chat.texts).toEqual(["Hello there.", ...notices]);
  });

  test("the fork of a failed reply has its refund as its own, and not as one that was replaced", async () => {
    const model = scriptedModel([reply.call("refund", { order: "A1" }), reply.httpError(401), "All done."]);
    const { chat, managerApproves, harness } = await chatting({ harness: { model } });
    await chat.sendMessage({ text: "please refund" });
    const failed = chat.run!.runId;
    await managerApproves();
    await harness.wait((await harness.fork(failed)).runId);
    const { messages } = await chat.client.load(chat.id);
    const refund = { callId: `${failed}:c1`, runId: failed, tool: "refund", status: "done" };
    expect([messages.length, writesIn(messages.at(-1))]).toEqual([2, [refund]]);
    expect(JSON.stringify(messages)).not.toContain("replaced");
  });

  test("an edit after one that was refused closes the first message's request", async () => {
    const admission = { polite: (said: unknown) => !JSON.stringify(said).includes("bad words") || "No." };
    const { chat, harness } = await chatting({ workflow: { admission } });
    await chat.sendMessage({ text: "please refund" });
    for (const text of ["bad words", "Never mind"]) await chat.sendMessage({ text, messageId: chat.messages[0]!.id });
    expect(await harness.approvals.list()).toEqual([]);
    expect(idsOf((await chat.client.load(chat.id)).messages)).toEqual(idsOf(chat.messages));
  });

  test.each(["a regeneration", "an edit"])(
    "%s whose response was lost runs once, and drops no later turn",
    async (kind) => {
      const { chat, open, network, model } = await chatting();
      await chat.sendMessage({ text: "One" });
      network.losesResponses = true;
      await (kind === "an edit"
        ? chat.sendMessage({ text: "One!", messageId: chat.messages[0]!.id })
        : chat.regenerate());
      network.losesResponses = false;
      const other = open();
      await other.client.refresh(other);
      await other.sendMessage({ text: "Two" });
      await chat.client.refresh(chat);
      expect([model.calls.length, idsOf(chat.messages)]).toEqual([3, idsOf(other.messages)]);
      await chat.regenerate();
      expect(model.calls).toHaveLength(4);
    },
  );

  test.each([0, 1])("a turn that another device wrote after %i of the page's own is not missed", async (before) => {
    const { chat, open } = await chatting();
    await chat.client.refresh(chat);
    if (before) await chat.sendMessage({ text: "One" });
    await open().sendMessage({ text: "Elsewhere" });
    for (const text of ["vague", "A1", "Three"]) await chat.sendMessage({ text });
    await chat.client.refresh(chat);
    expect(chat.said).toContain("Elsewhere");
    expect(idsOf(chat.messages)).toEqual(idsOf((await chat.client.load(chat.id)).messages));

    for (const text of ["vague", "A2", "Five"]) await chat.sendMessage({ text });
    const { requests } = chat.traffic;
    await chat.client.refresh(chat);
    expect(chat.traffic.requests).toBe(requests + 1);
  });

  test.each([true, false])(
    "a tab that was left open doesn't bring an erased chat back (pawl/chat: %s)",
    async (helped) => {
      const { chat, harness, model } = await chatting({}, helped);
      await chat.sendMessage({ text: "My card is 4242" });
      const [{ id, tenant, actor }] = await harness.threads.list();
      await harness.threads.erase(id, { tenant, actor });
      await chat.sendMessage({ text: "Hello?" });
      expect([chat.status, model.calls.at(-1)?.text]).toEqual(["ready", "Hello?"]);
    },
  );

  test("a page that writes before it has loaded the chat still gets the earlier turns", async () => {
    const { chat, open } = await chatting();
    await open().sendMessage({ text: "please refund" });
    await chat.sendMessage({ text: "Hello?" });
    await chat.client.refresh(chat);
    expect(chat.said).toEqual(["please refund", expect.stringContaining("waiting"), "Hello?", "Hello there."]);
  });

  test("filling a gap keeps the older turns that the page has, and a click that is not sent yet", async () => {
    const { chat, open } = await chatting();
    for (let turn = 1; turn <= 51; turn++) await chat.sendMessage({ text: `Turn ${turn}` });
    await open().sendMessage({ text: "Elsewhere" });
    await chat.sendMessage({ text: "please close A1 and please close A2" });
    await chat.addToolApprovalResponse({ id: chat.tools[0]!.approval!.id, approved: true });
    await chat.client.refresh(chat);
    expect(idsOf(chat.messages)).toEqual(idsOf((await chat.client.load(chat.id, { limit: 200 })).messages));
    expect(chat.tools.map(({ state }) => state)).toEqual(["approval-responded", "approval-requested"]);
  });

  test("of three edits of one message that are made at once, one stays, with the only open request", async () => {
    const { chat, open, harness } = await chatting();
    await chat.sendMessage({ text: "One" });
    const [pages, messageId] = [[chat, open(), open()], chat.messages[0]!.id];
    for (const page of pages) await page.client.refresh(page);
    await Promise.all(pages.map((page, at) => page.sendMessage({ text: `please refund A${at}`, messageId })));
    for (const page of pages) await page.client.refresh(page);
    const { messages } = await chat.client.load(chat.id);
    expect(pages.map((page) => idsOf(page.messages))).toEqual(pages.map(() => [messageId, messages[1]!.id]));
    expect(await harness.approvals.list()).toMatchObject([{ runId: messages[1]!.id }]);
  });

  test.each([
    [["A2", "A1"], []],
    [["A9"], ["refund: Not done. A reviewer changed it into one that had already been requested."]],
  ])("the notice is true when a reviewer changes the order to %j", async (orders, notices) => {
    const input = z.object({ order: z.string() });
    const refund = tool({
      input,
      risk: "write",
      once: ({ order }) => order,
      approval: { role: "manager" },
      run: () => "internal-ledger",
    });
    const { chat, send, harness, managerApproves } = await chatting({ workflow: { tools: { refund } } });
    await chat.sendMessage({ text: "please refund A9" });
    await managerApproves();
    await chat.sendMessage({ text: "please refund A1" });
    for (const order of orders) {
      const [{ id, digest, runId }] = await harness.approvals.list();
      await send("manager", `/approvals/${id}/decision`, { digest, decision: "revise", args: { order } });
      await harness.wait(runId);
    }
    if (notices.length === 0) await managerApproves();
    await chat.client.refresh(chat);
    expect(chat.texts.slice(1)).toEqual(notices);
  });
});

test("a chat's id may look like a run's, and one that no URL can hold is refused", async () => {
  const { send, handler, url } = await desk();
  const post = (id: string) => send("user", "/chat/chat", { id, message: user("m", "Hi") });
  for (const id of [".", ".."]) expect((await post(id)).body.detail).toMatch(/^id: A URL can't hold/);
  await post("run_42");
  const resumed = await handler(new Request(`${url}/chat/chat/run_42/stream`, { headers: { authorization: "user" } }));
  expect(await resumed.text()).toContain("Hello there.");
});
