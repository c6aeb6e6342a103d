import { tool, workflow } from "pawl";
import { reply, scriptedModel } from "pawl/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { pacedModel } from "../streams/paced-model.ts";
import { finished, longPage, PAGES, partsOf } from "./long-page.ts";
import { PATIENT } from "./message-page.ts";

const run = (tool: string, { about }: any) => (tool === "locate" ? { city: about } : "signed");

describe.each(PAGES)("long work in a chat, on ai $version (pawl/chat: $helped)", (sdk) => {
  test("a child is under way, and the notice tells of its writes", async () => {
    const { open, say, managerDecides, catchUp, load } = await longPage(sdk);
    const chat = open({ run });
    await say(chat, "do: helper(refund(1); subhelper(refund(2)))");
    expect(partsOf(chat)).toEqual(["helper input-available"]);
    expect(chat.texts).toEqual(["refund: Not done yet. It is waiting for a person's decision."]);
    await managerDecides();
    await managerDecides({ decision: "reject", note: "Too old." });
    await catchUp(chat);
    expect(chat.texts).toEqual([
      finished(),
      expect.stringMatching(/^refund: Done\.\n\nrefund: Not done\..*"Too old\."$/),
    ]);
    expect([partsOf(chat), chat.traffic.toolCalls]).toEqual([["helper output-available"], []]);
    const [receipt] = chat.run!.receipts;
    expect(chat.lastMessage?.parts.find((part) => part.type === "data-writes")?.data[0]).toEqual({
      callId: receipt?.callId,
      runId: receipt?.runId,
      tool: "refund",
      status: "done",
    });
    expect(JSON.parse(JSON.stringify(chat.messages))).toEqual(await load());
  });

  test("a deferred write is under way, and does not keep an approval from being sent", async () => {
    const { open, say, decide, effects, tokens, complete, catchUp, harness } = await longPage(sdk);
    const chat = open();
    await say(chat, "do: render + close + ship");
    await decide(chat, true);
    expect([effects, chat.texts]).toEqual([["close"], ["close: Done.\n\nship: Under way."]]);
    for (const token of tokens) await complete({ token, output: { url: "x" } });
    await harness.wait(chat.run!.runId);
    await catchUp(chat);
    expect([chat.texts, chat.traffic.toolCalls]).toEqual([[finished()], []]);
  });

  test.each([false, true])(
    "descendants' approvals and client tools work from the chat (reloaded: %s)",
    async (reloads) => {
      const { open, say, decide, effects, reload } = await longPage(sdk);
      let chat = open({ run });
      await say(chat, "do: helper(close(1); subhelper(sign); locate(Rome)); close(2)");
      for (const tool of ["close", "sign", "close"]) {
        if (reloads) chat = await reload({ run });
        expect(partsOf(chat).filter((part) => part.includes("approval"))).toEqual([`${tool} approval-requested`]);
        await decide(chat, true);
      }
      expect([chat.texts, effects, chat.run?.receipts.length]).toEqual([[finished()], ["close", "close"], 3]);
      expect(new Set(chat.tools.map(({ state }) => state))).toEqual(new Set(["output-available"]));
      expect(chat.tools.map(({ type }) => type.slice(5))).toEqual(
        reloads ? ["helper", "close"] : ["helper", "close", "sign", "locate", "close"],
      );
    },
  );

  test.each([0, 1_000])("children's questions are messages, which the next ones answer (%i ms apart)", async (ms) => {
    const { open, say, reload, clock, decide, send, harness } = await longPage(sdk);
    const chat = open();
    for (const text of ["do: helper(vague1) + helper(subhelper(vague2; close))", "Yes", "Yes"]) {
      await say(chat, text);
      await clock.advance(ms);
    }
    await decide(chat, true);
    const said = [expect.any(String), "Which order for vague1?", "Yes", "Which order for vague2?", "Yes", finished()];
    expect(chat.said).toEqual(said);
    const later = await reload();
    expect(later.said).toEqual(said);
    const answers = ({ messages }: typeof chat) => messages.flatMap(({ id, role }) => (role === "user" ? [] : id));
    expect(answers(later)).toEqual(answers(chat));
    // An answer that is sent again is no new turn.
    await send("user", "/chat/chat", chat.traffic.posted[1]);
    expect(await harness.runs.list({ workflow: "chat" })).toHaveLength(1);
  });

  test("a call that waits for a manager does not keep a child's approval from being sent", async () => {
    const { open, say, decide, effects } = await longPage(sdk);
    const chat = open({ run });
    await say(chat, "do: helper(locate; close) + refund");
    await decide(chat, true);
    expect([effects, chat.run?.on]).toEqual([["close"], "approval"]);
  });

  test("the stream stays open while a child works, and ends at a question that was answered elsewhere", async () => {
    const { open, release, harness, send, reload } = await longPage(sdk);
    const chat = open();
    const sent = chat.sendMessage({ text: "do: helper(slow) + helper(vague1)" });
    await expect.poll(() => partsOf(chat), PATIENT).toEqual(["helper input-available", "helper input-available"]);
    await expect.poll(() => harness.runs.list({ status: "waiting" }), PATIENT).toHaveLength(1);
    const [{ runId }] = (await harness.runs.list({ workflow: "chat" })) as [any];
    expect(chat.status).toBe("streaming");
    expect((await send("user", `/runs/${runId}/answer`, { answer: "A1" })).status).toBe(200);
    await sent;
    expect(chat.texts).toEqual(["Which order for vague1?"]);
    release();
    await harness.wait(runId);
    expect((await reload()).said.slice(1)).toEqual(["Which order for vague1?", "A1", finished()]);
  });

  test("a fallback's child is no tool part", async () => {
    const plain = workflow({ id: "plain", input: z.unknown(), prompt: () => "Hi", model: scriptedModel(["Sorry."]) });
    const fallback = { workflow: plain, label: "plain", lost: ["detail"], notice: "This is a plain answer." };
    const checks = (check: any) => [check.constraint("never", () => "Not good enough")];
    const { open, say } = await longPage(sdk, { workflow: { fallback, checks } });
    const chat = open();
    await say(chat, "Hi");
    expect([chat.texts, chat.tools]).toEqual([["This is a plain answer.\n\nSorry."], []]);
  });

  test("a message withdraws a card, and the notice says so in the user's words", async () => {
    const { open, say, send, decide, effects, harness } = await longPage(sdk);
    const chat = open();
    await say(chat, "do: close");
    await send("user", `/runs/${chat.run!.runId}/steer`, { message: "Never mind." });
    await harness.wait(chat.run!.runId);
    await decide(chat, true);
    expect(chat.texts).toEqual([finished(), "close: Not done. A new message arrived before it had started."]);
    expect([partsOf(chat), effects, chat.traffic.requests]).toEqual([["close output-error"], [], 2]);
  });

  test.each([false, true])("a reply that is steered as it streams is withdrawn (checked: %s)", async (isChecked) => {
    const { model, call } = pacedModel();
    const checks = (check: any) => (isChecked ? [check.constraint("any", () => true)] : []);
    const { open, send, reload, harness } = await longPage(sdk, { harness: { model }, workflow: { checks } });
    const chat = open();
    const sent = chat.sendMessage({ text: "Hi" });
    (await call()).say("Good morning");
    await expect.poll(() => chat.texts.join("") + chat.draft, PATIENT).toBe("Good morning");
    const [{ runId }] = (await harness.runs.list()) as [any];
    await send("user", `/runs/${runId}/steer`, { message: "In German." });
    (await call()).finish();
    (await call(1)).say("Guten Morgen");
    (await call(1)).finish();
    await sent;
    const withdrawn = isChecked ? [] : [expect.stringMatching(/^Good morning.*disregard it\.\]$/)];
    expect([chat.texts, chat.draft]).toEqual([[...withdrawn, "Guten Morgen"], ""]);
    expect((await reload()).texts).toEqual(["Guten Morgen"]);
  });

  test("a write that is made anew after a message withdrew it is no news", async () => {
    const model = scriptedModel([reply.call("refund", { about: "1" }), reply.call("refund", { about: "2" }), "Done."]);
    const { open, say, send, managerDecides, catchUp, harness } = await longPage(sdk, { harness: { model } });
    const chat = open();
    await say(chat, "Refund");
    await send("user", `/runs/${chat.run!.runId}/steer`, { message: "The other one." });
    await harness.wait(chat.run!.runId);
    await managerDecides();
    await catchUp(chat);
    expect([chat.texts, partsOf(chat)]).toEqual([["Done."], ["refund output-error", "refund output-available"]]);
  });

  test("compaction and the model's recall leave no trace", async () => {
    const read = tool({
      input: z.object({ page: z.int() }),
      risk: "read",
      run: ({ page }) => `${page} word`.repeat(800),
    });
    let [pages, recalls] = [0, 0];
    const model = scriptedModel(({ tools, text }) => {
      if (!tools?.length) return "A summary.";
      if (pages < 12) return reply.call("read", { page: ++pages });
      return recalls++ === 0
        ? reply.call("pawl_recall", { id: /id \\?"([^"\\]+)/.exec(text)?.[1] ?? "none" })
        : "Read it all.";
    });
    const { open, say, harness } = await longPage(sdk, {
      harness: { model },
      workflow: { tools: { read }, compaction: { atTokens: 6_000 } },
    });
    const chat = open();
    await say(chat, "Read");
    const events = await harness.history(chat.run!.runId);
    expect(events.some(({ call }) => call?.tool === "pawl_recall" && call.status === "succeeded")).toBe(true);
    expect([chat.texts, partsOf(chat)]).toEqual([["Read it all."], Array(12).fill("read output-available")]);
  });
});
