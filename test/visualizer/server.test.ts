import { request as send } from "node:http";
import { text } from "node:stream/consumers";
import { reply } from "pawl/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { startStudio } from "../../visualizer/server.ts";
import { project, until } from "../cli/project.ts";
import { fillShop, MANAGER, openShop } from "./shop.ts";

/** By node:http, since `fetch` sets no Host of one's choosing. */
function clientOf(url: string) {
  const { origin, hash } = new URL(url);
  const own = { authorization: `Bearer ${hash.slice("#token=".length)}`, "content-type": "application/json" };
  return (path: string, { headers = {}, body = undefined as unknown } = {}) =>
    new Promise<any>((resolve, reject) => {
      const options = { method: body ? "POST" : "GET", headers: { ...own, ...headers }, agent: false };
      send(origin + path, options, async (response) => {
        const raw = await text(response);
        const isJson = response.headers["content-type"] === "application/json";
        resolve({ status: response.statusCode, headers: response.headers, body: isJson ? JSON.parse(raw) : raw });
      })
        .on("error", reject)
        .end(typeof body === "string" ? body : JSON.stringify(body));
    });
}

async function openStudio() {
  const shop = openShop();
  const results = await fillShop(shop);
  const studio = await startStudio(shop.harness);
  onTestFinished(() => studio.close().then(shop.harness.close));
  const request = (await shop.harness.approvals.list()).find(({ tool }) => tool === "refund");
  const approval = { decision: "approve", digest: request.digest, reviewer: MANAGER };
  const ask = clientOf(studio.url);
  return { ...shop, ...studio, results, request, approval, ask, path: `/api/approvals/${request.id}` };
}

