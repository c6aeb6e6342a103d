import { COMPUTED, DEFAULT_ROLE, gateOf, needsPerson } from "../../run/approval.ts";
import type { ApprovalOptions, Cap } from "../../run/scope.ts";
import type { RegisteredTool } from "../../tools/registry.ts";
import type { Acceptance, Definition } from "../../workflow/definition.ts";
import { code, duration, table } from "./markdown.ts";
import { acceptancesOf } from "./policy-tables.ts";

// Who approves what. A rule is the user's own function, so a specification can say only that it is there.

function gateRow(
  subject: string,
  approval: ApprovalOptions | undefined,
  identity: string,
  onSilence: string,
): string[] {
  const { gate, expiresInMs } = gateOf(approval);
  const role = gate.role === COMPUTED ? "the role that `role` computes" : `role ${code(gate.role ?? DEFAULT_ROLE)}`;
  const authority = gate.by ? "the requester" : `${role}${needsPerson(gate) ? "" : ", or a standing policy"}`;
  const reviewers = typeof approval?.quorum === "function" ? "as many as `quorum` computes" : String(gate.quorum ?? 1);
  return [subject, authority, reviewers, duration(expiresInMs), onSilence, code(identity)];
}

export function approvalPolicies(definition: Definition, tools: RegisteredTool[]): string {
  const { policy, stages } = definition;
  const isGated = (acceptance: Acceptance): boolean =>
    acceptance.checks.some(({ onFail }) => onFail === "review") ||
    (policy.waiver !== undefined && acceptance === stages.at(-1));
  const onSilence = policy.transfer ? "transferred" : "cancelled";
  const rows = [
    ...acceptancesOf(definition)
      .filter(([, acceptance]) => isGated(acceptance))
      .map(([name, { approval, identity }]) => gateRow(`a candidate of ${code(name)}`, approval, identity, onSilence)),
    ...tools
      .filter(({ gated }) => gated)
      .map(({ name, approval, identity }) =>
        gateRow(`a call of ${code(name)}`, approval, identity, "the call is denied"),
      ),
  ];
  const rule =
    "\n\nA reviewer may approve, correct, reject, revise or transfer; the edges from `awaitingApproval` say what follows, and what does when the approver is unavailable. A request binds tenant, run, version, subject, evidence, authority, expiry and policy identity, and a change to any of them, or to the run's input, invalidates it.";
  return (
    table(["Decision on", "Authority", "Reviewers", "Expires after", "On expiry", "Policy identity"], rows) +
    (rows.length > 0 ? rule : "")
  );
}

function capText({ per, amount, max, windowMs }: Cap): string {
  const most = `${max.toLocaleString("en-US", { maximumFractionDigits: 6 })} ${amount ? "of `amount`" : "calls"}`;
  return `${most} in any ${duration(windowMs)}, for each ${per ? "tenant and `per`" : "tenant"}`;
}

export function ruleTable(tools: RegisteredTool[]): string {
  const rows = tools
    .filter(({ once, approval }) => once ?? approval?.auto)
    .map(({ name, once, approval: { auto } = {} }) => [
      code(name),
      auto ? "when `auto.when` returns true" : "never",
      auto && (auto.cap ? capText(auto.cap) : "no limit"),
      once ? "for each tenant and name that `once` gives" : "no",
    ]);
  const rule =
    "\n\nThese hold across runs and workers. A call that is over its cap, or whose rule fails, goes to a person. A second call for the same name is denied as `duplicate_call`.";
  return table(["Tool", "Approved without a person", "Cap", "Only once"], rows) + (rows.length > 0 ? rule : "");
}
