import { format } from "node:util";
import { Validator } from "@cfworker/json-schema";
import { createHarness, memoryStore, PawlError, workflow } from "pawl";
import { createHandler } from "pawl/http";
import { reply, scriptedModel } from "pawl/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { holdTimers, LOGINS, site } from "./site.ts";

describe("runs", () => {
  test("a run is started, read at its location, and belongs to the login", async () => {
    const { send, harness } = await site();
    const { status, body, headers } = await send("user", "/workflows/support/runs", { input: "Hi" });
    expect([status, headers.get("location")]).toEqual([202, `/api/runs/${body.runId}`]);
    await harness.wait(body.runId);
    const read = await send("user", `/runs/${body.runId}`);
    expect(read.body).toMatchObject({ status: "accepted", value: "Hello there." });
    expect(read.headers.get("cache-control")).toContain("no-store");
    expect(await harness.runs.list()).toMatchObject([{ tenant: "acme", actor: "user" }]);
  });

  test("an idempotency key gives one run for each caller, and refuses another input", async () => {
    const { send, model, harness } = await site();
    const start = (login: string, input: string) =>
      send(login, "/workflows/support/runs", { input, wait: true }, { "idempotency-key": "k" });
    const [first, again] = await Promise.all([start("user", "Hi"), start("user", "Hi")]);
    expect([again.body.runId, model.calls.length]).toEqual([first.body.runId, 1]);
    expect((await start("user", "Bye")).body).toMatchObject({ status: 409, code: "key_conflict" });
    expect((await start("outsider", "Hi")).body.runId).not.toBe(first.body.runId);
    expect((await harness.run("support", "Bye", { ...LOGINS.user, key: "k" })).status).toBe("accepted");
  });

  test("a caller who waits is given the run's id if the harness closes first", async () => {
    const flow = workflow({ id: "slow", input: z.string(), prompt: (text) => text });
    const model = scriptedModel([reply.httpError(429, { headers: { "retry-after": "60" } })]);
    const onEvent = ({ to }) => to === "recoverable" && setImmediate(() => void harness.close());
    const harness = createHarness({ workflows: [flow], model, store: memoryStore(), onEvent });
    const handle = createHandler(harness, { workflows: [flow], authenticate: () => LOGINS.user });
    const body = JSON.stringify({ input: "Hi", wait: true });
    const headers = { "content-type": "application/json" };
    const response = await handle(
      new Request("http://localhost/workflows/slow/runs", { method: "POST", body, headers }),
    );
    expect([response.status, await response.json()]).toEqual([202, { runId: expect.any(String) }]);
  });

  test("users list their own runs and admins their tenant's, a page at a time", async () => {
    const { send, run } = await site();
    for (const login of ["user", "colleague", "outsider"]) await run("Hi", login);
    const list = async (login: string, query = "") => (await send(login, `/runs${query}`)).body.runs;
    expect(await list("user", "?actor=colleague")).toMatchObject([{ actor: "user", tenant: "acme" }]);
    const [first] = await list("admin", "?limit=1");
    const rest = await list("admin", `?after=${encodeURIComponent(first.cursor)}`);
    expect(new Set([first, ...rest].map(({ actor, tenant }) => `${actor}@${tenant}`))).toEqual(
      new Set(["user@acme", "colleague@acme"]),
    );
    expect((await send("admin", "/runs?after=nonsense")).status).toBe(400);
  });

  test("a manager's decision works once, and only for what was shown", async () => {
    const { send, run, harness, effects } = await site();
    const { runId } = await run("please refund");
    const [{ id, digest, args }] = (await send("manager", "/approvals")).body.approvals;
    const decide = async (login: string, shown: string) =>
      (await send(login, `/approvals/${id}/decision`, { digest: shown, decision: "approve" })).body;
    expect(args).toEqual({ order: "A1" });
    expect(await decide("user", digest)).toMatchObject({ status: 403 });
    expect(await decide("manager", "other")).toMatchObject({ status: 409, code: "stale" });
    expect(await decide("manager", digest)).toEqual({ outcome: "recorded" });
    expect(await decide("manager", digest)).toMatchObject({ status: 409, code: "already_decided" });
    expect([(await harness.wait(runId)).status, effects]).toEqual(["accepted", ["refund"]]);
  });

  test("a question is answered, a write reconciled and a run cancelled", async () => {
    const { send, run, harness } = await site();
    const [asking, unknown, gated] = [await run("vague"), await run("please wire"), await run("please refund")];
    expect(asking.question).toBe("Which order?");
    await send("user", `/runs/${asking.runId}/answer`, { answer: "A1", questionNumber: asking.questionNumber });
    await send("admin", `/runs/${unknown.runId}/reconcile`, { callId: "c1", happened: true });
    expect((await harness.wait(asking.runId)).status).toBe("accepted");
    expect((await harness.wait(unknown.runId)).receipts).toMatchObject([{ reconciled: true }]);
    expect((await send("user", `/runs/${gated.runId}/cancel`, "")).body.status).toBe("cancelled");
    expect((await send("user", `/runs/${asking.runId}/answer`, { answer: "A2" })).body.code).toBe("not_waiting");
  });

  test("an admin's resolved configuration is their own tenant's", async () => {
    const resolve = ({ tenant }: any) => ({ model: scriptedModel([], { modelId: `for-${tenant}` }) });
    const { send } = await site({ harness: { resolve } });
    expect((await send("admin", "/workflows/support/config")).body.model.modelId).toBe("for-acme");
    expect((await send("outsider", "/workflows/support/config")).body.model.modelId).toBe("for-globex");
  });

  test("values that JSON lacks come through, in a response and in a stream", async () => {
    const rich = { big: 2n ** 70n, at: new Date(0), map: new Map([["a", 1n]]), set: new Set([1]), far: Infinity };
    const output = z.object({}).transform(() => ({ ...rich, bytes: new Uint8Array([104, 105]) }));
    const { run, send } = await site({ workflow: { output }, harness: { model: scriptedModel([reply.json({})]) } });
    const { value, runId } = await run("Hi");
    const big = "1180591620717411303424";
    expect(value).toEqual({
      big,
      at: "1970-01-01T00:00:00.000Z",
      map: [["a", "1"]],
      set: [1],
      far: "Infinity",
      bytes: "aGk=",
    });
    expect((await send("user", `/runs/${runId}/stream`)).text).toContain(big);
  });

  test("a body with a byte-order mark reads like a clean one", async () => {
    const { send } = await site();
    expect((await send("user", "/workflows/support/runs", '\uFEFF{"input":"Hi"}\r\n')).status).toBe(202);
  });
});

