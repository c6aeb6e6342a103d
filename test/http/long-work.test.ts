import { inspect } from "node:util";
import { memoryStore } from "pawl";

import { describe, expect, test, vi } from "vitest";
import { agency, EMAIL, HOUR } from "./agency.ts";
import { LOGINS } from "./site.ts";

const output = { url: "https://example.com/1.png" };

describe("POST /completions", () => {
  test("needs only the token, which works once", async () => {
    const authenticate = vi.fn<() => undefined>();
    const { harness, tokens, complete } = await agency({ handler: { authenticate } });
    const { runId } = await harness.run("support", "do: render", LOGINS.user);
    const [token] = tokens;
    expect(await complete({ token, output })).toMatchObject({ status: 200, body: { outcome: "recorded" } });
    expect(await complete({ token, error: "No." })).toMatchObject({ status: 409, body: { code: "already_completed" } });
    expect(await harness.wait(runId)).toMatchObject({ value: expect.stringContaining(output.url) });
    expect(authenticate).not.toHaveBeenCalled();
  });

  test("says why a completion is invalid, without the token, and the token still works", async () => {
    const { run, tokens, complete, harness } = await agency();
    const { runId } = await run("do: render");
    const [token = ""] = tokens;
    const misfit = await complete({ token, output: { url: 7 } });
    expect(misfit).toMatchObject({
      status: 422,
      body: { code: "invalid_completion", detail: expect.stringContaining("url") },
    });
    for (const rest of [{}, { output, error: "Both" }, { output, [token]: 1 }, { error: "" }]) {
      const { status, text } = await complete({ token, ...rest });
      expect([status, text.includes(token)]).toEqual([422, false]);
    }
    expect((await complete({ token, error: "The farm is closed." })).status).toBe(200);
    expect(await harness.wait(runId)).toMatchObject({ value: expect.stringContaining("The farm is closed.") });
  });

  test("a late one is gone", async () => {
    const { run, tokens, complete, clock } = await agency();
    await run("do: render");
    await clock.advance(HOUR);
    expect(await complete({ token: tokens[0], output })).toMatchObject({ status: 410, body: { code: "expired" } });
  });

  test("a forged token, and a hidden run's, get one answer and change nothing", async () => {
    const { harness, tokens, complete } = await agency({ handler: { workflows: ["chat"] } });
    const shown = await harness.run("chat", [{ role: "user", content: "do: render" }], LOGINS.user);
    const hidden = await harness.run("support", "do: helper(render)", LOGINS.user);
    const histories = () => Promise.all([shown, hidden].map(({ runId }) => harness.history(runId)));
    const before = await histories();
    const [real = "", ofHidden] = tokens;
    const forged = [
      `${real.slice(0, -32)}${"0".repeat(32)}`,
      real.replace("_c1_", "_c2_"),
      real.replace(shown.runId, "run_0"),
      "x",
      "",
    ];
    const answers = new Set<string>();
    for (const token of [...forged, ofHidden])
      for (const rest of [{ output }, { output: 7 }, {}]) answers.add((await complete({ token, ...rest })).text);
    expect([...answers].map((text) => JSON.parse(text))).toEqual([
      { status: 404, code: "not_found", title: expect.any(String) },
    ]);
    expect(await histories()).toEqual(before);
  });

  test("has the limits of any other endpoint, and opens no other path", async () => {
    const { run, tokens, complete, send, harness } = await agency({ handler: { maxBodyBytes: 500 } });
    const { runId } = await run("do: render");
    const body = { token: tokens[0], output };
    const answers = [
      await complete(body, { "content-type": "text/plain" }),
      await complete({ ...body, output: { url: "x".repeat(500) } }),
      await complete("{"),
      await complete({ output }),
      await complete(undefined),
      await send("nobody", "/completions/", body),
      await send("nobody", `/completions/../runs/${runId}`),
    ];
    expect(answers.map(({ status }) => status)).toEqual([415, 413, 400, 400, 405, 401, 401]);
    expect((await harness.get(runId)).status).toBe("waiting");
    const { paths } = (await send("user", "/openapi.json")).body;
    expect(Object.keys(paths["/completions"].post.responses)).toEqual(["200", "404", "409", "410", "422", "default"]);
  });

  test("a fault is reported without the token", async () => {
    const store = memoryStore();
    const { run, tokens, complete, faults } = await agency({ harness: { store } });
    await run("do: render");
    vi.spyOn(store, "load").mockRejectedValueOnce(new Error("The disk is full"));
    const { status, text } = await complete({ token: tokens[0], output });
    expect([status, faults.length]).toEqual([500, 1]);
    expect(text + inspect(faults, { depth: 9 })).not.toContain(tokens[0]);
  });
});

test("a run can be steered until it ends", async () => {
  const { run, send, harness, model } = await agency();
  const { runId } = await run("do: refund");
  const steer = (message: string) => send("user", `/runs/${runId}/steer`, { message });
  expect([(await steer(" ")).status, (await steer("Never mind.")).status]).toEqual([400, 200]);
  expect(await harness.wait(runId)).toMatchObject({ status: "accepted", denials: [{ code: "steered" }] });
  expect(model.calls.at(-1)?.text).toContain("Never mind.");
  expect(await steer("Again.")).toMatchObject({ status: 409, body: { code: "too_late" } });
});

