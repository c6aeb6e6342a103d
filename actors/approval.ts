import { seal, unseal } from "../contract/approval-request.ts";
import type { Fact } from "../contract/events.ts";
import { factOfRuling, recheck, rulingMistake, rulingSchema } from "./decision.ts";
import type { Actor } from "./job.ts";
import { ifWithin } from "./user-code.ts";

/** Announces one committed request. Whatever is not a clear answer is a denial. */
export const approval: Actor = async (job) => {
  const { context, services, payloads, signal } = job;
  const request = context.requests?.find(({ announced }) => !announced);
  if (!request) throw new Error("There is no request to announce.");
  const failed = (code: Fact<"approver.failed">["code"]): Fact => ({
    type: "approver.failed",
    request: request.number,
    code,
  });
  const { approver } = services;
  if (!approver) return failed("no_approver");

  const shown = unseal(await seal(context.run, request, payloads));
  const { digest } = shown;
  const answer: unknown = await ifWithin(job, () => approver(shown, { signal }), services.timeouts.approverMs);
  if (answer === "pending") return { type: "approver.notified", request: request.number };
  if (answer === "unavailable") return failed("approver_unavailable");

  const personal = rulingSchema().safeParse(answer).data;
  if (personal && rulingMistake(personal, request, context)) return failed("approver_error");
  const ruling =
    answer === "approve"
      ? { decision: "approve" as const }
      : answer === "deny"
        ? { decision: "reject" as const }
        : personal;
  if (!ruling) return failed("approver_error");
  return {
    ...factOfRuling(job, request.number, digest, ruling),
    ...(ruling.decision === "approve" && (await recheck(job, request))),
  };
};
