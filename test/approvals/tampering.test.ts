import { DatabaseSync } from "@photostructure/sqlite";
import { Redis } from "ioredis";
import { expect, test } from "vitest";
import { eachSharedStore, type StoreDescription } from "../support/stores.ts";
import { type DeskOptions, denialCodes, order, refundOf, waitingDesk } from "../tools/desk.ts";

type Part = "payload" | "record" | "inbox";

const COLUMNS = { payload: ["pawl_payloads", "body"], record: ["pawl_runs", "record"], inbox: ["pawl_inbox", "body"] };

function replaceInSqlite(path: string, part: Part, from: string, to: string): number {
  const [table, column] = COLUMNS[part];
  const database = new DatabaseSync(path);
  const update = `UPDATE ${table} SET ${column} = replace(${column}, ?, ?) WHERE instr(${column}, ?)`;
  const { changes } = database.prepare(update).run(from, to, from);
  database.close();
  return changes;
}

async function replaceInRedis(url: string, prefix: string, part: Part, from: string, to: string): Promise<number> {
  const redis = new Redis(url);
  let changes = 0;
  for (const key of await redis.keys(part === "inbox" ? `${prefix}:*:requests` : `${prefix}:*:run:*`)) {
    for (const [field, text] of Object.entries(await redis.hgetall(key))) {
      const isPart = part === "inbox" || field.startsWith(part === "record" ? "record" : "p:");
      if (!isPart || !text.includes(from)) continue;
      await redis.hset(key, field, text.replaceAll(from, to));
      changes++;
    }
  }
  redis.disconnect();
  return changes;
}

/** Edits the database itself, behind the store's back. */
async function replaceIn(store: StoreDescription, part: Part, from: string, to: string): Promise<void> {
  const changes =
    store.kind === "redis"
      ? await replaceInRedis(store.url, store.prefix, part, from, to)
      : store.kind === "sqlite" && replaceInSqlite(store.path, part, from, to);
  expect(changes).toBeGreaterThan(0);
}

eachSharedStore(({ fresh, open }) => {
  async function exposed(options?: DeskOptions) {
    const description = fresh();
    const desk = await waitingDesk({ store: open(description), ...options }, { actor: "sam-the-requester" });
    const { context } = JSON.parse((await desk.store.load(desk.runId))!.record);
    return { ...desk, context, edit: (part: Part, from: string, to: string) => replaceIn(description, part, from, to) };
  }

  test("stored arguments that change before the decision run nothing", async () => {
    const { edit, decide, request, finish, effects } = await exposed();
    await edit("payload", '"cents":500', '"cents":90000');
    expect(await decide(request)).toBe("stale");
    expect(denialCodes(await finish())).toEqual(["approval_invalidated"]);
    expect(effects).toEqual([]);
  });

  test("stored arguments that change after the approval run nothing", async () => {
    const { edit, decide, requests, finish, effects } = await exposed({ script: [refundOf("A", "B"), "Done."] });
    await decide(requests[1]!);
    await finish();
    await edit("payload", '{"orderId":"B"', '{"orderId":"Z"');
    await decide(requests[0]!);
    expect(denialCodes(await finish())).toEqual(["approval_invalidated"]);
    expect(effects).toEqual([order("A")]);
  });

  test("a record whose request and call point at other arguments makes the decision stale", async () => {
    const { edit, decide, request, context, effects } = await exposed({ script: [refundOf("A", "B")] });
    await edit("record", context.turn.calls[0].args, context.turn.calls[1].args);
    expect(await decide(request)).toBe("stale");
    expect(effects).toEqual([]);
  });

  test("a record whose call alone points at other arguments does not run them", async () => {
    const desk = await exposed({ script: [refundOf("A", "B"), "Done."] });
    const [first, second] = desk.context.turn.calls;
    await desk.edit("record", JSON.stringify(first), JSON.stringify({ ...first, args: second.args }));
    await desk.decide(desk.request);
    expect(denialCodes(await desk.finish())[0]).toBe("approval_invalidated");
    expect(desk.effects).toEqual([]);
  });

  test("a record with a weaker role makes the decision stale", async () => {
    const { edit, decide, request, effects } = await exposed({ refund: { approval: { role: "manager" } } });
    await edit("record", '"role":"manager"', '"role":"intern"');
    expect(await decide(request, { reviewer: { id: "al", roles: ["intern"] } })).toBe("stale");
    expect(effects).toEqual([]);
  });

  test("a call that is marked as granted, without a grant, is asked about again", async () => {
    const desk = await exposed({ script: [refundOf("A", "B"), "Done."] });
    const second = desk.context.turn.calls[1];
    await desk.edit("record", JSON.stringify(second), JSON.stringify({ ...second, status: "granted" }));
    await desk.decide(desk.request);
    expect(await desk.finish()).toMatchObject({ status: "waiting", on: "approval" });
    expect(desk.effects).toEqual([order("A")]);
  });

  test.each([
    ["other arguments", "orderId", "voucher"],
    ["another tool", '"tool":"refund"', '"tool":"lookup"'],
    ["another requester", "sam-the-requester", "the-director"],
  ])("approving an inbox row that shows %s runs nothing", async (_, from, to) => {
    const { edit, decide, open: list, request, effects } = await exposed();
    await edit("inbox", from, to);
    const [shown] = await list();
    expect(shown).not.toEqual(request);
    expect(await decide(shown!)).toBe("stale");
    expect(effects).toEqual([]);
  });
});
