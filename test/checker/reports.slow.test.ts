import { workflow } from "pawl";
import { checkWorkflow } from "pawl/check";
import { afterEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { actions } from "../../actions/index.ts";
import { guards } from "../../guards/index.ts";
import { fallback, plain, toolOf } from "./workflows.ts";

vi.setConfig({ testTimeout: 300_000 });

const common = { id: "subject", input: z.string(), prompt: (text: string) => text };
const quick = { callsPerReply: 1, timeoutMs: Infinity };
const passes = (): boolean => true;

describe("a user's invariant", () => {
  const shop = workflow({
    ...common,
    tools: { note: toolOf({ risk: "write" }), refund: toolOf({ risk: "write" }), lookup: toolOf() },
  });

  test("that holds leaves the check passed", async () => {
    const invariants = {
      writes_are_approved: ({ calls }) => calls.every((c) => c.risk === "read" || c.approved),
    } as Invariants;
    expect(await checkWorkflow(shop, { ...quick, invariants })).toMatchObject({ ok: true, violations: [] });
  });

  test("that fails gets a shortest run, in words", async () => {
    const invariants: Invariants = { people_approve: ({ approvedBy }) => approvedBy !== "policy" || "Nobody looked." };
    const { ok, violations } = await checkWorkflow(shop, { ...quick, invariants });
    expect(ok).toBe(false);
    expect(violations).toMatchObject([{ invariant: "people_approve", message: "Nobody looked." }]);
    expect(violations[0]?.counterexample.split("\n")).toEqual([
      "1. received: the request is valid → admitted",
      "2. admitted: eligible routes: default → routed",
      "3. routed: the prompt is ready → prepared",
      "4. prepared: the request is built → invoking",
      "5. invoking: the model replies → validating",
      "6. validating: the reply holds 1 tool call → screening",
      "7. screening: note is cleared → awaitingApproval",
      "8. awaitingApproval: a standing policy approves note → screening",
    ]);
  });

  test("is asked about each tool of a class, and not only the one that was explored", async () => {
    const invariants: Invariants = { no_refunds: ({ calls }) => calls.every(({ tool }) => tool !== "refund") };
    const { violations } = await checkWorkflow(shop, { ...quick, invariants });
    expect(violations).toMatchObject([{ invariant: "no_refunds", message: "It does not hold when refund runs." }]);
  });

  test("is not blamed for what the budget rules out", async () => {
    const invariants: Invariants = { never_writes: ({ calls, wrote }) => !(wrote && calls.length > 0) };
    const okWith = async (approvals: number): Promise<boolean> => {
      const subject = workflow({ ...common, tools: { note: toolOf({ risk: "write" }) }, budget: { approvals } });
      return (await checkWorkflow(subject, { ...quick, invariants })).ok;
    };
    expect([await okWith(1), await okWith(2)]).toEqual([true, false]);
  });

  test("that throws, or returns nothing, has not held", async () => {
    const invariants = { throws: () => JSON.parse("{"), silent: () => undefined as never };
    const { violations } = await checkWorkflow(plain, { ...quick, invariants });
    expect(violations.map(({ invariant, path }) => [invariant, path.length])).toEqual([
      ["throws", 1],
      ["silent", 1],
    ]);
  });
});

type Invariants = NonNullable<Parameters<typeof checkWorkflow>[1]>["invariants"];

describe("warnings", () => {
  const warningsOf = async (subject: Parameters<typeof checkWorkflow>[0], tenant?: string): Promise<string[]> =>
    (await checkWorkflow(subject, { ...quick, caller: { tenant } })).warnings.map(
      ({ code, name }) => `${code} ${name}`,
    );
  const routes = { first: {}, second: {}, third: {} };

  test("name a route that an earlier one always takes the place of", async () => {
    expect(await warningsOf(workflow({ ...common, routes }))).toEqual([
      "unreachable_route second",
      "unreachable_route third",
    ]);
  });

  test("name a route that lies beyond the budget for reroutes", async () => {
    const rerouted = { ...common, routes, rerouteOn: ["provider_unavailable"] };
    expect(await warningsOf(workflow(rerouted))).toEqual(["unreachable_route third"]);
    expect(await warningsOf(workflow({ ...rerouted, budget: { reroutes: 2 } }))).toEqual([]);
  });

  test("name a fallback whose trigger can't occur", async () => {
    const guarded = (on: string) =>
      workflow({
        ...common,
        checks: (check) => [check.policy("blocked", passes)],
        fallback: { ...fallback, on: [on] },
      });
    expect(await warningsOf(guarded("blocked"))).toEqual(["unreachable_fallback basic"]);
    expect(await warningsOf(guarded("rate_limited"))).toEqual([]);
  });

  test("name a tenant's tool that has no risk", async () => {
    const skill = { input: z.object({}), run: () => "done" };
    const subject = workflow({
      ...common,
      dynamicTools: ({ tenant }): Record<string, typeof skill> => (tenant ? { skill } : {}),
    });
    expect(await warningsOf(subject, "acme")).toEqual(["unclassified_tool skill"]);
  });
});

test("dynamicTools is asked once, so the warnings are about the tools that were explored", async () => {
  const dynamicTools = vi.fn(() => ({ skill: { input: z.object({}), run: () => "done" } }));
  const { warnings } = await checkWorkflow(workflow({ ...common, dynamicTools }), { maxStates: 1 });
  expect(warnings).toMatchObject([{ code: "unclassified_tool", name: "skill" }]);
  expect(dynamicTools).toHaveBeenCalledOnce();
});

test("a dynamicTools that never answers is told to stop, and named, at timeoutMs", async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const dynamicTools = vi.fn(() => new Promise<never>(() => {}));
  const checking = checkWorkflow(workflow({ ...common, dynamicTools }), { timeoutMs: 5_000 });
  await Promise.all([
    expect(checking).rejects.toThrow('`dynamicTools` of "subject" gave no answer within 5000 ms'),
    vi.advanceTimersByTimeAsync(5_000),
  ]);
  expect(dynamicTools.mock.calls).toMatchObject([[{ signal: { aborted: true } }]]);
});

