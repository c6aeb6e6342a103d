import type { Transition } from "../transition.ts";
import * as approvals from "./approvals.ts";
import * as budget from "./budget.ts";
import * as calls from "./calls.ts";
import * as candidate from "./candidate.ts";
import * as conversation from "./conversation.ts";
import type { Invariant, Mark } from "./invariant.ts";
import * as pending from "./pending.ts";
import * as record from "./record.ts";
import * as recovery from "./recovery.ts";
import * as reservations from "./reservations.ts";
import * as rules from "./rules.ts";
import * as transactions from "./transactions.ts";

/** Held by freezing each record before it is stepped. */
export const STEP_IS_PURE = "G1.step_is_pure";
/** Held over the whole graph, in cycles.ts. */
export const EVERY_LOOP_SPENDS = "G4.every_loop_spends";
const NO_DEAD_END = "G4.no_dead_end";
const CAN_BE_ANSWERED = "loop.messages_can_be_answered";

/** For events that must change nothing. */
const OF_VOID_EVENTS: Record<string, Invariant> = {
  "G3.terminal_is_final": record.changesNothing("ended"),
  "G3.stale_events_change_nothing": record.changesNothing("stale"),
  "G4.deadlines_come_first": record.changesNothing("late"),
  "G7.decisions_need_the_digest": record.changesNothing("forged"),
  "G7.decisions_need_authority": record.changesNothing("unauthorised"),
  "G7.reviewers_count_once": record.changesNothing("second vote"),
  "G10.tenants_stay_apart": record.changesNothing("foreign"),
};

const OF_TRANSITIONS: Record<string, Invariant> = {
  "G1.evidence_comes_first": record.evidenceComesFirst,
  "G2.one_winner": record.oneWinner,
  "G3.ends_clean": record.endsClean,
  [NO_DEAD_END]: record.noDeadEnd,
  "G4.budget_only_falls": budget.budgetOnlyFalls,
  "G4.work_spends_its_line": budget.workSpendsItsLine,
  "G4.endings_end": budget.endingsEnd,
  "G4.waits_expire": budget.waitsExpire,
  "G4.compactions_are_paid_for": conversation.compactionsArePaidFor,
  "G4.trees_keep_to_the_budget": pending.treesKeepToTheBudget,
  "G3.children_end_first": pending.childrenEndFirst,
  "G5.hard_failures_stay_hard": candidate.hardFailuresStayHard,
  "G5.only_checked_candidates_pass": candidate.onlyCheckedCandidatesPass,
  "G5.fallback_keeps_hard_checks": candidate.fallbackKeepsHardChecks,
  "G5.waivers_cover_soft_checks": candidate.waiversCoverSoftChecks,
  "G6.degraded_is_labelled": candidate.degradedIsLabelled,
  "G6.fallback_runs_as_declared": candidate.fallbackRunsAsDeclared,
  "G7.approvals_fail_closed": approvals.approvalsFailClosed,
  "G7.requests_bind_what_is_shown": approvals.requestsBindWhatIsShown,
  "G7.grants_come_from_approvals": approvals.grantsComeFromApprovals,
  "G7.migrations_void_approvals": approvals.migrationsVoidApprovals,
  "G7.gated_calls_need_approval": calls.gatedCallsNeedApproval,
  "G7.rules_approve_as_declared": rules.rulesApproveAsDeclared,
  "G7.quorums_are_met": rules.quorumsAreMet,
  "G7.corrections_start_over": rules.correctionsStartOver,
  "G8.reservations_come_first": reservations.reservationsComeFirst,
  "G8.reservations_follow_their_calls": reservations.reservationsFollowTheirCalls,
  "G8.writes_run_once": calls.writesRunOnce,
  "G8.unknown_writes_are_reconciled": calls.unknownWritesAreReconciled,
  "G8.transactions_settle_themselves": transactions.transactionsSettleThemselves,
  "G8.writes_keep_their_order": calls.writesKeepTheirOrder,
  "G8.children_start_once": pending.childrenStartOnce,
  "G8.calls_complete_once": pending.callsCompleteOnce,
  "G9.every_call_is_counted": budget.everyCallIsCounted,
  "G10.identity_is_fixed": record.identityIsFixed,
  "loop.edges_keep_their_contracts": record.edgesKeepTheirContracts,
  "loop.recovery_changes_something": recovery.recoveryChangesSomething,
  "loop.unanswered_checks_are_asked_again": recovery.unansweredChecksAreAskedAgain,
  "loop.only_replays_resend": recovery.onlyReplaysResend,
  "loop.routes_are_eligible": recovery.routesAreEligible,
  "loop.messages_are_heard": conversation.messagesAreHeard,
  [CAN_BE_ANSWERED]: conversation.messagesCanBeAnswered,
  "loop.withdrawn_calls_never_run": conversation.withdrawnCallsNeverRun,
};

/** The names of the invariants that every workflow is held to. */
export const INVARIANTS: readonly string[] = [
  STEP_IS_PURE,
  EVERY_LOOP_SPENDS,
  ...Object.keys(OF_VOID_EVENTS),
  ...Object.keys(OF_TRANSITIONS),
].sort((a, b) => a.localeCompare(b, "en", { numeric: true }));

const [voidChecks, transitionChecks] = [Object.entries(OF_VOID_EVENTS), Object.entries(OF_TRANSITIONS)];

export function breachesOf(transition: Transition): Mark[] {
  const { offer, applied, event, before } = transition;
  if (!offer.void && !applied && offer.mayBeDeclined) {
    const message = conversation.messagesCanBeAnswered(transition);
    return message ? [{ name: CAN_BE_ANSWERED, message, isFatal: true }] : [];
  }
  if (!offer.void && !applied)
    return [
      { name: NO_DEAD_END, message: `The chart has no edge for ${event.type} in ${before.state}.`, isFatal: true },
    ];
  const marks: Mark[] = [];
  for (const [name, invariant] of offer.void ? voidChecks : transitionChecks) {
    const message = invariant(transition);
    if (message) marks.push({ name, message, isFatal: true });
  }
  return marks;
}
