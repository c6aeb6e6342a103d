import { gateOf } from "../contract/approval.ts";
import type { Screening } from "../contract/events.ts";
import type { DenialCode } from "../contract/reasons.ts";
import type { Call, Ref, Terms, Turn } from "../contract/record.ts";
import { callsOf, isWrite } from "../contract/turn.ts";
import { findTool, type RegisteredTool } from "../tools/registry.ts";
import { type Configuration, configure, placeOf } from "./configuration.ts";
import type { Actor, Job } from "./job.ts";
import { callPolicyOf, readArgs, type Vetted, vet } from "./pipeline.ts";
import { areTwins, fingerprintOf, isRepeat } from "./repetition.ts";
import { evidenceFor } from "./review.ts";
import { turnsOf } from "./transcript.ts";
import { keepError } from "./user-code.ts";

/** Denials that came from asking, or trying to. Nobody is asked about the same call twice. */
const ASKED: (DenialCode | undefined)[] = [
  "approval_refused",
  "revision_requested",
  "approval_expired",
  "no_approver",
  "approver_unavailable",
  "approver_error",
  "duplicate_call",
];

async function termsFor(job: Job, tool: RegisteredTool, args: Ref, duplicateOf: string | undefined): Promise<Terms> {
  const { approval } = tool;
  const policy = callPolicyOf(job, tool);
  const subject = await readArgs(job, tool, args);
  const evidence = approval?.evidence && job.payloads.put({ evidence: await evidenceFor(job, approval, subject) });
  return {
    subject: args,
    evidence,
    policy,
    calls: [{ tool: tool.name, args, policy }],
    duplicateOf,
    ...gateOf(approval),
  };
}

/** `earlier` has the calls before this one, those of its own turn included. */
async function screen(
  job: Job,
  tools: RegisteredTool[],
  call: Call,
  turns: Turn[],
  earlier: Call[],
): Promise<Screening> {
  const tool = findTool(tools, call.tool);
  const vetted = await vet(job, tool, call);
  const { args } = vetted;
  const fingerprint = await fingerprintOf(job, call.input);
  // A name that nothing can run may be a misspelt write, so later writes don't go ahead without it.
  const known = {
    callId: call.id,
    tool: tool?.name ?? call.tool,
    risk: tool?.risk,
    gated: tool?.gated ?? true,
    args,
    fingerprint,
  };
  const denied = ({ denial = "invalid_call", detail, checks }: Vetted): Screening => {
    const repeat = isRepeat(turns, { ...call, ...known }, { status: "denied", denial, result: detail });
    return { ...known, denial, detail, repeat, checks };
  };
  if (!tool || args === undefined || vetted.denial) return denied(vetted);

  const cleared = {
    ...known,
    policy: callPolicyOf(job, tool),
    idempotent: tool.idempotent === true,
    timeoutMs: tool.timeoutMs,
  };
  if (!tool.gated) return cleared;
  const twins = earlier.filter((other) => areTwins(other, known));
  // It was approved in the belief that the first one had not happened.
  if (twins.some(({ overruled }) => overruled)) return denied({ denial: "duplicate_call" });
  if (call.grant) return cleared;
  if (twins.some(({ denial }) => ASKED.includes(denial))) return denied({ denial: "already_denied" });
  const original = tool.repeatable
    ? undefined
    : twins.find((twin) => isWrite(twin) && twin.status !== "denied" && twin.status !== "failed");
  return { ...cleared, terms: await termsFor(job, tool, args, original?.id) };
}

/** New calls are screened, and the next approved one again: what is about to run is held against today's rules. */
export const screening: Actor = async (job) => {
  const calls = callsOf(job.context);
  const granted = calls.find(({ status }) => status === "granted");
  const due = calls.filter((call) => call.status === "proposed" || call.status === "ready" || call === granted);
  if (due.length === 0) return { type: "calls.screened", verdicts: [] };

  let configuration: Configuration;
  try {
    configuration = await configure(placeOf(job));
  } catch (error) {
    return { type: "preparation.failed", code: "config_unavailable", detail: keepError(job, error) };
  }
  job.handoff.tools = configuration.tools;
  const turns = await turnsOf(job);
  const earlier = turns.slice(0, -1).flatMap((turn) => turn.calls);
  const verdicts: Screening[] = [];
  for (const call of calls) {
    const verdict = due.includes(call) ? await screen(job, configuration.tools, call, turns, earlier) : undefined;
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
  return { type: "calls.screened", verdicts, caps: configuration.overrides.budget };
};