describe("a check that hits a bound", () => {
  test.each([
    [{ maxStates: 5 }, "more than 5 states"],
    [{ timeoutMs: 1e-6 }, "Raise timeoutMs"],
  ])("says so and does not pass: %o", async (options, words) => {
    const report = await checkWorkflow(plain, options);
    expect(report).toMatchObject({ ok: false, incomplete: expect.stringContaining(words), violations: [] });
    expect(report.worstCase).toEqual(plain.definition.budget);
  });
});

test.each([
  [{ callsPerReply: 0 }, "callsPerReply is 0"],
  [{ maxStates: Number.NaN }, "above zero"],
  [{ invariants: { rule: true } }, "names each of its functions"],
  [{ invariant: {} }, "no option `invariant`"],
])("the options %o are refused", async (options, words) => {
  await expect(checkWorkflow(plain, options as never)).rejects.toThrow(words);
});

describe("a fault in the chart", () => {
  const intact = { guards: { ...guards }, actions: { ...actions } };
  afterEach(() => {
    Object.assign(guards, intact.guards);
    Object.assign(actions, intact.actions);
  });
  const subject = workflow({
    ...common,
    checks: (check) => [check.policy("blocked", passes), check.constraint("wrong", passes)],
    tools: { note: toolOf({ risk: "write" }) },
  });
  const breached = async (): Promise<string[]> =>
    (await checkWorkflow(subject, quick)).violations.map(({ invariant }) => invariant);

  test.each([
    ["G5.hard_failures_stay_hard", { hasHardFailure: () => false, hasSoftFailure: () => true }],
    ["G4.budget_only_falls", { canAffordTurn: () => true }],
    ["G4.no_dead_end", { isTurnComplete: () => false }],
    ["G8.unknown_writes_are_reconciled", { hasUnknownWrite: () => false }],
    ["G3.stale_events_change_nothing", { isAnswerCurrent: () => true, isReconciliationValid: () => true }],
  ])("breaks %s", async (invariant, faults) => {
    Object.assign(guards, faults);
    expect(await breached()).toContain(invariant);
  });

  test("that leaves a repair unpaid breaks G4", async () => {
    Object.assign(actions, { spendRepair: () => ({}) });
    expect(await breached()).toContain("G4.work_spends_its_line");
  });

  test("that waives a judge who was never asked breaks G5", async () => {
    const judged = workflow({
      ...common,
      checks: (check) => [check.constraint("wrong", passes), check.judge("kind", { criteria: "It is kind." })],
      waiver: { covers: ["wrong"] },
    });
    expect(await checkWorkflow(judged, quick)).toMatchObject({ ok: true });
    actions.keepForWaiver = (context, event) => intact.actions.keepForWaiver(context, { ...event, unheard: [] });
    expect((await checkWorkflow(judged, quick)).violations).toMatchObject([
      { invariant: "G5.waivers_cover_soft_checks", message: "A waiver would cover kind." },
    ]);
  });

  test("that lets a run go round for free is shown as a loop", async () => {
    Object.assign(actions, { markAnnounced: () => ({}) });
    const { violations } = await checkWorkflow(subject, quick);
    expect(violations).toMatchObject([
      { invariant: "G4.every_loop_spends", message: expect.stringContaining("step 8") },
    ]);
  });

  test("that reads the budget more finely than the checker does leaves the check incomplete", async () => {
    Object.assign(guards, {
      canAffordTakeover: (context: any) => context.limits.takeovers - (context.spent.takeovers ?? 0) === 1,
    });
    expect(await checkWorkflow(subject, quick)).toMatchObject({
      ok: false,
      incomplete: expect.stringContaining("amounts"),
    });
  });
});