describe("the studio's server", () => {
  test.each([
    ["no token", { authorization: "" }, 401],
    ["a wrong token", { authorization: "Bearer other" }, 401],
    ["another host's name", { host: "localhost.example" }, 403],
    ["another site's origin", { origin: "https://site.example" }, 403],
    ["the origin of another local port", { origin: "http://127.0.0.1:1" }, 403],
  ])("neither shows nor decides anything with %s", async (_, headers, status) => {
    const { ask, path, approval, harness, request } = await openStudio();
    expect(await ask("/api/runs", { headers })).toMatchObject({ status });
    expect(await ask(path, { headers, body: approval })).toMatchObject({ status });
    expect(await ask(`/api/runs/${request.runId}/cancel`, { headers, body: {} })).toMatchObject({ status });
    expect(await harness.approvals.list({ runId: request.runId })).toHaveLength(1);
  });

  test("makes a token for each start, and serves a page that does not hold it", async () => {
    const [one, other] = [await openStudio(), await openStudio()];
    expect(one.url).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/#token=[\w-]{43}$/);
    const token = one.url.split("=")[1];
    expect(await other.ask("/api/runs", { headers: { authorization: `Bearer ${token}` } })).toMatchObject({
      status: 401,
    });
    const page = await one.ask("/", { headers: { authorization: "" } });
    expect(page.body).toContain("Pawl studio");
    expect(JSON.stringify(page)).not.toContain(token);
    expect(page.headers["content-security-policy"]).toMatch(/^default-src 'none'; script-src 'self';/);
    expect(page.headers["referrer-policy"]).toBe("no-referrer");
  });

  test("names what is wrong with a request", async () => {
    const { ask, path, approval, request } = await openStudio();
    const refused = (status, words) => ({ status, body: { message: expect.stringContaining(words) } });
    expect(await ask(path, { body: "{" })).toMatchObject(refused(400, "not JSON"));
    expect(await ask(path, { body: { ...approval, decision: "maybe" } })).toMatchObject(refused(400, "decision"));
    const [form, huge] = [{ "content-type": "text/plain" }, { "content-length": 2 ** 21 }];
    expect(await ask(path, { body: approval, headers: form })).toMatchObject(refused(415, "application/json"));
    expect(await ask(path, { body: approval, headers: huge })).toMatchObject(refused(413, "1 MiB"));
    const run = `/api/runs/${request.runId}`;
    for (const action of ["answer", "steer", "reconcile", "complete"])
      expect(await ask(`${run}/${action}`, { body: {} }), action).toMatchObject(refused(400, "nothing was done"));
    expect(await ask(`${run}/cancel`, { body: "null" })).toMatchObject(refused(400, "The body"));
    expect(await ask(`${run}?skip=-1`)).toMatchObject(refused(400, "A number"));
    expect(await ask(`${run}/calls/absent`)).toMatchObject(refused(400, "no such attempt"));
    expect(await ask(`/api/replays/of/${request.runId}?version=9`)).toMatchObject(refused(400, "no such version"));
    expect(await ask("/api/overview/absent")).toMatchObject(refused(400, "Open the overview again"));
    expect(await ask("/api/overview?limit=5000")).toMatchObject(refused(400, "limit"));
    expect(await ask("/api/runs/run_absent")).toMatchObject(refused(404, "There is no"));
  });

  test("takes a decision only with authority and the digest, and carries the run on", async () => {
    const { ask, path, approval, refunds, harness, request } = await openStudio();
    const answerTo = async (change) => (await ask(path, { body: { ...approval, ...change } })).body.answer;
    expect(await answerTo({ reviewer: { id: "clerk" } })).toBe("forbidden");
    expect(await answerTo({ digest: "other" })).toBe("stale");
    expect(refunds).toEqual([]);
    expect(await answerTo({})).toBe("recorded");
    await vi.waitUntil(async () => (await harness.get(request.runId)).status === "accepted", { timeout: 60_000 });
    expect(refunds).toEqual([request.args]);
    expect((await ask(path)).body).toEqual({});
  });

  test("counts edges and reasons over the newest runs alone", async () => {
    const { ask } = await openStudio();
    const { body } = await ask("/api/overview");
    expect(body).toMatchObject({ runs: 7, taken: { admit: 7, repair: 3, accept: 3 }, statuses: { waiting: 2 } });
    expect(body.reasons[0]).toEqual({ code: "total_mismatch", runs: 3 });
    expect((await ask("/api/overview?limit=2")).body).toMatchObject({ runs: 2, taken: { admit: 2 } });
    expect((await ask("/api/overview?workflow=support")).body).toMatchObject({ runs: 2, reasons: [] });
  });

  test("sends each message of a long run once, and only the news after that", async () => {
    async function sizesAt(turns: number) {
      const { harness } = openShop({
        script: (_, at) => (at < turns ? reply.call("lookUpOrder", { orderId: `A-${at}` }) : "Done."),
      });
      const { runId } = await harness.run("research", "Look up every order.");
      const studio = await startStudio(harness);
      onTestFinished(() => studio.close().then(harness.close));
      const report = async (skip: number) => (await clientOf(studio.url)(`/api/runs/${runId}?skip=${skip}`)).body;
      const all = await report(0);
      expect(all.items.filter(({ kind }) => kind === "result")).toHaveLength(turns);
      const news = await report(all.events.length - 3);
      expect(news.items).toEqual(all.items.slice(-3));
      return [all, news].map((body) => JSON.stringify(body).length);
    }
    const [[few, fewNews], [many, manyNews]] = [await sizesAt(10), await sizesAt(100)];
    expect(many / few).toBeLessThan(10.5);
    expect(manyNews / fewNews).toBeLessThan(1.1);
  });

  test("pages a long thread without losing a message", async () => {
    const { ask, harness } = await openStudio();
    const runs = [];
    for (let at = 0; at < 60; at++) runs.push(await harness.run("support", `Hello ${at}`, { thread: "long" }));
    const latest = (await ask("/api/threads/turns?id=long")).body;
    const earlier = (await ask(`/api/threads/turns?id=long&after=${latest.earlier}`)).body;
    const turns = [...earlier.turns, ...latest.turns];
    expect([latest.total, earlier.earlier]).toEqual([60, undefined]);
    expect(turns.map(({ number, runId, passages }) => [number, runId, passages.length])).toEqual(
      runs.map(({ runId }, at) => [at + 1, runId, 2]),
    );
  });

  test("says what the model changed after a note, in the request that follows", async () => {
    const refund = (cents: number) => reply.call("refund", { orderId: "A-1", cents, reason: "leak" });
    const { harness } = openShop({ script: [refund(4900), refund(1250)] });
    const studio = await startStudio(harness);
    onTestFinished(() => studio.close().then(harness.close));
    const { runId } = await harness.run("support", "Refund A-1.");
    const [{ id, digest }] = await harness.approvals.list();
    await harness.approvals.decide(id, { decision: "revise", note: "Less.", digest, reviewer: MANAGER });
    await harness.wait(runId);
    expect((await clientOf(studio.url)(`/api/approvals/${runId}.2`)).body.revision).toEqual({
      reviewer: MANAGER.id,
      note: "Less.",
      changes: [{ path: "cents", from: 4900, to: 1250 }],
    });
  });

  test("says so when its port is taken", async () => {
    const { harness, url } = await openStudio();
    await expect(startStudio(harness, { port: Number(new URL(url).port) })).rejects.toThrow(/Port \d+ can't be used/);
  });
});

test("`pawl studio` serves the config's harness for the reviewer that it is given, until it is interrupted", async () => {
  const { child, seen, ended } = project().start(["--json", "studio", "--reviewer", "editor-1", "--role", "editor"]);
  await until(() => seen.stdout.includes("\n") || child.exitCode !== null);
  const { body } = await clientOf(JSON.parse(seen.stdout).url)("/api/setup");
  expect(body.reviewer).toEqual({ id: "editor-1", roles: ["editor"] });
  expect(body.workflows).toContain("echo");
  child.kill("SIGINT");
  expect((await ended).code).toBe(0);
});