describe("what a caller is shown", () => {
  async function allOf(send: Awaited<ReturnType<typeof site>>["send"], login: string, runId: string) {
    const answers = await Promise.all(["", "/history", "/stream"].map((tail) => send(login, `/runs/${runId}${tail}`)));
    expect(answers.map(({ status }) => status)).toEqual([200, 200, 200]);
    return answers.map(({ text }) => text).join("\n");
  }

  test("tools' outputs and reviewers are for admins", async () => {
    const { send, run, harness } = await site();
    const { runId } = await run("please lookup and please refund");
    const [{ id, digest }] = (await send("manager", "/approvals")).body.approvals;
    await send("manager", `/approvals/${id}/decision`, { digest, decision: "approve" });
    await harness.wait(runId);
    expect(await allOf(send, "user", runId)).not.toMatch(/internal-|manager|pawl_/);
    for (const secret of ["internal-margin", "internal-ledger-7", "manager"])
      expect(await allOf(send, "admin", runId)).toContain(secret);
  });

  test("the answer that a transfer holds back is not shown to the user", async () => {
    const checks = (check: any) => [check.policy("legal", (text: string) => `Not: ${text}`, { onFail: "transfer" })];
    const { send, run } = await site({ workflow: { checks, transfer: { owner: "legal-desk" } } });
    const { runId, status, owner } = await run("Hi");
    expect([status, owner]).toEqual(["transferred", "legal-desk"]);
    expect(await allOf(send, "user", runId)).not.toContain("Hello there");
    expect((await send("admin", `/runs/${runId}`)).body.evidence.candidate).toBe("Hello there.");
  });

  test("a provider's words are only for those whom the host names", async () => {
    const model = scriptedModel(() => reply.httpError(400, { body: { error: { message: "org-77 is blocked" } } }));
    const detail = ({ actor }: any) => (actor === "user" ? "everything" : "audit");
    for (const [handler, isShown] of [
      [{}, false],
      [{ detail }, true],
    ] as const) {
      const { send, run } = await site({ harness: { model }, handler });
      const { runId, reason } = await run("Hi");
      expect(reason.code).toBe("provider_rejected");
      expect((await allOf(send, "user", runId)).includes("org-77")).toBe(isShown);
      expect(await allOf(send, "admin", runId)).not.toContain("org-77");
    }
  });

  test("a workflow that is not exposed is not found, nor are its runs and requests", async () => {
    const { send, harness, effects } = await site({ handler: { workflows: ["chat"] } });
    const shown = await harness.run("chat", [{ role: "user", content: "Hi" }], LOGINS.user);
    const { runId } = await harness.run("support", "please refund", LOGINS.user);
    await harness.run("support", "Hi", LOGINS.user);
    const [{ id, digest }] = (await harness.approvals.list()) as [any];
    const answers = await Promise.all([
      send("user", "/workflows/support/runs", { input: "Hi" }),
      send("admin", "/workflows/support/config"),
      ...["", "/history", "/stream"].map((tail) => send("user", `/runs/${runId}${tail}`)),
      send("user", `/runs/${runId}/cancel`, {}),
      send("user", `/chat/chat/${runId}/stream`),
      send("manager", `/approvals/${id}/decision`, { digest, decision: "approve" }),
    ]);
    expect(new Set(answers.map(({ status }) => status))).toEqual(new Set([404]));
    expect((await send("user", "/runs?limit=1")).body.runs).toMatchObject([{ runId: shown.runId }]);
    expect([(await send("manager", "/approvals")).body.approvals, effects]).toEqual([[], []]);
    expect((await send("user", "/openapi.json")).text).not.toMatch(/\bsupport/);
  });

  test("a hidden workflow's request is not found by those who can't decide it, open or not", async () => {
    const { send, harness } = await site({ handler: { workflows: ["chat"] } });
    const { runId } = await harness.run("support", "please refund", LOGINS.user);
    const [{ id, digest }] = (await harness.approvals.list()) as [any];
    const statusFor = async (login: string) =>
      (await send(login, `/approvals/${id}/decision`, { digest, decision: "approve" })).status;
    const history = await harness.history(runId);
    expect([await statusFor("user"), await statusFor("colleague")]).toEqual([404, 404]);
    expect(await harness.history(runId)).toEqual(history);
    await harness.cancel(runId);
    expect([await statusFor("manager"), await statusFor("colleague")]).toEqual([404, 404]);
  });

  test("a run whose payloads are gone stays hidden, or keeps its history", async () => {
    const store = memoryStore();
    const { send, harness } = await site({ harness: { store }, handler: { workflows: ["chat"] } });
    const shown = await harness.run("chat", [{ role: "user", content: "Hi" }], LOGINS.user);
    const hidden = await harness.run("support", "Hi", LOGINS.user);
    const statuses = [];
    for (const { runId } of [shown, hidden]) {
      await store.erase(runId, "payloads");
      for (const tail of ["", "/stream", "/history"])
        statuses.push((await send("user", `/runs/${runId}${tail}`)).status);
    }
    expect(statuses).toEqual([410, 410, 200, 404, 404, 404]);
  });

  test("a run's log is not read to learn whether its workflow is exposed", async () => {
    const store = memoryStore();
    const events = vi.spyOn(store, "events");
    const { send, run } = await site({ harness: { store }, handler: { workflows: ["support"] } });
    const { runId } = await run("vague");
    expect((await send("user", `/runs/${runId}`)).status).toBe(200);
    expect((await send("user", `/runs/${runId}/cancel`, {})).status).toBe(200);
    expect(events).not.toHaveBeenCalled();
    await send("user", `/runs/${runId}/history`);
    expect(events).toHaveBeenCalledOnce();
  });
});

