import { CallHistory } from "../execution/calls/history.ts";
import { areTwins, fingerprintOf } from "../execution/calls/repetition.ts";
import { callPolicyOf, readArgs, type Vetted, vet } from "../execution/calls/vetting.ts";
import { type Configuration, configScopeOf, configure } from "../execution/configuration.ts";
import type { Actor, Execution } from "../execution/execution.ts";
import { keepError } from "../execution/user-code.ts";
import { gateOf } from "../run/approval.ts";
import type { Screening, Unanswered } from "../run/events.ts";
import type { DenialCode } from "../run/reasons.ts";
import type { Call, Ref, Terms } from "../run/record.ts";
import { callsOf, isWrite } from "../run/turn.ts";
import { findTool, hintFor, type RegisteredTool } from "../tools/registry.ts";
import { evidenceFor } from "./validation/review.ts";

/**
 * Denials that asking again would not change, or must not: nobody is worn down about one call. An approver that gave no
 * valid answer has refused nothing, so it may be asked again, within the budget for approvals.
 */
const FINAL: (DenialCode | undefined)[] = [
  "approval_refused",
  "revision_requested",
  "approval_expired",
  "no_approver",
  "duplicate_call",
];

async function termsFor(
  execution: Execution,
  tool: RegisteredTool,
  args: Ref,
  duplicateOf: string | undefined,
): Promise<Terms> {
  const { approval } = tool;
  const policy = callPolicyOf(execution, tool);
  const subject = await readArgs(execution, tool, args);
  const evidence =
    approval?.evidence && execution.payloads.put({ evidence: await evidenceFor(execution, approval, subject) });
  return {
    subject: args,
    evidence,
    policy,
    calls: [{ tool: tool.name, args, policy }],
    duplicateOf,
    ...gateOf(approval),
  };
}

/** `earlier` has the calls before this one in its own turn. */
async function screen(
  execution: Execution,
  tools: RegisteredTool[],
  call: Call,
  history: CallHistory,
  earlier: Call[],
): Promise<Screening & Unanswered> {
  const tool = findTool(tools, call.tool);
  const vetted = await vet(execution, tool, call);
  const hint = tool ? undefined : hintFor(tools, call.tool);
  if (hint) vetted.detail = execution.payloads.put(hint);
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
    timeoutMs: tool.timeoutMs,
  };
  if (!tool.gated) return cleared;
  const twins = [...history.earlierTwinsOf(known), ...earlier.filter((other) => areTwins(other, known))];
  // It was approved in the belief that the first one had not happened.
  if (twins.some(({ overruled }) => overruled)) return denied({ denial: "duplicate_call" });
  if (call.grant) return cleared;
  if (twins.some(({ denial }) => FINAL.includes(denial))) return denied({ denial: "already_denied" });
  const original = tool.repeatable
    ? undefined
    : twins.find((twin) => isWrite(twin) && twin.status !== "denied" && twin.status !== "failed");
  return { ...cleared, terms: await termsFor(execution, tool, args, original?.id) };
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
            status: verdict.denial ? "denied" : "ready",
          }
        : call,
    );
  }
  const unanswered = verdicts.some((verdict) => verdict.unanswered) || undefined;
  return { type: "calls.screened", verdicts, unanswered, caps: configuration.overrides.budget };
};