describe("what a caller is shown", () => {
  test("a client tool's token and arguments, and neither of a tool that the server runs", async () => {
    const { run, send, tokens, complete } = await agency();
    const waiting = await run("do: helper(locate) + render(secret)");
    const facts = { callId: expect.any(String), expiresAt: expect.any(String) };
    expect(waiting.on).toBe("completion");
    expect(waiting.pending).toEqual([
      { ...facts, runId: waiting.runId, tool: "render" },
      {
        ...facts,
        runId: expect.stringContaining("_k"),
        tool: "locate",
        args: { about: EMAIL },
        token: expect.any(String),
      },
    ]);
    const { token, runId } = waiting.pending[1];
    for (const path of [`/runs/${runId}`, `/runs/${waiting.runId}`])
      expect((await send("colleague", path)).status).toBe(404);
    for (const tail of ["", "/history", "/stream", "/tree"])
      expect((await send("admin", `/runs/${waiting.runId}${tail}`)).text).not.toContain(tokens[0]);
    expect((await send("admin", `/runs/${runId}/history`)).text).not.toContain(token);
    expect((await complete({ token, output: { city: "Oslo" } })).status).toBe(200);
  });

  test("a descendant's question, receipts and place, and its value only where a tool's output goes", async () => {
    const { run, send, managerDecides, harness } = await agency();
    const { runId, askedBy } = await run("do: helper(vague; refund)");
    await send("user", `/runs/${runId}/answer`, { answer: "A1" });
    await harness.wait(runId);
    await managerDecides();
    expect((await send("user", `/runs/${runId}`)).body.receipts).toEqual([
      { runId: askedBy, callId: `${askedBy}:c1`, tool: "refund", at: expect.any(String) },
    ]);
    const ancestors = [{ runId, workflow: "support", callId: "c1" }];
    expect((await send("user", `/runs/${askedBy}`)).body).toMatchObject({ status: "accepted", ancestors });
    for (const tail of ["", "/stream"]) {
      expect((await send("user", `/runs/${askedBy}${tail}`)).text).not.toContain("Finished");
      expect((await send("admin", `/runs/${askedBy}${tail}`)).text).toContain("Finished");
    }
    expect((await send("user", `/chat/chat/${askedBy}/stream`)).status).toBe(204);
  });

  test("a tree, with budgets from the detail audit on", async () => {
    const { run, send } = await agency();
    const { runId } = await run("do: helper(subhelper(render))");
    const node = (workflow: string, children: object[]) => ({
      runId: expect.any(String),
      workflow,
      status: "waiting",
      state: "awaitingCompletion",
      children: children.map((child) => ({ ...child, callId: "c1" })),
    });
    expect((await send("user", `/runs/${runId}/tree`)).body).toEqual(
      node("support", [node("helper", [node("subhelper", [])])]),
    );
    expect((await send("admin", `/runs/${runId}/tree`)).body.children[0].spent).toMatchObject({ modelCalls: 1 });
  });
});

describe("exposure goes by the root", () => {
  test.each([undefined, ["support"]])("an unlisted child can't be started, but is served (%j)", async (workflows) => {
    const { run, send, managerDecides, effects } = await agency({ handler: { workflows } });
    expect((await send("user", "/workflows/helper/runs", { input: { task: "Hi" } })).status).toBe(404);
    const { runId } = await run("do: helper(subhelper(refund))");
    const [request] = (await send("manager", `/approvals?runId=${runId}`)).body.approvals;
    expect(request.ancestors.map(({ workflow }: any) => workflow)).toEqual(["support", "helper"]);
    expect((await send("manager", "/approvals/summary")).body.workflows).toMatchObject([
      { workflow: "subhelper", open: 1 },
    ]);
    expect((await send("user", "/runs")).body.runs).toHaveLength(3);
    expect((await send("user", "/runs?workflow=subhelper")).body.runs).toHaveLength(1);
    for (const tail of ["", "/history", "/stream", "/tree"])
      expect((await send("user", `/runs/${request.runId}${tail}`)).status).toBe(200);
    expect([await managerDecides(), effects]).toEqual([200, ["refund"]]);
    expect((await send("admin", "/erase", { actor: "user" })).body.live).toEqual([]);
    expect((await send("user", "/runs")).body.runs).toEqual([]);
  });

  test("a hidden root's child is hidden, although its workflow is exposed", async () => {
    const store = memoryStore();
    const { harness, send } = await agency({
      listsHelper: true,
      harness: { store },
      handler: { workflows: ["helper"] },
    });
    const root = await harness.run("support", "do: helper(refund)", { ...LOGINS.user, thread: "t" });
    const [{ id, digest, runId }] = (await harness.approvals.list()) as [any];
    const statuses = async () => {
      const answers = [
        await send("manager", `/approvals/${id}/decision`, { digest, decision: "approve" }),
        await send("user", `/runs/${runId}/steer`, { message: "Go" }),
        await send("user", `/runs/${runId}/cancel`, {}),
      ];
      for (const tail of ["", "/history", "/stream", "/tree"])
        answers.push(await send("admin", `/runs/${runId}${tail}`));
      return new Set(answers.map(({ status }) => status));
    };
    expect(await statuses()).toEqual(new Set([404]));
    for (const path of [
      "/approvals",
      `/approvals?runId=${runId}`,
      "/approvals/summary",
      "/runs",
      "/runs?workflow=helper",
    ])
      expect(Object.values((await send("admin", path)).body)).toEqual([[]]);
    await harness.cancel(root.runId);
    await store.erase(runId, "payloads");
    expect(await statuses()).toEqual(new Set([404]));
  });
});
