import { reply } from "pawl/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { counting, counts, rig, ruling } from "../loop/rig.ts";
import { eachStore } from "../support/stores.ts";
import { bank, withApproval } from "./setup.ts";

describe("a quorum", () => {
  eachStore((open) => {
    test("needs that many different reviewers, and shows who has approved", async () => {
      const { ask, decide, harness, paid, another, request } = bank({ store: open() });
      const { runId } = await ask(["A", 600_000]);
      const before = await request();
      expect(before).toMatchObject({ quorum: 2, approvedBy: [] });
      expect([await decide(runId, "m1"), await decide(runId, "m1")]).toEqual(["recorded", "already_decided"]);
      expect(await harness.approvals.list()).toEqual([{ ...before, approvedBy: ["m1"] }]);
      expect([await decide(runId, "u1"), (await harness.wait(runId)).status, paid]).toEqual([
        "forbidden",
        "waiting",
        [],
      ]);
      const other = another();
      expect(await other.decide(runId, "m2")).toBe("recorded");
      expect((await other.harness.wait(runId)).receipts).toMatchObject([{ reviewer: "m2", reviewers: ["m1", "m2"] }]);
    });

    test("is not met by one reviewer in two processes at once", async () => {
      const first = bank({ store: open() });
      const { runId } = await first.ask(["A", 600_000]);
      const answers = await Promise.all([first, first.another()].map(({ decide }) => decide(runId, "m1")));
      expect([answers.sort(), first.paid]).toEqual([["already_decided", "recorded"], []]);
    });
  });

  test.each(["m1", "m2"])("ends with one refusal, by %s", async (refuser) => {
    const { ask, decide, harness } = bank();
    const { runId } = await ask(["A", 600_000]);
    await decide(runId, "m1");
    await decide(runId, refuser, { decision: "reject" });
    expect((await harness.wait(runId)).denials).toMatchObject([{ code: "approval_refused" }]);
  });

  test("counts the approver's reviewer once, and tells the approver once", async () => {
    let told = 0;
    const approver = () => (told++, { decision: "approve" as const, reviewer: { id: "m1", roles: ["manager"] } });
    const { ask, decide, harness, paid } = bank({ approver });
    const { runId, status } = await ask(["A", 600_000]);
    await decide(runId, "m2");
    await harness.wait(runId);
    expect([status, told, paid]).toEqual(["waiting", 1, ["A"]]);
  });

  test("that can't be worked out is two", async () => {
    const { ask, request } = bank({ refund: withApproval({ quorum: () => 0 }) });
    await ask(["A", 9_000]);
    expect((await request()).quorum).toBe(2);
  });
});

describe("revised arguments", () => {
  test("are invalid if the schema would convert a field again that was left as it was shown", async () => {
    const cents = z.number().transform((dollars) => dollars * 100);
    const { ask, decide } = bank({ refund: { input: z.object({ order: z.string(), customer: z.string(), cents }) } });
    const { runId } = await ask(["A", 90]);
    const revise = (cents: number) =>
      decide(runId, "m1", { decision: "revise", args: { order: "B", customer: "k1", cents } });
    expect([await revise(9_000), await revise(90)]).toEqual(["invalid", "recorded"]);
  });

  const revise = (order: unknown, cents: unknown) => ({ decision: "revise", args: { order, cents, customer: "k1" } });

  test("drop the votes, and have their role, quorum and name worked out again", async () => {
    const role = ({ order }: any) => (order === "B" ? "director" : "manager");
    const { ask, decide, harness, request } = bank({ refund: withApproval({ role }) });
    await ask(["C", 100]);
    const [first, second] = [await ask(["A", 600_000]), await ask(["A", 9_000])];
    await decide(first.runId, "m1");
    await decide(first.runId, "m2", revise("B", 700_000));
    await decide(second.runId, "m2", revise("C", 9_000));
    await harness.wait(first.runId);
    expect((await harness.wait(second.runId)).denials).toMatchObject([{ code: "duplicate_call" }]);
    expect(await request()).toMatchObject({ role: "director", quorum: 2, approvedBy: [] });
  });

  test.each([
    ["miss the schema", revise("A", "many"), /cents/],
    ["a guardrail blocks", revise("Z", 100), /Not Z/],
  ])("that %s are invalid, and leave the request open", async (_, change, why) => {
    const guardrails = { before: { noZ: ({ args }: any) => args.order !== "Z" || "Not Z." } };
    const { ask, decide, harness, request } = bank({ guardrails });
    const { runId } = await ask(["A", 9_000]);
    const before = await request();
    expect([await decide(runId, "m1", change), await request()]).toEqual(["invalid", before]);
    const reviewer = { id: "m1", roles: ["manager"] };
    expect(await harness.approvals.defectIn(before.id, { digest: before.digest, reviewer, ...change } as any)).toMatch(
      why,
    );
    expect(await decide(runId)).toBe("recorded");
  });
});

