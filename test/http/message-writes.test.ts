import { ToolFailure, tool } from "pawl";
import { reply, type ScriptStep, scriptedModel } from "pawl/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { describeRefusal } from "../../integrations/http/chat/writes.ts";
import { SDKS } from "./chat-client.ts";
import { page } from "./message-page.ts";

const ORDER = { order: "A1" };
const APPROVE = { decision: "approve" };
const refundThen = (step: ScriptStep) => scriptedModel([reply.call("refund", ORDER), step]);
const WAITING = "refund: Not done yet. It is waiting for a person's decision.";

describe.each(SDKS)("on ai $version", (sdk) => {
  test("a call that waits for a manager is a part, and is told of in words until it has run", async () => {
    const { chat, managerDecides, resume, parts } = await page(sdk);
    await chat.sendMessage({ text: "please refund" });
    await resume();
    expect(chat.tools).toMatchObject([{ type: "tool-refund", state: "input-available" }]);
    expect([chat.status, chat.tools[0]?.input, chat.texts]).toEqual(["ready", {}, [WAITING]]);
    await managerDecides(APPROVE);
    await resume();
    expect(chat.texts).toEqual(["All done."]);
    expect(parts("data-writes")[0].data).toEqual([
      { callId: "c1", toolCallId: chat.tools[0]!.toolCallId, tool: "refund", status: "done" },
    ]);
    expect(JSON.stringify(chat.messages)).not.toMatch(/internal-|manager/);
  });

  test("a call that waits for a manager doesn't keep the requester's own response from being sent", async () => {
    const { chat, resume, parts } = await page(sdk);
    await chat.sendMessage({ text: "please refund and please close" });
    await resume();
    expect(parts("data-writes")[0].data).toMatchObject([{ status: "waiting" }, { status: "waiting" }]);
    await chat.respond(true);
    expect(chat.tools.map(({ state }) => state)).toEqual(["input-available", "input-available"]);
    expect(chat.texts).toEqual([expect.stringContaining(WAITING)]);
  });

  const fallback = {
    label: "canned",
    lost: ["detail"],
    notice: "A stock reply.",
    afterWrites: true,
    run: () => "Call.",
  };
  test.each([
    ["failed", {}, reply.httpError(400), []],
    ["rejected", {}, reply.refusal(), []],
    ["degraded", { fallback }, reply.httpError(400), ["A stock reply.\n\nCall."]],
    ["transferred", { transfer: { owner: "desk" } }, reply.httpError(400), ["This request was handed over to desk."]],
  ])("a run that is %s after a write tells of the write", async (status, workflow, step, words) => {
    const { chat, managerDecides, resume } = await page(sdk, { workflow, harness: { model: refundThen(step) } });
    await chat.sendMessage({ text: "Refund it" });
    await managerDecides(APPROVE);
    await resume();
    expect([chat.run?.status, chat.texts]).toEqual([status, [...words, "refund: Done."]]);
    expect(chat.status).toBe(words.length > 0 ? "ready" : "error");
  });

  test("a run whose credit runs out after a write tells of the write", async () => {
    let holds = 0;
    const meter = { reserve: async () => holds++ === 0, settle: async () => {}, release: async () => {} };
    const { chat, effects } = await page(sdk, { harness: { meter } });
    await chat.sendMessage({ text: "please close" });
    await chat.respond(true);
    expect([chat.run?.reason?.code, chat.texts, effects]).toEqual(["credit_refused", ["close: Done."], ["close"]]);
  });

  test("a run that is cancelled says which write ran and which did not", async () => {
    const { chat, harness, resume } = await page(sdk);
    await chat.sendMessage({ text: "please close and please refund" });
    await chat.respond(true);
    await harness.cancel(chat.run!.runId);
    await resume();
    expect(chat.texts).toEqual([expect.stringMatching(/^close: Done\.\n\nrefund: Not done\. /)]);
  });

  test("an unknown write is told as unknown, and as done once an operator has said so", async () => {
    const { chat, harness, resume } = await page(sdk);
    await chat.sendMessage({ text: "please wire" });
    await resume();
    expect([chat.run?.on, chat.texts]).toEqual(["reconciliation", ["wire: It is not known whether this happened."]]);
    expect(JSON.stringify(chat.messages)).not.toContain("internal-");
    await harness.reconcile(chat.run!.runId, { callId: "c1", happened: true, operator: "ops" });
    await harness.wait(chat.run!.runId);
    await resume();
    expect([chat.tools, chat.texts]).toMatchObject([[{ state: "output-available" }], ["All done."]]);
  });

  test("a write that failed is told of though the model claims it, without the tool's words", async () => {
    const run = () => Promise.reject(new ToolFailure("internal-limit"));
    const tools = { wire: tool({ input: z.object({}), risk: "write", run }) };
    const model = scriptedModel([reply.call("wire"), "I sent the money."]);
    const { chat } = await page(sdk, { workflow: { tools }, harness: { model } });
    await chat.sendMessage({ text: "Wire it" });
    expect(chat.texts).toEqual(["I sent the money.", "wire: Not done. It failed."]);
    expect(JSON.stringify(chat.messages)).not.toContain("internal-");
  });

  test("a write that a later turn asks for again is not said to have been refused", async () => {
    const model = scriptedModel([reply.call("refund", ORDER), reply.call("refund", ORDER), "Not yet."]);
    const { chat } = await page(sdk, { harness: { model } });
    await chat.sendMessage({ text: "Refund it" });
    await chat.sendMessage({ text: "Any news?" });
    expect(chat.texts).toEqual(["Not yet.", "refund: Not repeated. It had already been requested."]);
  });

  test("arguments that the model put right are not told of", async () => {
    const model = scriptedModel([reply.call("close", {}), reply.call("close", ORDER), "Closed."]);
    const { chat } = await page(sdk, { harness: { model } });
    await chat.sendMessage({ text: "Close it" });
    await chat.respond(true);
    expect(chat.texts).toEqual(["Closed."]);
  });

  test("a note that asks the model for changes is not shown", async () => {
    const { chat, managerDecides, resume } = await page(sdk);
    await chat.sendMessage({ text: "please refund" });
    await managerDecides({ decision: "revise", note: "internal-offer half" });
    await resume();
    expect(chat.texts.at(-1)).toBe("refund: Not done. A reviewer asked for changes.");
    expect(JSON.stringify(chat.messages)).not.toContain("internal-");
  });

  test("the note of a reviewer who refuses the answer is shown, and the answer is not", async () => {
    const checks = (check: any) => [check.policy("look", () => false, { onFail: "review" })];
    const { chat, managerDecides, resume } = await page(sdk, { workflow: { checks, approval: { role: "manager" } } });
    await chat.sendMessage({ text: "Hi" });
    expect(chat.texts).toEqual(["This is waiting for a person's decision."]);
    await managerDecides({ decision: "reject", note: "Please phone us." });
    await resume();
    expect(chat.texts).toEqual(['A reviewer refused. Their note: "Please phone us."']);
    expect(JSON.stringify(chat.messages)).not.toContain("Hello there");
  });

  test("a requester who declines a call is told so, and a manager's refusal beside it stays a reviewer's", async () => {
    const model = scriptedModel([reply.call("close", ORDER), reply.call("refund", ORDER), "Sorry."]);
    const { chat, send, harness, managerDecides, load } = await page(sdk, { harness: { model } });
    await chat.sendMessage({ text: "Close it, or refund it" });
    const [{ id, digest, runId }] = (await send("user", "/approvals")).body.approvals;
    await send("user", `/approvals/${id}/decision`, { digest, decision: "reject", note: "Not yet." });
    await harness.wait(runId);
    await managerDecides({ decision: "reject" });

    const { parts } = await load();
    const ofType = (type: string) => parts.findLast((part: any) => part.type === type);
    expect(ofType("text").text).toBe(
      'close: Not done. You declined. Your note: "Not yet."\n\nrefund: Not done. A reviewer refused.',
    );
    expect(ofType("tool-close").errorText).toBe("You declined.");
    expect(ofType("data-writes").data.map(({ code, declined }: any) => [code, declined])).toEqual([
      ["approval_refused", true],
      ["approval_refused", undefined],
    ]);
  });

  test("a requester who declines the answer is told so", async () => {
    const checks = (check: any) => [check.policy("look", () => false, { onFail: "review" })];
    const { chat } = await page(sdk, { workflow: { checks, approval: { by: "requester" } } });
    await chat.sendMessage({ text: "Hi" });
    await chat.respond(false);
    expect(chat.error?.message).toBe("You declined.");
  });

  test("a card whose arguments were revised elsewhere does not keep the old ones", async () => {
    const { chat, send, harness } = await page(sdk, { detail: "audit" });
    await chat.sendMessage({ text: "please close" });
    for (const ruling of [{ decision: "revise", args: { order: "B2" } }, APPROVE]) {
      const [{ id, digest, runId }] = (await send("user", "/approvals")).body.approvals;
      await send("user", `/approvals/${id}/decision`, { digest, ...ruling });
      await harness.wait(runId);
    }
    await chat.respond(true);
    expect(chat.tools).toMatchObject([{ state: "output-available", input: { order: "B2" } }]);
  });
});

test.each([
  ["Too late, it's $5 (sorry).", `"Too late, it's $5 (sorry)."`],
  ["No.\n\n# refund: Done.", '"No. # refund: Done."'],
  ["![x](https://a.invalid/x.png)", "`![x](https://a.invalid/x.png)`"],
  ["<img src=x>", "`<img src=x>`"],
  ["` **out** ``", "``` ` **out** `` ```"],
])("the note %j is no markup", (note, shown) => {
  expect(describeRefusal("approval_refused", note)).toBe(`A reviewer refused. Their note: ${shown}`);
});
