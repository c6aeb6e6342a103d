import { CallHistory } from "../execution/calls/history.ts";
import { objectionToName } from "../execution/calls/once.ts";
import { areTwins, fingerprintOf } from "../execution/calls/repetition.ts";
import { Rules } from "../execution/calls/rules.ts";
import { callPolicyOf, readArgs, type Vetted, vet } from "../execution/calls/vetting.ts";
import { type Configuration, configScopeOf, configure } from "../execution/configuration.ts";
import type { Actor, Execution } from "../execution/execution.ts";
import { twinsInThread } from "../execution/thread/writes.ts";
import { keepError } from "../execution/user-code.ts";
import type { Evidence } from "../run/approval-request.ts";
import type { Screening, Unanswered } from "../run/events.ts";
import { isInherited, nameOfCall } from "../run/lineage.ts";
import type { DenialCode } from "../run/reasons.ts";
import type { Call, Need, Ref } from "../run/record.ts";
import { callsOf, isSettled, isWrite } from "../run/turn.ts";
import { findTool, hintFor, type RegisteredTool } from "../tools/registry.ts";
import { childFor } from "../workflow/children.ts";
import { evidenceFor } from "./validation/review.ts";

/** Denials that asking again must not change, in this run or in a fork of it: nobody is worn down about one call. */
const REFUSALS: (DenialCode | undefined)[] = ["approval_refused", "revision_requested"];

/**
 * And those that asking again in the same run would not change. An approver that gave no valid answer has refused nothing,
 * so it may be asked again, within the budget for approvals.
 */
const FINAL: (DenialCode | undefined)[] = [...REFUSALS, "duplicate_call", "approval_expired", "no_approver"];

const STILL_PENDING = "Another turn or run has asked for it, and that request is still open.";

type Cleared = Pick<Call, "terms" | "isAutomatic" | "needs">;

/** Whether the tool's rule lets the call run, or else what a reviewer is shown. */
async function approvalFor(
  execution: Execution,
  tool: RegisteredTool,
  call: Call & { args: Ref },
  { rules, needs, duplicateOf }: { rules: Rules; needs: Need[]; duplicateOf: string | undefined },
): Promise<Cleared> {
  const { approval } = tool;
  const { args, referral, revised } = call;
  if (referral) rules.refer(referral);
  // Only a person can approve a repeat, or what another person has changed.
  const share = referral || revised || duplicateOf ? undefined : await rules.auto(tool);
  const gate = await rules.gate(approval);
  const referrals = rules.referrals.length > 0 ? rules.referrals : undefined;
  if (share && !referrals) return { isAutomatic: true, needs: orNone([...needs, ...share]) };

  const policy = callPolicyOf(execution, tool);
  const shown: Evidence = { evidence: await evidenceFor(execution, approval, await readArgs(execution, tool, args)) };
  if (referrals) shown.referrals = referrals;
  const evidence = approval?.evidence || referrals ? execution.payloads.put(shown) : undefined;
  const calls = [{ tool: tool.name, args, policy }];
  return { terms: { subject: args, evidence, policy, calls, duplicateOf, ...gate }, needs: orNone(needs) };
}

const orNone = (needs: Need[]): Need[] | undefined => (needs.length > 0 ? needs : undefined);

/** The name that a call of the present turn is about to take. */
const nameOf = (call: Call): Need | undefined =>
  isSettled(call) ? undefined : call.needs?.find(({ kind }) => kind === "once");

