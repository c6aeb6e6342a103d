import { type Approver, asTool, createHarness, memoryStore, type Workflow, workflow } from "pawl";
import { manualClock, reply, type ScriptStep, scriptedModel } from "pawl/testing";
import { expect, test, vi } from "vitest";
import { z } from "zod";
import { nextDeadline, offersAt } from "../../checker/offers/index.ts";
import { FAMILIAR, type Offer } from "../../checker/offers/offer.ts";
import { edgeIdsOf, take } from "../../checker/transition.ts";
import { type World, worldOf } from "../../checker/world.ts";
import type { Step } from "../../machines/step.ts";
import type { RunEvent } from "../../run/events.ts";
import type { RunRecord } from "../../run/record.ts";
import { Payloads } from "../../run/stored/payloads.ts";
import type { CheckBuilder } from "../../workflow/checks.ts";
import { withDescendants } from "../../workflow/children.ts";
import { type Mode, simulate, transactionalWorkflows, workflows } from "../simulator/simulation.ts";
import { abstractionOf, inCheckersNames, plans, REPORTED_TYPES } from "./abstraction.ts";
import { CAP, deferredOf, fallback, toolOf } from "./workflows.ts";

// The checker runs no actor: checker/offers says what they can report. These tests listen to the
// real ones, and look for each of their facts among the offers for the record that it was about.

const SEEDS = 300;
const RULES_SEEDS = 20;
const TRANSACTIONS_SEEDS = 60;
/** The most calls that a turn has in these tests. */
const CALLS_PER_REPLY = 3;

interface Report {
  record: RunRecord;
  event: RunEvent;
  result: Step;
}

const listener = vi.hoisted(() => ({ reports: undefined as Report[] | undefined }));

vi.mock("../../machines/step.ts", async (original) => {
  const real = await original<typeof import("../../machines/step.ts")>();
  function step(record: RunRecord, event: RunEvent, version: number): Step {
    const result = real.step(record, event, version);
    if (record.effect && event.effectId === record.effect.id) listener.reports?.push({ record, event, result });
    return result;
  }
  return { ...real, step };
});

// What a plan lists is in a payload, and so in no record and no fact.
const { put } = Payloads.prototype;
Payloads.prototype.put = function (value) {
  const ref = put.call(this, value);
  if (Array.isArray(value) && value.every((call) => call?.tool))
    plans.set(
      ref,
      value.map(({ tool }) => tool),
    );
  return ref;
};

async function reportsDuring(work: () => Promise<unknown>): Promise<Report[]> {
  const reports = (listener.reports = []);
  await work();
  listener.reports = undefined;
  return reports;
}

/** What the checker lacks to stand for this report, if anything. */
function gapIn(world: World, { record, event, result }: Report): string | undefined {
  // Once a deadline is overdue the chart hears nothing else, and nothing else is offered.
  if (nextDeadline(record) <= record.context.nowMs) return undefined;
  const named = inCheckersNames(world, record);
  const { context } = named;
  const reported = abstractionOf(world, record.context, event);

  function isAlike({ fact, effectId, void: isVoid, isAside, onlyAfter, recurs }: Offer): boolean {
    if (fact.type !== event.type || effectId !== event.effectId || isVoid || isAside) return false;
    if (onlyAfter && (context.spent[onlyAfter[0]] ?? 0) < onlyAfter[1]) return false;
    return abstractionOf(world, recurs ? { ...context, fingerprints: [FAMILIAR] } : context, fact) === reported;
  }
  const alike = offersAt(world, named).filter(isAlike);
  if (alike.length === 0) return `${record.state} is never offered ${reported}`;

  // If the chart can tell the two apart, the abstraction has dropped something that it branches on.
  const edges = result.events.flatMap(({ transition }) => transition ?? []).join();
  const { atMs, tookMs } = event;
  const edgesOf = (offer: Offer): string =>
    edgeIdsOf(take(world, { record: named, memory: {} }, { ...offer, atMs, tookMs }, context.limits)).join();
  return alike.some((offer) => edgesOf(offer) === edges) ? undefined : `No offer of ${reported} takes ${edges}`;
}

const worldFor = ({ definition }: Workflow) =>
  worldOf(definition, { callsPerReply: CALLS_PER_REPLY, keepsNames: false });

async function gapsIn(reports: Report[], root: Workflow): Promise<string[]> {
  const worlds = new Map<string, World>();
  for (const member of withDescendants([root])) worlds.set(member.id, await worldFor(member));
  return reports.flatMap((report) => gapIn(worlds.get(report.record.context.run.workflow)!, report) ?? []);
}

