import { memoryStore, type Store, tool, workflow } from "pawl";
import { manualClock, reply, scriptedModel } from "pawl/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { counted, member, reviewed } from "../fleet/fleet.ts";
import { eachStore } from "../support/stores.ts";
import { Chat } from "./chat-client.ts";
import { LOGINS, site } from "./site.ts";

const range = (count: number): number[] => Array.from({ length: count }, (_, at) => at);
const reviewedAs = (id: string, role = "manager") =>
  workflow({ id, input: z.string(), prompt: String, checks: (check) => [check.review()], approval: { role } });

/** Gives the number of reads of the store that `work` takes. */
async function readsOf(store: { counts: Record<string, number> }, work: () => Promise<unknown>): Promise<number> {
  const total = () => Object.values(store.counts).reduce((sum, count) => sum + count, 0);
  const before = total();
  await work();
  return total() - before;
}

async function everyPage<Row extends { cursor: string }>(
  limit: number,
  read: (page: { limit: number; after?: string }) => Promise<Row[]>,
): Promise<Row[]> {
  const rows: Row[] = [];
  for (let page; !page || page.length === limit; rows.push(...page))
    page = await read({ limit, after: rows.at(-1)?.cursor });
  return rows;
}

describe("99 requests among 3,000 that the caller can't see", () => {
  test.each([
    ["are their own", "open", LOGINS.manager],
    ["are of a hidden workflow", "hidden", LOGINS.user],
    ["are for another role", "payroll", LOGINS.user],
    ["are another tenant's", "open", LOGINS.outsider],
  ])("take a few reads where the others %s, and paging loses and repeats none", async (_, others, requester) => {
    const [store, clock] = [counted(memoryStore()), manualClock()];
    const workflows = [reviewedAs("open"), reviewedAs("hidden"), reviewedAs("payroll", "hr")];
    const { harness, send } = await site({
      harness: { store, clock, workflows },
      handler: { workflows: ["open", "payroll"] },
    });
    const visible: string[] = [];
    for (const at of range(3_099)) {
      // The last one lies beyond all the others, so a page that lacks only that one has to read through them.
      if (at < 98 || at === 3_098) visible.push((await harness.run("open", "text", LOGINS.user)).runId);
      else await harness.run(others, "text", requester);
      if (at < 98 || at === 3_097) await clock.advance(1);
    }

    const list = async (login: string, path: string, { limit, after }: { limit: number; after?: string }) =>
      (await send(login, `/${path}?limit=${limit}${after ? `&after=${after}` : ""}`)).body[path] as any[];
    const runIdsOf = (rows: { runId: string }[]) => rows.map(({ runId }) => runId);
    expect(await readsOf(store, () => list("manager", "approvals", { limit: 100 }))).toBeLessThanOrEqual(8);
    expect(await readsOf(store, () => list("user", "runs", { limit: 2 }))).toBeLessThanOrEqual(5);
    for (const limit of [7, 99]) {
      expect(runIdsOf(await everyPage(limit, (page) => list("manager", "approvals", page)))).toEqual(visible);
      if (others === "payroll") continue;
      expect(runIdsOf(await everyPage(limit, (page) => list("user", "runs", page)))).toEqual(visible.toReversed());
    }
  });
});

test("hidden runs are not read at all where one workflow is exposed, or a hidden one is asked for", async () => {
  const [store, clock] = [counted(memoryStore()), manualClock()];
  const { harness, send } = await site({ harness: { store, clock }, handler: { workflows: ["chat"] } });
  const { runId } = await harness.run("chat", [{ role: "user", content: "Hi" }], LOGINS.user);
  await clock.advance(1);
  for (const _ of range(5)) await harness.run("support", "Hi", LOGINS.user);
  expect((await send("user", "/runs?limit=1")).body.runs).toMatchObject([{ runId }]);
  expect((await send("user", "/runs?workflow=support")).body.runs).toEqual([]);
  expect(store.counts.list).toBe(1);
});

test("regenerating cancels a waiting run behind any number of others, and reads only the caller's own", async () => {
  const [store, clock] = [counted(memoryStore()), manualClock()];
  const { url, harness } = await site({ harness: { store, clock } });
  const chat = new Chat(url);
  await chat.sendMessage({ text: "please refund" });
  const first = chat.run!.runId;
  await clock.advance(1);
  const start = (login: string) => harness.run("chat", [{ role: "user", content: "please refund" }], LOGINS[login]);
  for (const _ of range(30)) await start("user");
  for (const _ of range(300)) await start("colleague");
  store.counts.events = 0;
  await chat.regenerate();
  expect(await harness.get(first)).toMatchObject({ reason: { code: "superseded" } });
  expect(store.counts.events).toBeLessThan(50);
});

eachStore((open) => {
  async function withTwelveCalls(store: Store) {
    const pay = tool({ input: z.object({ n: z.number() }), risk: "write", run: () => "paid" });
    const payer = workflow({
      id: "payer",
      input: z.string(),
      prompt: String,
      tools: { pay },
      budget: { approvals: 20 },
    });
    const calls = range(12).map((n): [string, unknown] => ["pay", { n }]);
    const model = scriptedModel(({ text }) => (text.includes("pay") ? reply.calls(...calls) : "Text"));
    const harness = member({ store, model, workflows: [payer, reviewed] });
    const ids: string[] = [];
    for (const [each, count] of [
      [payer, 12],
      [reviewed, 1],
      [payer, 12],
    ] as const) {
      const { runId } = await harness.run(each.id, count > 1 ? "pay" : "write");
      ids.push(...range(count).map((at) => `${runId}.${at + 1}`));
      await harness.clock.advance(1);
    }
    return { harness, ids };
  }

  test("requests that were opened together are listed by number, on pages of any size", async () => {
    const { harness, ids } = await withTwelveCalls(open());
    for (const limit of [1, 2, 5, 12, 13, 100]) {
      const listed = await everyPage(limit, (page) => harness.approvals.list(page));
      expect(listed.map(({ id }) => id)).toEqual(ids);
    }
  });

  test("a cursor among them outlives its request, and those before it", async () => {
    const { harness, ids } = await withTwelveCalls(open());
    const seen = await harness.approvals.list({ limit: 16 });
    const reviewer = { id: "r", roles: ["approver"] };
    for (const { id, digest } of seen.slice(12))
      expect(await harness.approvals.decide(id, { digest, reviewer, decision: "approve" })).toBe("recorded");
    const rest = await harness.approvals.list({ after: seen.at(-1)?.cursor });
    expect(rest.map(({ id }) => id)).toEqual(ids.slice(16));
  });
});
