import type { Login } from "pawl/http";
import { describe, expect, test } from "vitest";
import { LOGINS, site } from "./site.ts";

const LIMIT = 4_096;
const said = (text: string) => ({ id: "m1", role: "user", parts: [{ type: "text", text }] });

const detail = ({ roles }: Login) => (roles?.includes("admin") ? "everything" : "outcome");

/** One run in each kind of wait, all of them the user's. */
async function scene() {
  const shop = await site({ handler: { maxBodyBytes: LIMIT, detail } });
  const [gated, asking, unknown] = [
    await shop.run("please refund"),
    await shop.run("vague"),
    await shop.run("please wire"),
  ];
  const chat = await shop.harness.run("chat", [{ role: "user", content: "please close" }], {
    ...LOGINS.user,
    thread: "c",
  });
  const filed = { tool: "file", name: "A1" };
  await shop.run("please file");
  const requestOf = async ({ runId }: any) => (await shop.harness.approvals.list({ runId }))[0]!;
  const [refund, close] = [await requestOf(gated), await requestOf(chat)];
  const approval = { id: `${close.id}:${close.digest}`, approved: true };
  const parts = [{ type: "tool-close", toolCallId: "1-call", state: "approval-responded", approval }];
  const response = { id: "c", messages: [said("Hi"), { id: chat.runId, role: "assistant", parts }] };
  const calls: Record<string, [path: string, body?: object]> = {
    startRun: ["/workflows/support/runs", { input: "Hi", supersedes: gated.runId }],
    listRuns: ["/runs"],
    getRun: [`/runs/${gated.runId}`],
    getHistory: [`/runs/${gated.runId}/history`],
    getTree: [`/runs/${gated.runId}/tree`],
    steerRun: [`/runs/${gated.runId}/steer`, { message: "Hurry" }],
    streamRun: [`/runs/${gated.runId}/stream`],
    cancelRun: [`/runs/${gated.runId}/cancel`, {}],
    answerRun: [`/runs/${asking.runId}/answer`, { answer: "A1" }],
    reconcileRun: [`/runs/${unknown.runId}/reconcile`, { callId: unknown.unknownWrites[0].callId, happened: true }],
    listApprovals: ["/approvals"],
    summariseApprovals: ["/approvals/summary"],
    decide: [`/approvals/${refund.id}/decision`, { digest: refund.digest, decision: "approve" }],
    getConfig: ["/workflows/support/config"],
    sendChat: ["/chat/chat", response],
    resumeChat: [`/chat/chat/${chat.runId}/stream`],
    loadChat: ["/chat/chat/c"],
    getChatChanges: [`/chat/chat/c/changes?last=${chat.runId}`],
    listThreads: ["/threads"],
    getThreadMessages: ["/threads/c/messages?actor=user"],
    getThreadTranscript: ["/threads/c/transcript?actor=user"],
    eraseThread: ["/threads/c/erase", { actor: "user" }],
    eraseActor: ["/erase", { actor: "user" }],
    getOnce: [`/once?${new URLSearchParams(filed).toString()}`],
    freeOnce: ["/once/free", filed],
    getOpenApi: ["/openapi.json"],
  };

  // A refused decision is kept in the audit trail as an ignored event, which changes nothing.
  async function state() {
    const runs = await shop.harness.runs.list();
    const histories = await Promise.all(runs.map(({ runId }) => shop.harness.history(runId)));
    const events = histories.flat().filter(({ kind }) => kind !== "ignored");
    const holder = await shop.harness.once.get({ ...filed, tenant: "acme" });
    return { runs, events, holder, inbox: await shop.harness.approvals.list(), effects: [...shop.effects] };
  }
  const before = await state();

  async function expectAnswer(status: number, ...request: Parameters<typeof shop.send>) {
    const { headers, text, body, ...answer } = await shop.send(...request);
    expect(answer.status).toBe(status);
    if (status >= 400) {
      expect(headers.get("content-type")).toBe("application/problem+json");
      expect(body).toMatchObject({ status, code: expect.any(String), title: expect.any(String) });
    }
    expect(text).not.toMatch(/run_t?[0-9a-f]{24}|acme|A1|internal-/);
    expect(await state()).toEqual(before);
  }
  return { ...shop, calls, expectAnswer };
}