test(`each fact that an actor reports under ${SEEDS + RULES_SEEDS + TRANSACTIONS_SEEDS} seeds of the simulator is among the offers`, async () => {
  const firstSeedOf = new Map<string, string>();
  const unheard = new Set(REPORTED_TYPES);
  const plays: [seeds: number, Mode][] = [
    [SEEDS, {}],
    [RULES_SEEDS, { rules: true }],
    [TRANSACTIONS_SEEDS, { transactions: true }],
  ];
  for (const [seeds, mode] of plays) {
    const worlds = new Map<string, World>();
    for (const simulated of mode.transactions ? transactionalWorkflows : workflows)
      worlds.set(simulated.id, await worldFor(simulated));
    const flags = Object.keys(mode).map((flag) => `--${flag} `);
    for (let seed = 1; seed <= seeds; seed++)
      for (const report of await reportsDuring(() => simulate(seed, mode))) {
        unheard.delete(report.event.type);
        const gap = gapIn(worlds.get(report.record.context.run.workflow)!, report);
        if (gap && !firstSeedOf.has(gap)) firstSeedOf.set(gap, `${flags.join("")}--seed ${seed}`);
      }
  }
  expect([...firstSeedOf].map(([gap, seed]) => `${seed}: ${gap}`)).toEqual([]);
  // These workflows have no guards on their input, no long results and no children, and only a few seeds make an actor
  // throw. The scripted runs below have all of that.
  unheard.delete("actor.faulted");
  expect([...unheard]).toEqual([
    "request.refused",
    "input.incomplete",
    "request.oversized",
    "request.blocked",
    "fallback.delegated",
  ]);
}, 600_000);

const common = { id: "scripted", input: z.string() };
const prompt = (text: string): string => text;
const tools = { act: toolOf({ risk: "write" }), look: toolOf() };
const plain = (options: object) => workflow({ ...common, prompt, ...options });

const planOf = (names: string[], options: object = {}) =>
  workflow({
    ...common,
    tools,
    stages: (stages) =>
      stages
        .model("plan", { prompt, checks: (check) => [check.review()] })
        .calls("act", () => names.map((tool) => ({ tool, args: {} }))),
    ...options,
  });

const rules =
  (ruling: object, id = "reviewer"): Approver =>
  () => ({ decision: "approve", reviewer: { id, roles: ["approver"] }, ...ruling });

/** Approves, but only after it has ruled otherwise once. */
function rulesFirst(ruling: object): Approver {
  let asked = 0;
  return (...args) => rules(asked++ === 0 ? ruling : {})(...args);
}

const asChief = rules({ reviewer: { id: "reviewer", roles: ["chief"] } });
const inCents = z.object({ n: z.number().transform((dollars) => dollars * 100) });
const ACT = reply.call("act", {});

function down(): never {
  throw new Error("It is down.");
}
const yes = (): boolean => true;
const ruledBy = (policy: object) => ({ tools: { act: toolOf({ risk: "write", ...policy }) } });
const reviewed = (approval: object) => plain({ checks: (check: CheckBuilder<string>) => [check.review()], approval });

const helper = workflow({ id: "helper", input: z.looseObject({}), prompt: () => "Help." });
const LONG = "word ".repeat(8_000);
const wordy = { tools: { act: toolOf({ risk: "write", run: () => LONG }) }, compaction: { atTokens: 4_000 } };