describe("faults", () => {
  test.each([
    ["no actor", () => ({ tenant: "acme" }), 401],
    ["an empty actor", () => ({ tenant: "acme", actor: "" }), 401],
    ["`true`", () => true, 500],
    ["roles that are not a list", () => ({ actor: "a", roles: "admin" }), 500],
    ["a throw", () => Promise.reject(new PawlError("invalid_argument", "internal-db is down")), 500],
  ])("a login with %s lets nobody in", async (_, authenticate: any, status) => {
    const { send, faults } = await site({ handler: { authenticate } });
    const answer = await send("user", "/runs");
    expect([answer.status, answer.body.detail, faults.length]).toEqual([status, undefined, status === 500 ? 1 : 0]);
  });

  test("with no onError, a fault is logged without its secrets and personal data", async () => {
    const logged = vi.spyOn(console, "error").mockImplementation(() => {});
    onTestFinished(() => logged.mockRestore());
    const fault = Object.assign(new Error("No session for mia@example.org"), { authorization: "Bearer abc123xyz" });
    const { send } = await site({ handler: { authenticate: () => Promise.reject(fault), onError: undefined } });
    await send("user", "/runs");
    const line = format(...logged.mock.calls.flat());
    expect(line).toContain("No session for [email]");
    expect(line).not.toContain("abc123xyz");
  });

  test("a store's error goes to the host, and not to the caller", async () => {
    const fault = new PawlError("store_unavailable", "internal-redis:6379 refused");
    const { send, faults } = await site({
      harness: { store: { ...memoryStore(), list: () => Promise.reject(fault) } },
    });
    const { status, text } = await send("user", "/runs");
    expect([status, text.includes("internal-"), faults]).toEqual([503, false, [fault]]);
  });

  test("an input schema that throws is a 503 that leaves no run, and its words go to the host", async () => {
    const cause = new Error("internal-directory is down");
    const input = z.string().transform(() => {
      throw cause;
    });
    const { send, faults, harness } = await site({ workflow: { input } });
    const { status, text } = await send("user", "/workflows/support/runs", { input: "Hi" });
    expect([status, text.includes("internal-"), await harness.runs.list()]).toEqual([503, false, []]);
    expect(faults).toMatchObject([{ code: "admission_unavailable", cause }]);
  });

  test("an input schema that hangs is given up on", async () => {
    holdTimers();
    let onAsked = () => {};
    const asked = new Promise<void>((resolve) => (onAsked = resolve));
    const hang = () => new Promise<boolean>(() => onAsked());
    const { url, handler, faults, harness } = await site({ workflow: { input: z.string().refine(hang) } });
    const headers = { authorization: "user", "content-type": "application/json" };
    const answer = handler(
      new Request(`${url}/workflows/support/runs`, { method: "POST", headers, body: '{"input":"Hi"}' }),
    );
    await asked;
    vi.advanceTimersByTime(30_000);
    expect((await answer).status).toBe(503);
    expect([faults, await harness.runs.list()]).toMatchObject([[{ code: "admission_unavailable" }], []]);
  });

  test("a mistake in the options throws at once, and names it", async () => {
    const { harness } = await site();
    const authenticate = () => undefined;
    expect(() => createHandler(harness, {} as never)).toThrow(/authenticate/);
    expect(() => createHandler(harness, { authenticate, workflows: ["suport"] })).toThrow(/"suport"/);
    expect(() => createHandler(harness, { authenticate, basePath: "api" })).toThrow(/basePath/);
    expect(() => createHandler(harness, { authenticate, maxBodyBytes: NaN })).toThrow(/maxBodyBytes/);
  });
});

