import { factOfRuling, objectionTo, recheck, rulingSchema } from "../execution/decision.ts";
import type { Actor } from "../execution/execution.ts";
import { ifWithin } from "../execution/user-code.ts";
import { fromInboxBody, toInboxBody } from "../run/approval-request.ts";
import type { Fact } from "../run/events.ts";
import { correctionIn } from "./validation/correction.ts";

/** Announces one committed request. Whatever is not a clear answer is a denial. */
export const approval: Actor = async (execution) => {
  const { context, services, payloads, signal } = execution;
  const request = context.requests?.find(({ announced }) => !announced);
  if (!request) throw new Error("There is no request to announce.");
  const failed = (code: Fact<"approver.failed">["code"]): Fact => ({
    type: "approver.failed",
    request: request.number,
    code,
  });
  const { approver } = services;
  // Nobody could ever decide for a requester who has no name.
  if (!approver || (request.gate.by === "requester" && context.run.actor === undefined)) return failed("no_approver");

  const shown = fromInboxBody(await toInboxBody(context.run, request, payloads));
  const { digest } = shown;
  const answer: unknown = await ifWithin(execution, () => approver(shown, { signal }), services.timeouts.approverMs);
  if (answer === "pending") return { type: "approver.notified", request: request.number };
  if (answer === "unavailable") return failed("approver_unavailable");

  const personal = rulingSchema().safeParse(answer).data;
  if (personal && objectionTo(personal, request, context)) return failed("approver_error");
  const ruling =
    answer === "approve"
      ? { decision: "approve" as const }
      : answer === "deny"
        ? { decision: "reject" as const }
        : personal;
  if (!ruling) return failed("approver_error");
  const { defect, value, terms } = personal ? await correctionIn(execution, request, personal) : {};
  if (defect !== undefined) return failed("approver_error");
  return {
    ...factOfRuling(execution, request.number, digest, ruling),
    ...(value && { value, terms }),
    ...(ruling.decision === "approve" && (await recheck(execution, request, value))),
  };
};