describe("a corrected candidate", () => {
  const checks = (check: any) => [
    check.policy("negative", ({ n }: any) => n >= 0 || "Not below zero."),
    check.review(),
  ];

  async function review(approval?: object, options = {}) {
    const made = rig(counting({ checks, approval, ...options }), counts(7));
    const { runId } = await made.run();
    const decide = async (more: object, id = "rae", roles = ["approver"]) => {
      const open = await made.request();
      return made.harness.approvals.decide(open.id, ruling(open, "approve", { reviewer: { id, roles }, ...more }));
    };
    return { ...made, runId, decide };
  }

  test("is accepted, and the record shows what was changed and by whom", async () => {
    const { decide, harness, runId } = await review();
    expect(await decide({ value: { n: 8 } })).toBe("recorded");
    const result = await harness.wait(runId);
    expect(result).toMatchObject({ status: "accepted", value: { n: 8 } });
    expect(JSON.stringify(result.messages)).not.toContain("7");
    const [{ reviewer, changed }] = (await harness.history(runId)).at(-1)!.approvals as [any];
    const values = await harness.payloads(runId, [changed.from, changed.to]);
    expect([reviewer, values[changed.from], values[changed.to]]).toEqual(["rae", { n: 7 }, { n: 8 }]);
  });

  test.each([[{ n: "eight" }], [{ n: -1 }], [null], [{}]])(
    "is invalid as %o, and the request stays open",
    async (value) => {
      const { decide, harness, runId } = await review();
      expect([await decide({ value }), await decide({})]).toEqual(["invalid", "recorded"]);
      expect(await harness.wait(runId)).toMatchObject({ value: { n: 7 } });
    },
  );

  test("tells nobody without authority what is wrong with it", async () => {
    const { decide, harness, request } = await review();
    expect(await decide({ value: { n: -1 } }, "eve", [])).toBe("forbidden");
    const open = await request();
    const decision = ruling(open, "approve", { value: { n: -1 }, reviewer: { id: "eve" } });
    expect(await harness.approvals.defectIn(open.id, decision)).toBeUndefined();
  });

  test("makes a new request under a quorum, with no votes", async () => {
    const { decide, harness, runId, request } = await review({ quorum: 2 });
    const old = await request();
    await decide({});
    await decide({ value: { n: 8 } }, "kim");
    await harness.wait(runId);
    expect(await request()).toMatchObject({ candidate: { n: 8 }, approvedBy: [] });
    expect(await harness.approvals.decide(old.id, ruling(old))).toBe("stale");
    for (const id of ["kim", "rae"]) await decide({}, id);
    expect(await harness.wait(runId)).toMatchObject({ value: { n: 8 } });
  });

  test("that is the same as before is one vote", async () => {
    const { decide, request } = await review({ quorum: 2 });
    expect([await decide({ value: { n: 7 } }), await decide({ value: { n: 7 } })]).toEqual([
      "recorded",
      "already_decided",
    ]);
    expect((await request()).approvedBy).toEqual(["rae"]);
  });

  test.each([
    [{ role: ({ n }: any) => (n > 100 ? "director" : "approver") }, { role: "director" }],
    [{ quorum: ({ n }: any) => (n > 100 ? 2 : 1) }, { quorum: 2 }],
    [{ role: ({ n }: any) => (n > 100 ? Promise.reject(new Error("No database")) : "approver") }, { role: "admin" }],
  ])("can't be raised beyond its reviewer's authority (%#)", async (approval, asked) => {
    const { decide, harness, runId, request } = await review(approval);
    await decide({ value: { n: 101 } });
    expect([(await harness.wait(runId)).status, await request()]).toMatchObject(["waiting", asked]);
  });

  describe("under a schema that turns dollars into cents", () => {
    const output = z.object({ n: z.number().transform((dollars) => dollars * 100), memo: z.string().default("") });

    test("is invalid if it has the cents that were shown", async () => {
      const { decide, harness, request } = await review(undefined, { output });
      const open = await request();
      const value = { ...(open.candidate as object), memo: "Checked" };
      expect(await decide({ value })).toBe("invalid");
      expect(await harness.approvals.defectIn(open.id, ruling(open, "approve", { value }))).toMatch(/700 into 70000/);
    });

    test("is shown as it came out before it is accepted", async () => {
      const { decide, harness, runId, request } = await review(undefined, { output });
      await decide({ value: { n: 8 } });
      expect([await harness.wait(runId), await request()]).toMatchObject([
        { on: "approval" },
        { candidate: { n: 800 } },
      ]);
      await decide({});
      expect(await harness.wait(runId)).toMatchObject({ value: { n: 800 } });
    });
  });

  test("is accepted at once where the schema only derives a field", async () => {
    const output = z.object({ n: z.number() }).transform(({ n }) => ({ n, twice: 2 * n }));
    const { decide, harness, runId } = await review(undefined, { output });
    await decide({ value: { n: 8, twice: 14 } });
    expect(await harness.wait(runId)).toMatchObject({ value: { n: 8, twice: 16 } });
  });

  test("is invalid where its new request is beyond the budget", async () => {
    const { decide } = await review({ quorum: 2 }, { budget: { approvals: 1 } });
    expect(await decide({ value: { n: 8 } })).toBe("invalid");
  });

  test("is what a thread remembers", async () => {
    const flow = counting({ output: undefined, checks: (check: any) => [check.review()] });
    const { run, request, harness, model } = rig(flow, ["Half price", "Bye"]);
    await run("One", { thread: "t" });
    const open = await request();
    expect(await harness.approvals.decide(open.id, ruling(open, "approve", { value: 5 }))).toBe("invalid");
    await harness.approvals.decide(open.id, ruling(open, "approve", { value: "Ten percent" }));
    await run("Two", { thread: "t" });
    expect(model.calls[1]!.text).toBe("Count One\n\nTen percent\n\nCount Two");
  });

  test("can come from the approver", async () => {
    const reviewer = { id: "rae", roles: ["approver"] };
    const results = [8, -1].map((n) =>
      rig(counting({ checks }), [reply.json({ n: 7 })], {
        approver: () => ({ decision: "approve", reviewer, value: { n } }),
      }).run(),
    );
    expect(await Promise.all(results)).toMatchObject([{ value: { n: 8 } }, { reason: { code: "approver_error" } }]);
  });
});