// biome-ignore format: one run to a line.
test.each<[string, Workflow<string>, ScriptStep[], Approver?]>([
  ["a refused request", plain({ admission: { closed: () => false } }), []],
  ["missing input", plain({ requires: { account: () => "Which account?" } }), []],
  ["a prompt that throws", plain({ prompt: () => Promise.reject(new Error("No.")) }), []],
  ["a blocked request", plain({ inputGuards: { injection: () => false } }), []],
  ["a plan that lists a write twice", planOf(["act", "act"]), []],
  ["a plan that repeats an earlier write", planOf(["act"]), [ACT]],
  ["a plan that its requester approves", planOf(["act", "look"], { approval: { by: "requester" } }), [], rules({}, "ada")],
  ["a plan that can't run", planOf(["imagined"]), []],
  ["a plan that can't run, under a waiver", planOf(["imagined"], { waiver: true }), []],
  ["a reply that holds a write twice", plain({ tools }), [reply.calls(["act", {}], ["act", {}])]],
  ["a call that fails as before", plain({ tools: { act: toolOf({ run: () => Promise.reject(new Error("No.")) }) } }), [ACT, ACT]],
  ["a call that leaks as text", plain({ tools }), ["<function=act></function>"]],
  ["a cut-off at the user's own limit", plain({ settings: { maxOutputTokens: 9 } }), [reply.cutOff()]],
  ["an output limit that the model refuses", plain({ budget: { tokens: 50_000 } }), [reply.httpError(400, { body: "max_tokens must be at most 4096" })]],
  ["an approver's refusal", plain({ tools }), [ACT], rules({ decision: "reject" })],
  ["an approver's note", plain({ tools }), [ACT], rules({ decision: "revise", note: "Less." })],
  ["an approver's edit", plain({ tools }), [ACT], rulesFirst({ decision: "revise", args: { less: true } })],
  ["an approver's transfer", plain({ tools }), [ACT], rules({ decision: "transfer", to: "desk" })],
  ["a rule without a cap", plain(ruledBy({ approval: { auto: { when: yes } } })), [ACT, ACT]],
  ["a rule that throws", plain(ruledBy({ approval: { auto: { when: down } } })), [ACT], () => "approve"],
  ["a cap that fills", plain(ruledBy({ approval: { auto: { when: yes, cap: { ...CAP, max: 1 } } } })), [ACT, reply.call("act", { more: true })]],
  ["an edit that the rule would approve", plain(ruledBy({ approval: { auto: { when: (args: object) => "less" in args } } })), [ACT], rulesFirst({ decision: "revise", args: { less: true } })],
  ["a name that is used twice", plain(ruledBy({ once: () => "it" })), [ACT, ACT], () => "approve"],
  ["a name that can't be worked out", plain(ruledBy({ once: down })), [ACT]],
  ["a role and a quorum that can't be worked out", plain(ruledBy({ approval: { role: down, quorum: down } })), [ACT]],
  ["a plan with a name", planOf(["act"], ruledBy({ once: () => "it" })), []],
  ["a plan short of its call's quorum", planOf(["act"], ruledBy({ approval: { quorum: () => 3 } })), []],
  ["a plan that leaves its call to a rule", planOf(["act"], ruledBy({ approval: { auto: { when: yes } } })), []],
  ["a plan with its call's role", planOf(["act"], { ...ruledBy({ approval: { role: "approver" } }), approval: { role: () => "approver" } }), []],
  ["a plan for the default role, which its call names", planOf(["act"], { ...ruledBy({ approval: { role: "approver" } }), approval: { quorum: 1 } }), []],
  ["a plan for the default role, which its call works out", planOf(["act"], { ...ruledBy({ approval: { role: () => "approver" } }), approval: { quorum: 1 } }), []],
  ["a plan for another role than its call's rule falls to", planOf(["act"], { ...ruledBy({ approval: { auto: { when: yes } } }), approval: { role: "chief" } }), [], asChief],
  ["a plan that works out such a role", planOf(["act"], { ...ruledBy({ approval: { auto: { when: yes } } }), approval: { role: () => "chief" } }), [], asChief],
  ["a correction that its schema converts", plain({ output: inCents, checks: (check: CheckBuilder<string>) => [check.review()] }), [reply.json({ n: 7 })], rulesFirst({ value: { n: 8 } })],
  ["a correction", reviewed({}), [], rules({ value: "Better." })],
  ["a correction under a quorum", reviewed({ quorum: 2 }), [], rulesFirst({ value: "Better." })],
  ["a correction that changes the role", reviewed({ role: (text: string) => (text === "Done." ? "approver" : "chief") }), [], rules({ value: "Better." })],
  ["a corrected plan", planOf(["act"]), [], rulesFirst({ value: "Better." })],
  ["deferred calls", plain({ tools: { act: deferredOf(), sign: deferredOf({ risk: "write", run: undefined }) } }), [reply.calls(["act", {}], ["sign", {}])]],
  ["a child", plain({ tools: { act: asTool(helper) } }), [ACT]],
  ["a fallback that is a child", plain({ fallback: { ...fallback, run: undefined, workflow: helper, input: () => ({}) } }), [reply.httpError(401)]],
  ["a request that stubs can shorten", plain({ tools: { act: toolOf({ run: () => LONG }) } }), [ACT, reply.httpError(413)]],
  ["a summary, and a recall after it", plain(wordy), [reply.call("act", { LONG }), reply.call("act", { n: 2 }), reply.httpError(413), "A summary.", reply.call("pawl_recall", { id: "c1" })]],
  ["a summary that fails", plain(wordy), [reply.call("act", { LONG }), reply.call("act", { n: 2 }), reply.httpError(400)]],
])("so is each fact in a run with %s", async (_, scripted, steps, approver = rules({})) => {
  const model = scriptedModel([...steps, "Done."], { repeatLast: true });
  const harness = createHarness({ workflows: [scripted], model, approver, clock: manualClock(), store: memoryStore() });
  const reports = await reportsDuring(() => harness.run(scripted, "Go.", { actor: "ada" }));
  await harness.close();
  expect(reports.length).toBeGreaterThan(0);
  expect(await gapsIn(reports, scripted)).toEqual([]);
});

test.each(["inputGuards", "guardrails"])(
  "so is the report of an actor that a message overtakes in its %s",
  async (where) => {
    let steering: Promise<unknown> | undefined;
    const steer = async (_: unknown, { runId }: { runId: string }) => {
      if (model.calls.length > 0) await (steering ??= harness.steer(runId, "Wait."));
      return true;
    };
    const scripted = plain({ tools, [where]: where === "guardrails" ? { before: { steer } } : { steer } });
    const model = scriptedModel([ACT, "Done."], { repeatLast: true });
    const harness = createHarness({
      workflows: [scripted],
      model,
      approver: rules({}),
      clock: manualClock(),
      store: memoryStore(),
    });
    const reports = await reportsDuring(() => harness.run(scripted, "Go."));
    await harness.close();
    expect(await steering).toBe("recorded");
    expect(await gapsIn(reports, scripted)).toEqual([]);
  },
);
