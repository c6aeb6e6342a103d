import { memoryStore, type Store } from "pawl";
import { reply, scriptedModel } from "pawl/testing";
import { expect, test } from "vitest";
import { eachStore } from "../support/stores.ts";
import { agent, decide } from "./setup.ts";

const sizeOf = (value: unknown) => JSON.stringify(value)?.length ?? 0;

/** Counts what goes to a store and what comes back. */
function counted(inner: Store = memoryStore()) {
  const bytes = { read: 0, written: 0 };
  const counting =
    (name: "load" | "payloads" | "events" | "inbox") =>
    async (...args: any[]) => {
      const found = await (inner[name] as any)(...args);
      bytes.read += sizeOf(found);
      return found;
    };
  const store: Store = {
    ...inner,
    load: counting("load"),
    payloads: counting("payloads"),
    events: counting("events"),
    inbox: counting("inbox"),
    commit: (commit) => ((bytes.written += sizeOf(commit)), inner.commit(commit)),
  };
  return { store, bytes };
}

const budget = { modelCalls: 500, toolCalls: 500, approvals: 500, tokens: 1e9 };
const refunds = (count: number) => Array.from({ length: count }, (_, n): [string, unknown] => ["refund", { n }]);

test.each([1, 3])("a turn with an approval moves no more bytes for those before it, with %i at work", async (count) => {
  const { store, bytes } = counted();
  const model = scriptedModel((_, n) => (n < 400 ? reply.call("refund", { n }) : "Done"), { record: false });
  const processes = Array.from({ length: count }, () => agent({ model, budget }, { store }));
  let result = await processes[0]!.run();
  const marks: (typeof bytes)[] = [];
  for (let turn = 0; result.status === "waiting"; turn++) {
    marks.push({ ...bytes });
    result = await decide(processes[turn % count]!.harness, result.runId);
  }
  expect(result.receipts.map(({ args }) => args)).toEqual(refunds(400).map(([, args]) => args));
  for (const way of ["read", "written"] as const) {
    const during = (from: number) => marks[from + 30]![way] - marks[from]![way];
    expect(during(360) / during(12)).toBeLessThan(1.05);
  }
});

test("a stream that goes on from a wait's cursor reads no more for the turns before it", async () => {
  const { store, bytes } = counted();
  const model = scriptedModel((_, n) => (n < 60 ? reply.call("refund", { n }) : "Done"));
  const { harness, run } = agent({ model, budget, stream: true }, { store });
  let result = await run();
  let after: string | undefined;
  const [reads, events] = [[] as number[], [] as unknown[]];
  for (;;) {
    const before = bytes.read;
    for await (const item of harness.stream(result.runId, { after })) {
      after = item.cursor;
      if (item.type === "event") events.push(item.event);
    }
    reads.push(bytes.read - before);
    if (result.status !== "waiting") break;
    result = await decide(harness, result.runId);
  }
  expect(reads[58]! / reads[12]!).toBeLessThan(1.1);
  expect(events).toEqual(await harness.history(result.runId));
});

test("ten times the writes in one reply write about ten times the bytes", async () => {
  async function written(count: number) {
    const { store, bytes } = counted();
    const model = scriptedModel([reply.calls(...refunds(count)), "Done"]);
    const { receipts } = await agent({ model, budget }, { store, approver: () => "approve" }).run();
    expect(receipts).toHaveLength(count);
    return bytes.written;
  }
  const [few, some, many] = [await written(12), await written(24), await written(120)];
  expect(many / few).toBeLessThan(11);
  expect(many / some).toBeLessThan(6.5);
});

eachStore((open) => {
  test("a reply of many writes is decided from another process, and its run outlives its payloads", async () => {
    const store = open();
    const model = scriptedModel([reply.calls(...refunds(20)), "Done"]);
    const { runId } = await agent({ model, budget }, { store }).run();
    expect((await store.load(runId))!.record.length).toBeLessThan(2_000);
    const { harness } = agent({ model, budget }, { store });
    for (let n = 0; n < 18; n++) await decide(harness, runId);
    const result = await decide(harness, runId, { decision: "reject" });
    expect([result.status, result.receipts.length]).toEqual(["accepted", 18]);
    expect(result.denials.map(({ code }) => code)).toEqual(["approval_refused", "earlier_call_failed"]);

    await store.erase(runId, "payloads");
    await expect(harness.get(runId)).rejects.toMatchObject({ code: "payload_erased" });
  });
});
