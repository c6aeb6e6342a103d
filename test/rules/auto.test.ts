import { memoryStore, tool, ToolFailure, workflow } from "pawl";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { never } from "../loop/rig.ts";
import { eachStore } from "../support/stores.ts";
import { bank, CAP, DAY_MS, POLICY, withApproval, withCap } from "./setup.ts";

const when = (rule: unknown) => withApproval({ auto: { when: rule, cap: CAP } });

test("a rule approves with no approver, no reviewer and no budget for approvals", async () => {
  const { ask, harness, paid } = bank({ approver: undefined, flow: { budget: { approvals: 0 } } });
  const { status, receipts, runId } = await ask(["A", 4_999]);
  expect([status, paid, receipts[0].byRule]).toEqual(["accepted", ["A"], true]);
  expect([receipts[0].reviewer, receipts[0].approvalId]).toEqual([undefined, undefined]);
  const events = await harness.history(runId);
  expect(events.filter(({ reason }) => reason === "approved_by_rule")).toMatchObject([{ owner: "policy" }]);
  expect(events.flatMap(({ approvals = [] }) => approvals)).toEqual([]);
});

test.each([[false], ["yes"], [1], [undefined], [{}]])("a rule that gives %o leaves it to a manager", async (given) => {
  const { ask, request, paid } = bank({ refund: when(() => given) });
  await ask(["A", 100]);
  expect([(await request()).role, paid]).toEqual(["manager", []]);
});

describe.each([
  ["throws", () => Promise.reject(new Error("No database"))],
  ["hangs", never],
])("a rule that %s sends the call to a person, who is told", (_, rule) => {
  test.each([
    ["auto.when", when(rule)],
    ["cap.per", withCap({ per: rule })],
    ["cap.amount", withCap({ amount: rule })],
    ["role", withApproval({ role: rule })],
    ["quorum", withApproval({ quorum: rule })],
    ["once", { once: rule }],
    ["once", { once: rule, approval: undefined }],
  ])("%s", async (name, refund) => {
    const { ask, skipAhead, harness, paid } = bank({ refund, approver: ({ role }) => (role ? "pending" : "approve") });
    await skipAhead(ask(["A", 100]));
    expect(await harness.approvals.list()).toMatchObject([
      { referrals: [{ code: "rule_failed", message: expect.stringContaining(name) }] },
    ]);
    expect(paid).toEqual([]);
  });
});

test.each([[-1], [Number.NaN], [Infinity], ["100"], [undefined], [1n]])(
  "an amount of %o goes to a person",
  async (given) => {
    const { ask } = bank({ refund: withCap({ amount: () => given }) });
    expect(await ask(["A", 100])).toMatchObject({ on: "approval" });
  },
);

eachStore((open) => {
  test("the cap holds to the cent, for each customer and tenant, and in any window", async () => {
    const { ask, clock, another, request, harness, flow } = bank({ store: open() });
    const other = another();
    await ask(["A", 4_999]);
    await clock.advance(DAY_MS / 2);
    for (const order of ["B", "C", "D"]) await other.ask([order, 4_999]);
    expect((await ask(["E", 5])).status).toBe("waiting");
    expect((await request()).referrals).toMatchObject([{ code: "over_cap" }]);
    expect([await ask(["F", 4]), await ask(["G", 4_999, "k2"])]).toMatchObject([
      { status: "accepted" },
      { status: "accepted" },
    ]);
    const elsewhere = await harness.run(flow, [{ order: "A", cents: 4_999, customer: "k1" }], { tenant: "globex" });
    expect(elsewhere.receipts).toHaveLength(1);

    await clock.advance(DAY_MS / 2 - 1);
    expect((await ask(["H", 1])).status).toBe("waiting");
    await clock.advance(1);
    expect([await ask(["I", 4_999]), await ask(["J", 1])]).toMatchObject([
      { status: "accepted" },
      { status: "waiting" },
    ]);
  });

  test("runs that race take no more than the cap between them", async () => {
    const first = bank({ store: open() });
    const banks = [first, first.another()];
    const results = await Promise.all(Array.from({ length: 20 }, (_, at) => banks[at % 2]!.ask([`A${at}`, 3_000])));
    expect([first.paid.length, results.filter(({ status }) => status === "waiting").length]).toEqual([6, 14]);
  });

  test("an unknown write keeps its share, past the window too, until it is ruled out", async () => {
    const run = ({ order }: any) => (order === "A" ? Promise.reject(new Error("Timed out")) : "Paid.");
    const { ask, clock, harness } = bank({ store: open(), refund: { ...withCap({ max: 4_000 }), run } });
    const { runId } = await ask(["A", 4_000]);
    await clock.advance(2 * DAY_MS);
    expect(await ask(["B", 1])).toMatchObject({ on: "approval" });
    await harness.reconcile(runId, { callId: "c1", happened: false });
    await harness.wait(runId);
    expect((await ask(["C", 4_000])).receipts).toHaveLength(1);
  });
});

