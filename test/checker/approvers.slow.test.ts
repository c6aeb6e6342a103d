import { type Workflow, workflow } from "pawl";
import { checkWorkflow, type StartedCall, type UserInvariant } from "pawl/check";
import { expect, test } from "vitest";
import { z } from "zod";
import { CAP, toolOf } from "./workflows.ts";

const prompt = (text: string): string => text;
const auto = { when: () => true, cap: CAP };
// Nothing is tried again, which makes these checks quicker and changes no approval.
const budget = { repairs: 0, replays: 0, regenerations: 0, reprepares: 0, throttles: 0, checkRetries: 0, takeovers: 0 };
const common = { id: "support", input: z.string(), budget };
const refundWith = (policy: object) => ({ refund: toolOf({ risk: "write", ...policy }) });
const support = (policy: object) => workflow({ ...common, prompt, tools: refundWith(policy) });

const planned = (policy: object, approval: object) =>
  workflow({
    ...common,
    tools: refundWith(policy),
    stages: (stages) => stages.model("plan", { prompt, checks: (check) => [check.review()] }).calls("act", () => []),
    approval,
  });

const check = (checked: Workflow, invariant: UserInvariant) =>
  checkWorkflow(checked, { invariants: { invariant }, callsPerReply: 1, timeoutMs: Infinity });

const ruleOrManager: UserInvariant = ({ calls }) =>
  calls.every(({ approval, capped }) => (approval?.by === "rule" ? capped : approval?.role === "manager"));

test("nothing is refunded without a capped rule or a manager", async () => {
  const refunds = support({ once: () => "order", approval: { role: "manager", quorum: () => 2, auto } });
  expect(await check(refunds, ruleOrManager)).toMatchObject({ ok: true, violations: [] });
});

// biome-ignore format: one workflow to a line.
test.each<[string, Workflow, string[]]>([
  ["a rule without a cap", support({ approval: { role: "manager", auto: { when: () => true } } }), ["the rule of refund says yes", "refund gets what it needs", "refund is cleared"]],
  ["no role behind its rule", support({ approval: { auto } }), ["refund is cleared", "through the approver, a reviewer approves refund", "refund is cleared"]],
  ["a role that a function names", support({ approval: { role: () => "manager" } }), ["refund is cleared", "through the approver, a reviewer approves refund", "refund is cleared"]],
])("it is shown how a workflow with %s breaks that", async (_, broken, ending) => {
  const { ok, violations } = await check(broken, ruleOrManager);
  expect(ok).toBe(false);
  expect(violations).toMatchObject([{ invariant: "invariant", message: "It does not hold when refund runs." }]);
  const { path } = violations[0]!;
  expect(path.slice(-3).map(({ what }) => what)).toEqual(ending);
  expect(path.at(-1)).toMatchObject({ to: "dispatching", edges: ["screen", "dispatchWrite"] });
});

function describe({ approval, once, capped }: StartedCall): string {
  const { by, role, reviewers, viaPlan } = approval!;
  return [by, role, reviewers, viaPlan && "via plan", once && "once", capped && "capped"].filter(Boolean).join(" ");
}

// biome-ignore format: one workflow to a line.
test.each<[string, Workflow, string[]]>([
  ["a plain gate", support({}), ["person approver 1", "policy"]],
  ["the requester's gate", support({ approval: { by: "requester" } }), ["person 1"]],
  ["a quorum", support({ approval: { role: "manager", quorum: 3 } }), ["person manager 3"]],
  ["a computed quorum", support({ approval: { quorum: () => 1 } }), ["person approver 1", "person approver 2"]],
  ["a name", support({ once: () => "order" }), ["person approver 1", "person approver 1 once", "policy once"]],
  ["a rule", support({ approval: { role: "manager", auto } }), ["person manager 1", "rule capped"]],
  ["a plan that meets its quorum", planned({ approval: { quorum: 2 } }, { quorum: 3 }), ["person approver 2", "person approver 3 via plan"]],
  ["a plan that meets its quorum with another role", planned({ approval: { quorum: 2 } }, { role: "chief", quorum: 3 }), ["person approver 2"]],
  ["a plan that is short of its quorum", planned({ approval: { quorum: 2 } }, { role: "approver" }), ["person approver 2"]],
  ["a plan whose computed role has to be the default", planned({ approval: { auto } }, { role: () => "any" }), ["person approver 1", "person approver 1 via plan", "rule capped"]],
  ["a plan whose gate is computed", planned({ approval: { role: "manager", quorum: 3 } }, { role: () => "any", quorum: () => 1 }), ["person manager 3", "person manager 3 via plan"]],
  ["a rule, in a plan that a policy may approve", planned({ approval: { auto } }, {}), ["person approver 1", "rule capped"]],
])("an invariant is shown each way in which a call can start under %s", async (_, checked, ways) => {
  const seen = new Set<string>();
  const { ok } = await check(checked, ({ calls }) => calls.every((call) => seen.add(describe(call))));
  expect({ ok, ways: [...seen].sort() }).toEqual({ ok: true, ways });
});

test("only an invariant that asks who approved pays for it in states", async () => {
  const asking = await check(support({}), ({ calls }) => calls.every(({ approval }) => approval !== undefined));
  const content = await check(support({}), ({ calls }) => calls.every(({ approved }) => approved));
  expect([asking.ok, content.ok]).toEqual([true, true]);
  expect(content.states).toBeLessThan(asking.states);
});