describe("the OpenAPI document", () => {
  const json = (part: any) => part.content["application/json"].schema;

  test("describes what the endpoints send", async () => {
    const { send, run } = await site();
    const { runId } = await run("please lookup and please refund");
    const { paths, components } = (await send("admin", "/openapi.json")).body;
    for (const path of [
      "/runs",
      "/runs/{runId}",
      "/runs/{runId}/history",
      "/runs/{runId}/tree",
      "/approvals",
      "/workflows/{workflow}/config",
    ]) {
      const { body } = await send("admin", path.replace("{runId}", runId).replace("{workflow}", "support"));
      const schema = new Validator({ ...json(paths[path].get.responses[200]), components }, "2020-12");
      expect([schema.validate(body).errors, schema.validate({}).valid]).toEqual([[], false]);
    }
  });

  test("accepts the bodies that the handler accepts, with a recursive input", async () => {
    const tree: z.ZodType = z.lazy(() => z.object({ children: z.array(tree) }));
    const prune = workflow({ id: "prune", input: tree, prompt: () => "Prune" });
    const harness = createHarness({ workflows: [prune], model: scriptedModel(["Done"]), store: memoryStore() });
    const handler = createHandler(harness, { authenticate: () => ({ actor: "user" }) });
    const { paths, components }: any = await (await handler(new Request("http://localhost/openapi.json"))).json();
    const schema = new Validator({ ...json(paths["/workflows/prune/runs"].post.requestBody), components }, "2020-12");
    const good = { input: { children: [{ children: [] }] } };
    const verdicts = [];
    for (const body of [good, { input: { children: [{}] } }, { ...good, tenant: "x" }, {}]) {
      const init = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
      const { ok } = await handler(new Request("http://localhost/workflows/prune/runs", init));
      verdicts.push([schema.validate(body).valid, ok]);
    }
    expect(verdicts).toEqual([
      [true, true],
      [false, false],
      [false, false],
      [false, false],
    ]);
    await harness.close();
  });
});