test("an unknown write whose run has ended counts for one more window", async () => {
  const run = ({ order }: any) => (order === "A" ? Promise.reject(new Error("Timed out")) : "Paid.");
  const { ask, clock, harness } = bank({ refund: { ...withCap({ max: 4_000 }), run } });
  await harness.cancel((await ask(["A", 4_000])).runId);
  await clock.advance(DAY_MS - 1);
  expect((await ask(["B", 1])).status).toBe("waiting");
  await clock.advance(1);
  expect((await ask(["C", 4_000])).status).toBe("accepted");
});

test("what fails, and what a person approves, takes nothing from the cap", async () => {
  const run = ({ order }: any) => (order === "A" ? Promise.reject(new ToolFailure("Declined")) : "Paid.");
  const { ask, decide, harness } = bank({ refund: { ...withCap({ max: 4_000 }), run } });
  await ask(["A", 4_000]);
  const { runId } = await ask(["B", 4_001]);
  await decide(runId);
  expect((await harness.wait(runId)).receipts).toMatchObject([{ reviewer: "m1" }]);
  expect((await ask(["C", 4_000])).receipts).toMatchObject([{ byRule: true }]);
});

test("amounts in dollars and cents add up exactly", async () => {
  const { ask, paid } = bank({ refund: withCap({ max: 59.97 }) });
  await ask(["A", 19.99], ["B", 19.99], ["C", 19.99], ["D", 0.00001]);
  expect(paid).toEqual(["A", "B", "C"]);
});

test("without `per` and `amount`, a cap counts a tenant's calls", async () => {
  const { ask, paid } = bank({ refund: withCap({ per: undefined, amount: undefined, max: 2 }) });
  for (const order of ["A", "B", "C"]) await ask([order, 100, order]);
  expect(paid).toEqual(["A", "B"]);
});

test("of one reply's calls, those ahead of a request run at once and those behind it wait", async () => {
  const { ask, paid, decide, harness } = bank();
  const { runId } = await ask(["A", 100], ["B", 9_000], ["C", 100]);
  expect(paid).toEqual(["A"]);
  await decide(runId);
  await harness.wait(runId);
  expect(paid).toEqual(["A", "B", "C"]);
});

test.each([
  ["can't say", (ledger: any) => ({ ...ledger, reserve: () => Promise.reject(new Error("Down")) })],
  [
    "loses its answer",
    (ledger: any) => ({
      ...ledger,
      reserve: (...given: any[]) => ledger.reserve(...given).then(() => Promise.reject(new Error("Reset"))),
    }),
  ],
  ["keeps no reservations", () => undefined],
])("where the store %s, a capped call goes to a person and holds nothing", async (_, change) => {
  const store = memoryStore();
  const refund = { once: undefined, ...withCap({ max: 100 }) };
  const { ask, request, another } = bank({ store: { ...store, ledger: change(store.ledger) } as any, refund });
  await ask(["A", 100]);
  expect((await request()).referrals).toMatchObject([{ code: "cap_unavailable" }]);
  expect((await another({ store }).ask(["B", 100])).status).toBe("accepted");
});

test("no rule approves a repeat, or what a reviewer has changed", async () => {
  const { ask, request, decide, harness, paid } = bank({ refund: { once: undefined } });
  const first = await ask(["A", 100], ["A", 100]);
  expect([paid, (await request()).duplicateOf]).toEqual([["A"], "c1"]);
  await harness.cancel(first.runId);
  const { runId } = await ask(["B", 9_000]);
  await decide(runId, "m1", { decision: "revise", args: { order: "B", customer: "k1", cents: 100 } });
  expect([await harness.wait(runId), paid]).toMatchObject([{ on: "approval" }, ["A"]]);
});

test.each([
  ["auto", { auto: { when: () => false } }],
  ["a quorum", { quorum: 1 }],
])("a standing policy can't open a gate that has %s", async (_, approval) => {
  const { ask, paid } = bank({ refund: { approval }, approver: () => "approve" });
  expect([(await ask(["A", 100])).denials, paid]).toMatchObject([[{ code: "approver_error" }], []]);
});

test.each([
  [{ approval: { auto: {} } }, /auto\.when/],
  [{ approval: { auto: { when: true } } }, /auto\.when/],
  [{ approval: { auto: { when: () => true, cap: undefined } } }, /cap/],
  [{ approval: { auto: { when: () => true, caps: CAP } } }, /caps/],
  [withCap({ max: -1 }), /max/],
  [withCap({ max: Infinity }), /max/],
  [withCap({ windowMs: undefined }), /windowMs/],
  [withApproval({ quorum: 0 }), /quorum/],
  [{ approval: { by: "requester", quorum: 2 } }, /one requester/],
  [{ once: "order" }, /once/],
  [{ once: POLICY.once, risk: "read" }, /is for a write/],
])("a rule that can't be meant is refused where it is declared (%#)", (changes, message) => {
  const declare = () => {
    const refund = tool({ input: z.object({}), risk: "write", run: () => "", ...(changes as object) });
    workflow({ id: "w", input: z.string(), prompt: String, tools: { refund } });
  };
  expect(declare).toThrow(message);
});