describe("a plan's approval", () => {
  const Plan = z.object({ order: z.string(), customer: z.string(), cents: z.number() });
  const planning = (approval: object, options = {}) => {
    const stages = (add: any) =>
      add
        .model("plan", {
          output: Plan,
          prompt: ([given]: any) => JSON.stringify(given),
          checks: (check: any) => [check.review()],
          approval,
        })
        .calls("do", (args: any) => [{ tool: "refund", args }]);
    const script = ({ prompt }: any) => prompt.at(-1).content[0].text;
    return bank({ flow: { stages } as any, script, ...options });
  };

  test.each([
    [{ role: "manager" }, 9_000, true],
    [{ role: "manager" }, 600_000, false],
    [{ role: "manager", quorum: 2 }, 600_000, true],
    [{ role: "clerk", quorum: 2 }, 9_000, false],
  ])("under %o covers a refund of %i: %s", async (approval, cents, covered) => {
    const { ask, request } = planning(approval);
    await ask(["A", cents]);
    expect((await request()).calls).toMatchObject([{ covered }]);
  });

  test.each([
    [{ role: (_: any, { previous }: any) => (previous?.cents > 100 ? "director" : "manager") }],
    [{ role: "manager", quorum: (_: any, { previous }: any) => (previous?.cents > 100 ? 2 : 1) }],
    [{ quorum: 1 }],
    [{ auto: { when: () => false } }],
  ])("by a manager does not cover a call that would be for other reviewers in its own stage (%#)", async (approval) => {
    const { ask, request } = planning({ role: "manager" }, { refund: { approval } });
    await ask(["A", 9_000]);
    expect((await request()).calls).toMatchObject([{ covered: false }]);
  });

  test("by a standing policy leaves a call to its own rule", async () => {
    const refund = { approval: { auto: { when: ({ cents }: any) => cents < 5_000 } } };
    const { ask, paid } = planning({}, { refund, approver: ({ tool }: any) => (tool ? "pending" : "approve") });
    expect([await ask(["A", 100]), await ask(["B", 9_000])]).toMatchObject([
      { status: "accepted" },
      { on: "approval" },
    ]);
    expect(paid).toEqual(["A"]);
  });

  test("does not get round `once`", async () => {
    const { ask, decide, harness, paid } = planning({ role: "manager" });
    for (const { runId } of [await ask(["A", 9_000]), await ask(["A", 8_000])])
      await decide(runId).then(() => harness.wait(runId));
    expect([(await ask(["A", 7_000])).status, await harness.approvals.list(), paid]).toEqual(["failed", [], ["A"]]);
  });

  test("is asked for again after a correction, with the calls that now follow", async () => {
    const { ask, decide, harness, request, paid } = planning({ role: "manager" });
    const { runId } = await ask(["A", 9_000]);
    await decide(runId, "m1", { value: { order: "B", customer: "k1", cents: 9_000 } });
    await harness.wait(runId);
    expect([(await request()).calls, paid]).toMatchObject([[{ args: { order: "B" }, covered: true }], []]);
    await decide(runId);
    await harness.wait(runId);
    expect(paid).toEqual(["B"]);
  });
});