/** `earlier` has the calls before this one in its own turn. */
async function screen(
  execution: Execution,
  tools: RegisteredTool[],
  call: Call,
  history: CallHistory,
  earlier: Call[],
): Promise<Screening & Unanswered> {
  const {
    payloads,
    context: { run },
  } = execution;
  const tool = findTool(tools, call.tool);
  const vetted = await vet(execution, tool, call);
  const hint = tool ? undefined : hintFor(tools, call.tool);
  if (hint) vetted.detail = payloads.put(hint);
  const { args } = vetted;
  const fingerprint = await fingerprintOf(execution, call.input);
  // A name that nothing can run may be a misspelt write, so later writes don't go ahead without it.
  const known = {
    callId: call.id,
    tool: tool?.name ?? call.tool,
    risk: tool?.risk,
    gated: tool?.gated ?? true,
    args,
    fingerprint,
    checks: vetted.checks,
  };
  const denied = ({ denial = "invalid_call", detail, unanswered }: Vetted): Screening & Unanswered => {
    const repeat = history.isRepeat({ ...call, ...known }, { status: "denied", denial, result: detail });
    return { ...known, denial, detail, repeat, unanswered };
  };
  if (!tool || args === undefined || vetted.denial) return denied(vetted);

  const cleared = {
    ...known,
    policy: callPolicyOf(execution, tool),
    idempotent: tool.idempotent === true,
    transactional: tool.transactional,
    timeoutMs: tool.timeoutMs,
    deferral: tool.deferral,
    // The child parses its input itself, and a schema that converts a value must not do so twice.
    child: tool.child && childFor(tool.child, payloads.put(tool.restore(await payloads.get(call.input)))),
  };
  if (!tool.gated) return cleared;
  const twins = [...history.earlierTwinsOf(known), ...earlier.filter((other) => areTwins(other, known))];
  // It was approved in the belief that the first one had not happened.
  if (twins.some(({ overruled }) => overruled)) return denied({ denial: "duplicate_call" });
  const rules = new Rules(execution, () => readArgs(execution, tool, args));
  // A call keeps the name that it had when it was approved, and gives it up only with its arguments.
  const name = (call.grant && nameOf(call)) || (await rules.once(tool));
  const taken = call.reservation ? undefined : await objectionToName(execution, name, call, earlier.map(nameOf));
  if (taken) return denied({ denial: "duplicate_call", detail: payloads.put(taken) });
  const needs = name ? [name] : [];
  const inThread = tool.repeatable ? {} : await twinsInThread(execution, { ...call, ...known });
  if (inThread.isPending) return denied({ denial: "duplicate_call", detail: payloads.put(STILL_PENDING) });
  // A plan's approval, or one that was asked for before the other turn's write, knew nothing of that write.
  if (call.grant && inThread.original && !inThread.isKnownRepeat) return denied({ denial: "duplicate_call" });
  // The reviewer of a plan was not told that its `once` could not be worked out.
  if (call.grant && !call.gated && rules.referrals.length > 0) return denied({ denial: "approval_invalidated" });
  const { logAt } = inThread;
  if (call.grant) return { ...cleared, logAt, needs: orNone(needs) };
  const isFinal = (twin: Call): boolean => (isInherited(run, twin) ? REFUSALS : FINAL).includes(twin.denial);
  if (twins.some(isFinal)) return denied({ denial: "already_denied" });
  // Only a fork goes on past a write that is still unknown, and its call is most likely that very write.
  const counts = ({ status }: Call): boolean =>
    tool.repeatable ? status === "unknown" : status !== "denied" && status !== "failed";
  const original = twins.find((twin) => isWrite(twin) && counts(twin));
  const duplicateOf = original ? nameOfCall(run, original).callId : inThread.original;
  const approval = await approvalFor(execution, tool, { ...call, args }, { rules, needs, duplicateOf });
  return { ...cleared, logAt, ...approval };
}

/** New calls are screened, and the next approved one again: what is about to run is held against today's rules. */
export const screening: Actor = async (execution) => {
  const calls = callsOf(execution.context);
  const granted = calls.find(({ status }) => status === "granted");
  const due = calls.filter((call) => call.status === "proposed" || call.status === "ready" || call === granted);
  if (due.length === 0) return { type: "calls.screened", verdicts: [] };

  let configuration: Configuration;
  try {
    configuration = await configure(configScopeOf(execution));
  } catch (error) {
    return { type: "preparation.failed", code: "config_unavailable", detail: keepError(execution, error) };
  }
  execution.handoff.tools = configuration.tools;
  const history = await CallHistory.of(execution);
  const earlier: Call[] = [];
  const verdicts: (Screening & Unanswered)[] = [];
  for (const call of calls) {
    const verdict = due.includes(call)
      ? await screen(execution, configuration.tools, call, history, earlier)
      : undefined;
    if (verdict) verdicts.push(verdict);
    earlier.push(
      verdict
        ? {
            ...call,
            tool: verdict.tool,
            risk: verdict.risk,
            args: verdict.args,
            fingerprint: verdict.fingerprint,
            needs: verdict.denial ? undefined : verdict.needs,
            status: verdict.denial ? "denied" : "ready",
          }
        : call,
    );
  }
  const unanswered = verdicts.some((verdict) => verdict.unanswered) || undefined;
  return { type: "calls.screened", verdicts, unanswered, caps: configuration.overrides.budget };
};