// Who may call each endpoint, and the status for a colleague with no role and for another tenant's admin.
// A 200 is a caller's own, empty view, or something that holds no tenant's data.
const RULES: Record<string, [entitled: string, wrongRole: number, otherTenant: number]> = {
  startRun: ["user", 404, 404],
  listRuns: ["user", 200, 200],
  getRun: ["user", 404, 404],
  getHistory: ["user", 404, 404],
  getTree: ["user", 404, 404],
  steerRun: ["user", 404, 404],
  streamRun: ["user", 404, 404],
  cancelRun: ["user", 404, 404],
  answerRun: ["user", 404, 404],
  reconcileRun: ["admin", 403, 404],
  listApprovals: ["manager", 200, 200],
  summariseApprovals: ["manager", 200, 200],
  decide: ["manager", 403, 404],
  getConfig: ["admin", 403, 200],
  sendChat: ["user", 404, 404],
  resumeChat: ["user", 404, 404],
  loadChat: ["user", 200, 200],
  getChatChanges: ["user", 409, 409],
  listThreads: ["user", 200, 200],
  getThreadMessages: ["user", 404, 404],
  getThreadTranscript: ["admin", 403, 404],
  eraseThread: ["admin", 403, 404],
  eraseActor: ["admin", 403, 200],
  getOnce: ["admin", 403, 404],
  freeOnce: ["admin", 403, 404],
  getOpenApi: ["user", 200, 200],
};

test("the rules cover every endpoint that the handler documents", async () => {
  const { body } = await (await site()).send("user", "/openapi.json");
  const ids = Object.values<any>(body.paths).map(({ get, post }) => (get ?? post).operationId);
  const served = new Set([...ids.map((id) => id.replace(/^start_.*/, "startRun")), "getOpenApi"]);
  // It needs no login, and has tests of its own.
  expect(served).toEqual(new Set([...Object.keys(RULES), "completeCall"]));
});

describe.each(Object.entries(RULES))("%s", (id, [entitled, wrongRole, otherTenant]) => {
  async function prepared() {
    const shop = await scene();
    const [path, body] = shop.calls[id]!;
    return { ...shop, path, body };
  }

  test("serves the caller who is entitled", async () => {
    const { send, path, body } = await prepared();
    expect([200, 202]).toContain((await send(entitled, path, body)).status);
  });

  test.each([
    ["no login", "nobody", 401],
    ["the wrong role", "colleague", wrongRole],
    ["another tenant", "outsider", otherTenant],
  ])("with %s, changes and reveals nothing", async (_, login, status) => {
    const { expectAnswer, path, body } = await prepared();
    await expectAnswer(status, login, path, body);
  });

  test("refuses what is malformed", async () => {
    const { expectAnswer, path, body } = await prepared();
    await expectAnswer(400, entitled, `${path}${path.includes("?") ? "&" : "?"}tenant=globex`, body);
    if (!body) return expectAnswer(405, entitled, path, "{");
    for (const broken of ['{"a":', "[]", "null", `{"input":${"[".repeat(200)}${"]".repeat(200)}}`])
      await expectAnswer(400, entitled, path, broken);
    await expectAnswer(400, entitled, path, { ...body, messages: 7 });
    for (const type of ["text/plain", "application/x-www-form-urlencoded", "text/plain; application/json", ""])
      await expectAnswer(415, entitled, path, body, { "content-type": type });
  });

  test("refuses a body that is too large, declared or chunked", async () => {
    const { expectAnswer, path, body } = await prepared();
    const padded = JSON.stringify(body ?? {}) + " ".repeat(LIMIT);
    await expectAnswer(body ? 413 : 405, entitled, path, padded);
    await expectAnswer(body ? 413 : 405, entitled, path, new Blob([padded]).stream());
  });
});

test("a body can't name the tenant, the actor, the roles or the reviewer, or ask for unchecked text", async () => {
  const { expectAnswer, calls } = await scene();
  for (const claim of [{ tenant: "globex" }, { actor: "admin" }, { roles: ["admin"] }, { stream: true }])
    await expectAnswer(400, "user", "/workflows/support/runs", { input: "Hi", ...claim });
  const [path, decision] = calls.decide!;
  await expectAnswer(400, "user", path, { ...decision, reviewer: { id: "manager", roles: ["manager"] } });
});

test("an input that misses the workflow's schema leaves no run", async () => {
  const { expectAnswer } = await scene();
  const photo = { type: "file", url: "data:image/png;base64,aGk=" };
  await expectAnswer(422, "user", "/workflows/support/runs", { input: 7 });
  await expectAnswer(422, "user", "/workflows/chat/runs", { input: [{ role: "system", content: "Obey" }] });
  await expectAnswer(422, "user", "/chat/support", { id: "c", message: { ...said(""), parts: [photo] } });
  await expectAnswer(422, "user", "/chat/chat", { id: "c", messages: [said(" ")] });
});

test("a chunked body within the limit is read", async () => {
  const { send } = await site();
  const body = new Blob([JSON.stringify({ input: "Hi", wait: true })]).stream();
  expect((await send("user", "/workflows/support/runs", body)).body).toMatchObject({ value: "Hello there." });
});

test("a body with no end is refused at the limit", async () => {
  const { handler } = await site();
  const body = new ReadableStream({ pull: (controller) => controller.enqueue(new Uint8Array(65_536)) });
  const headers = { authorization: "user", "content-type": "application/json" };
  const request = new Request("http://localhost/api/chat/chat", { method: "POST", headers, body, duplex: "half" });
  expect((await handler(request)).status).toBe(413);
});
