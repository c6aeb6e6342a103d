import { decisiveFailures, type Severity, severityOf } from "../run/checks.ts";
import type { Fact } from "../run/events.ts";
import type { RunContext } from "../run/record.ts";

type Checked = Fact<"candidate.checked">;

function gravestFailure({ checks }: Checked): Severity | undefined {
  const [failure] = decisiveFailures(checks);
  return failure && severityOf(failure.onFail);
}

export function hasHardFailure(_: RunContext, event: Checked): boolean {
  return gravestFailure(event) === "hard";
}

export function asksForTransfer(_: RunContext, event: Checked): boolean {
  return gravestFailure(event) === "transfer";
}

export function hasSoftFailure(_: RunContext, event: Checked): boolean {
  return gravestFailure(event) === "soft";
}

export function needsJudge(_: RunContext, event: Checked): boolean {
  return event.judge !== undefined;
}

export function asksForReview(_: RunContext, event: Checked): boolean {
  return gravestFailure(event) === "review" && event.terms !== undefined;
}

export function passedEveryCheck(_: RunContext, event: Checked): boolean {
  return event.value !== undefined && event.checks.every((check) => check.status === "passed");
}

/** Off its normal path, a run can at best end as degraded. */
export function isOffNormalPath({ origin }: RunContext): boolean {
  return origin !== undefined;
}

export function hasMoreStages({ outputs, policy }: RunContext): boolean {
  return outputs.length + 1 < policy.stages.length;
}
