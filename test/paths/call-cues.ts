import { ToolFailure } from "pawl";
import { digestOf } from "../../run/approval.ts";
import { DAY_MS } from "../../run/budget.ts";
import type { Fact, Screening } from "../../run/events.ts";
import type { BoundCall, Call, Need, Terms } from "../../run/record.ts";
import { type Cues, down, mayGoUnanswered, silently, through } from "./cue.ts";
import { childOn } from "./pending-cues.ts";
import type { Setting } from "./settings.ts";

// What the tool pipeline, the tools and the approver can say.

export const POLICY = "policy";
/** An approval, after which the next check throws. */
export const APPROVE_UNCHECKED = "approve unchecked";

export function termsOf({ role, quorum }: Setting, subject: string, calls: BoundCall[]): Terms {
  const needsPerson = quorum !== undefined || calls[0]?.tool === "capped";
  return { subject, policy: POLICY, gate: { role, quorum, needsPerson }, calls, expiresInMs: 3 * DAY_MS };
}

const READS = ["read", "render", "child"];
/** A result or an argument that is several times as long as all the rest of a request. */
export const BULK = "word ".repeat(8_000);

function rulesOf({ tool, input, referral }: Call): Pick<Call, "needs" | "isAutomatic" | "deferral" | "child"> {
  if (tool === "child") return { child: childOn(input) };
  if (tool === "render" || tool === "publish") return { deferral: { expiresInMs: DAY_MS } };
  const need = (kind: Need["kind"]): Need[] => [{ kind, account: kind, amount: 1, most: 1 }];
  if (tool === "named") return { needs: need("once") };
  return tool === "capped" && !referral ? { needs: need("cap"), isAutomatic: true } : {};
}

export const CALL_CUES: Record<"screening" | "reservation" | "dispatch" | "approval", Cues> = {
  screening({ record: { context }, cue }, setting) {
    const calls = context.turn?.calls ?? [];
    const verdicts = calls
      .filter(({ status }) => ["proposed", "ready", "granted"].includes(status))
      .map((call): Screening => {
        const { id, tool, input } = call;
        const gated = !READS.includes(tool);
        const terms = gated ? termsOf(setting, input, [{ tool, args: input, policy: POLICY }]) : undefined;
        const risk = gated ? "write" : "read";
        return {
          callId: id,
          tool,
          risk,
          gated,
          args: input,
          policy: POLICY,
          idempotent: tool === "idempotent",
          transactional: tool === "transactional" || undefined,
          timeoutMs: 60_000,
          terms,
          ...rulesOf(call),
        };
      });
    const canFail = setting.mishaps.includes("guards") && calls[0]?.status === "proposed" && !context.turn?.previous;
    // A hook that is asked in each screening can be cued only for one that follows another hook.
    const isRescreening = setting.mishaps.includes("rescreening") && cue?.hook === "tool" && verdicts.length > 0;
    return [
      silently("the calls are screened", { type: "calls.screened", verdicts }),
      mayGoUnanswered(context, setting) &&
        calls[0]?.status === "proposed" &&
        through("guardrail", "a guardrail throws", down, { type: "calls.screened", verdicts, unanswered: true }),
      isRescreening && through("evidence", "the evidence throws", down, { type: "actor.faulted", unanswered: true }),
      (canFail || isRescreening) &&
        through("resolve", "no tools resolve", down, { type: "preparation.failed", code: "config_unavailable" }),
    ];
  },

  reservation({ record: { context } }) {
    const isCapped = context.turn!.calls.some(({ tool }) => tool === "capped");
    const answer = (type: string, value: unknown, outcome: Fact<"call.reserved">["outcome"]) =>
      through("ledger", type, value, { type: "call.reserved", outcome });
    return [
      answer("the ledger has room", true, "held"),
      answer("the ledger has no room", false, isCapped ? "over_cap" : "duplicate"),
      isCapped && answer("the ledger is away", down, "cap_unavailable"),
    ];
  },

  dispatch({ record: { context } }, { bulk }) {
    const call = context.turn!.calls.find(({ status }) => status === "running")!;
    const { id: callId, input, risk, deferral } = call;
    const settled = (status: "succeeded" | "failed" | "unknown"): Fact => ({
      type: "calls.settled",
      outcomes: [{ callId, status, repeat: status === "succeeded" && input === context.turn?.previous }],
    });
    if (call.isClosing) return [through("database", "the database has no receipt", true, settled("failed"))];
    if (call.transactional)
      return [
        through("database", "the transaction commits", true, settled("succeeded")),
        through("database", "the connection is lost", down, settled("unknown")),
      ];
    return [
      deferral
        ? through("tool", "the tool hands its work on", "handed on", {
            type: "calls.settled",
            outcomes: [{ callId, status: "pending" }],
          })
        : through("tool", "the tool succeeds", bulk === "results" ? BULK : "done", settled("succeeded")),
      !bulk && through("tool", "the tool declines", new ToolFailure("No."), settled("failed")),
      risk === "write" && through("tool", "the tool throws", down, settled("unknown")),
    ];
  },

  approval({ record: { context } }, setting) {
    const open = context.requests!.find(({ announced }) => !announced)!;
    const request = open.number;
    const digest = digestOf(context.run, open);
    return [
      through("approver", "the approver passes it on", "pending", { type: "approver.notified", request }),
      through("approver", "the approver approves", "approve", {
        type: "approval.decided",
        request,
        digest,
        decision: "approve",
        policy: POLICY,
      }),
      mayGoUnanswered(context, setting) &&
        through("approver", "the approver approves, and a check throws", APPROVE_UNCHECKED, {
          type: "approval.decided",
          request,
          digest,
          decision: "approve",
          policy: POLICY,
          hardFailure: { code: "reachable" },
          unanswered: true,
        }),
      through("approver", "the approver is away", "unavailable", {
        type: "approver.failed",
        request,
        code: "approver_unavailable",
      }),
    ];
  },
};
